"""All that Python does differently for each kind of warehouse."""

from vault_assets.engines.base import Engine, Target
from vault_assets.engines.dbt import profile_of
from vault_assets.engines.duckdb import DuckDb
from vault_assets.engines.postgres import Postgres
from vault_assets.engines.trino import Trino
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project

_ENGINES: dict[str, type[Engine]] = {"duckdb": DuckDb, "postgres": Postgres, "trino": Trino}


def ask_dbt_for_target(project: Project) -> Target:
    with profile_of(project) as profile:
        credentials = profile.credentials
        if credentials.type not in _ENGINES:
            raise VaultError(f"The dbt target is of type {credentials.type}; a vault runs on {', '.join(_ENGINES)}.")
        return Target(
            name=profile.target_name,
            type=credentials.type,
            database=credentials.database,
            schema_name=credentials.schema,
            address=_ENGINES[credentials.type].address(credentials),
        )


def engine_for(project: Project, target: Target) -> Engine:
    return _ENGINES[target.type](project, target)
