"""Every use of dbt and Dagster beyond their public interfaces. pyproject.toml bounds their versions, and each function
has a test. dbt takes seconds to import, so nothing is imported before it is needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vault_assets.model.fingerprint import fingerprint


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


@contextmanager
def keeping_compiled_macros(folder: Path) -> Iterator[None]:
    """Put Jinja's bytecode cache behind dbt's cache of templates, or each process would compile each macro anew."""
    import jinja2
    from dbt_common.clients.jinja import catch_jinja, get_environment, template_cache

    folder.mkdir(parents=True, exist_ok=True)
    stored, compilers = jinja2.FileSystemBytecodeCache(str(folder)), (version("jinja2"), version("dbt-common"))

    def get_node_template(node: Any) -> jinja2.Template:
        if node.macro_sql not in template_cache.file_cache:
            environment, name = get_environment(node), fingerprint(compilers, node.unique_id)
            environment.loader, environment.bytecode_cache = jinja2.DictLoader({name: node.macro_sql}), stored
            with catch_jinja(node):
                template_cache.file_cache[node.macro_sql] = environment.get_template(name)
        return template_cache.file_cache[node.macro_sql]

    vars(template_cache)["get_node_template"] = get_node_template
    try:
        yield
    finally:
        del template_cache.get_node_template


def fail_dagster_run(instance: Any, run: Any, message: str) -> None:
    """For a run whose process is gone. Dagster's own monitor does not watch the default launcher's runs."""
    instance.report_run_failed(run, message)
