"""Run dbt inside this process. A killed run then leaves no dbt behind, and a run pays for dbt's imports once."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from vault_assets.codegen.settings import profiles_dir
from vault_assets.engines import private_apis
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project

_ONE_AT_A_TIME = RLock()
"""dbt keeps its flags and adapters in globals."""
_FOR_MACROS = "VAULT_RUN"
"""Holds a mapping as JSON. Under plain dbt it is not set."""


def target_path(project: Project) -> Path:
    """All runs share one folder, so nothing piles up."""
    return project.root / "target" / "vault"


def invoke(
    project: Project,
    arguments: Sequence[str],
    on_event: Callable[[Any], None] | None = None,
    profiles: Path | None = None,
    for_macros: dict[str, Any] | None = None,
) -> bool:
    """Whether every node succeeded. Raises VaultError if dbt could not get as far as running them."""
    from dbt.cli.main import dbtRunner  # takes seconds to import

    places = {"project-dir": project.root, "profiles-dir": profiles or profiles_dir(project)}
    common = [f"--{flag}={path}" for flag, path in (places | {"target-path": target_path(project)}).items()]
    common += ["--no-send-anonymous-usage-stats", "--no-use-colors", "--log-level-file=info"]
    with _ONE_AT_A_TIME, chdir(project.root):
        os.environ[_FOR_MACROS] = json.dumps(for_macros or {})
        try:
            result = dbtRunner(callbacks=[on_event] if on_event else []).invoke([*arguments, *common])
        finally:
            del os.environ[_FOR_MACROS]
            private_apis.release_duckdb_file()
    if result.exception:
        raise VaultError(f"dbt {arguments[0]} failed: {result.exception}")
    return result.success


@contextmanager
def profile_of(project: Project) -> Iterator[Any]:
    """dbt's profile. Within the block, relative paths mean what they mean to dbt."""
    from dbt_common.exceptions import DbtBaseException

    profiles = profiles_dir(project)
    with _ONE_AT_A_TIME, chdir(project.root):
        try:
            profile = private_apis.load_dbt_profile(project.root, profiles)
        except DbtBaseException as error:
            raise VaultError(f"{profiles / 'profiles.yml'}: {' '.join(str(error).split())}") from None
        yield profile
