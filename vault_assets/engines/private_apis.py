"""Every use of dbt and Dagster beyond their public interfaces. pyproject.toml bounds their versions, and each function
has a test. dbt takes seconds to import, so nothing is imported before it is needed."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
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


def select_dbt_nodes(manifest: Mapping[str, Any], select: str, exclude: str) -> set[str]:
    """As `@dbt_assets` selects them. Its public functions give assets, and say nothing of unit tests and the like."""
    from dagster_dbt.utils import select_unique_ids

    return set(select_unique_ids(select, exclude, "", None, manifest))


def dagster_dbt_message(event: Any) -> Any:
    """An event of dbt in this process, as the DbtCliEventMessage that dagster-dbt makes of a line of dbt's output."""
    from dagster_dbt.core.dbt_cli_event import DbtCoreCliEventMessage
    from dbt_common.events.functions import msg_to_dict

    return DbtCoreCliEventMessage(msg_to_dict(event), {})


def last_check_events(instance: Any, keys: Sequence[Any]) -> dict[Any, tuple[float, Any]]:
    """The time and the evaluation of each asset check's last execution, if that has one. It takes one query."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys).items()
    ended = ((key, record) for key, record in records if record.status.value != "PLANNED")
    return {key: (record.event.timestamp, record.evaluation) for key, record in ended}
