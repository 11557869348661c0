"""Every use of dbt and Dagster beyond their public interfaces. pyproject.toml bounds their versions, and each function
has a test. dbt takes seconds to import, so nothing is imported before it is needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def load_dbt_profile(project_dir: Path, profiles_dir: Path) -> Any:
    """The profile and target that dbt chooses, with its credentials. No dbt command gives these out."""
    from dbt.cli.flags import Flags
    from dbt.cli.types import Command
    from dbt.config.runtime import load_profile
    from dbt.flags import set_flags
    from dbt_common.context import set_invocation_context

    set_invocation_context(os.environ)
    arguments, sys.argv = sys.argv, sys.argv[:1]  # dbt would take Dagster's -m for a flag of its own
    try:
        flags: Any = Flags.from_dict(Command.PARSE, {"project_dir": project_dir, "profiles_dir": profiles_dir})
    finally:
        sys.argv = arguments
    set_flags(flags)
    return load_profile(flags.PROJECT_DIR, flags.VARS, flags.PROFILE, flags.TARGET)


@contextmanager
def dbt_connection(credentials: Any) -> Iterator[Any]:
    """The driver's connection as dbt's adapter opens it: with its log-in, its settings and what it attaches."""
    from dbt.adapters.contracts.connection import Connection
    from dbt.adapters.factory import get_adapter_class_by_name

    manager: Any = get_adapter_class_by_name(credentials.type).ConnectionManager
    connection = manager.open(Connection(credentials.type, "vault", credentials))
    try:
        yield connection.handle
    finally:
        manager.close(connection)
        release_duckdb_file()


def release_duckdb_file() -> None:
    """dbt-duckdb keeps the file locked for as long as the process lives."""
    if connections := sys.modules.get("dbt.adapters.duckdb.connections"):
        connections.DuckDBConnectionManager.close_all_connections()


def running_dbt_adapter(type: str) -> Any:
    """That of the command under way, by which its queries are cancelled and its results measured."""
    from dbt.adapters.factory import get_adapter_by_type

    return get_adapter_by_type(type)


def fail_dagster_run(instance: Any, run: Any, message: str) -> None:
    """For a run whose process is gone. Dagster's own monitor does not watch the default launcher's runs."""
    instance.report_run_failed(run, message)
