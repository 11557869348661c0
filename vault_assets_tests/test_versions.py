"""A vault reads its archive again, or compares its tables in full, only when a version number tells it to.

When one of these fails: if the same input could now give other rows, raise the version and add its digest. If not,
replace the digest.
"""

import hashlib
import re

from vault_assets.codegen.arguments import LOADER_VERSION
from vault_assets.intake.typing.files import READING_VERSION
from vault_assets_tests.harness import REPOSITORY

READING = {2: "914bf4e62795", 3: "c970ce79dfcb"}
LOADING = {2: "0a3415d46e49", 3: "6c2f7b8287c0"}
_NO_RULES = r'(?s)\{#.*?#\}|(?m:^ *""".*?"""$)|(?m:(^|  )(#|--) [^\n]*)|\s'


def digest(folder, *patterns):
    """Of the code, without its comments and its layout."""
    paths = sorted(path for pattern in patterns for path in (REPOSITORY / folder).glob(pattern) if path.is_file())
    assert paths
    return hashlib.sha256("".join(re.sub(_NO_RULES, "", path.read_text()) for path in paths).encode()).hexdigest()[:12]


def test_the_reading_rules_have_their_version():
    rules = ("readers/*.*", "typing/*.*", "export/*.*", "history.py", "../model/feeds.py", "../model/zones.py")
    assert digest("vault_assets/intake", *rules) == READING[READING_VERSION]


def test_the_loading_rules_have_their_version():
    rules = ("tables/*", "loading/*", "engines/*", "hashing.sql", "fragments.sql")
    assert digest("dbt_project/macros/vault", *rules) == LOADING[LOADER_VERSION]
