"""A short name for a value, by which a later run can tell whether it changed."""

import hashlib
import json
from typing import Any


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:20]
