"""The example vault, from which new vaults are made and all vaults take their macros."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

EXAMPLE = _PACKAGE / "example" if (_PACKAGE / "example").is_dir() else _PACKAGE.parent / "dbt_project"
"""Inside the package when installed from a wheel; beside it in a checkout."""
