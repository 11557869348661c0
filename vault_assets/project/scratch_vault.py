"""A copy of the project's code with a DuckDB warehouse of its own, for replays, comparisons and tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.settings import project_settings, read_yaml
from vault_assets.model.project import Project
from vault_assets.project.parsing import copy_code

_WAREHOUSE = "VAULT_SCRATCH_WAREHOUSE"
_OF_THE_REAL_VAULT = [
    *(
        f"DBT_{prefix}{name}"
        for prefix in ("", "ENGINE_")
        for name in ("TARGET", "PROFILE", "PROFILES_DIR", "LOG_PATH")
    ),
    "VAULT_ARCHIVE_URL",
    "VAULT_LANDING_URL",
]


@contextmanager
def scratch_vault(project: Project, folder: Path, warehouse: Path) -> Iterator[Project]:
    """Within the block, no environment variable points at the real vault's warehouse, archive or landing folder."""
    copy = copy_code(project, folder)
    output = read_yaml(EXAMPLE / "profiles.yml")["vault"]["outputs"]["duckdb"] | {
        "path": f"{{{{ env_var('{_WAREHOUSE}') }}}}"
    }
    profile = {project_settings(copy).get("profile", "vault"): {"target": "duckdb", "outputs": {"duckdb": output}}}
    (copy.root / "profiles.yml").write_text(yaml.safe_dump(profile), "utf-8")
    before = {name: os.environ.pop(name) for name in _OF_THE_REAL_VAULT if name in os.environ}
    os.environ[_WAREHOUSE] = str(warehouse)
    try:
        yield copy
    finally:
        del os.environ[_WAREHOUSE]
        os.environ.update(before)
