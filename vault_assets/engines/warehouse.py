"""A direct connection to the warehouse, for the little that is done outside dbt."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from vault_assets.codegen.target import read_target
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_literal, sql_name

TIMEOUT_SECONDS = 1800.0
_REMINDER_SECONDS = 30


class Warehouse:
    def __init__(self, project: Project) -> None:
        self.target = read_target(project)
        if self.target["type"] not in ("duckdb", "trino"):
            raise VaultError(f"The dbt target is of type {self.target['type']}; a vault runs on duckdb or trino.")
        self.file: Path | None = project.root / self.target.get("path", "") if self.target["type"] == "duckdb" else None
        self.schema = self.target.get("schema", "main")

    def identity(self) -> str | None:
        """Changes when the warehouse is another one; None if there is none yet."""
        if not self.file:
            return "/".join(str(self.target.get(key)) for key in ("host", "port", "database", "schema"))
        return f"{self.schema}/{self.file.stat().st_ino}" if self.file.exists() else None

    def file_state(self) -> str:
        """Changes with each write to a DuckDB file or to its write-ahead log."""
        files = (self.file, Path(f"{self.file}.wal")) if self.file else ()
        return str([path.stat().st_mtime_ns for path in files if path.exists()])

    @contextmanager
    def connect(
        self, log: Callable[[str], None], *, read_only: bool = False, timeout: float = TIMEOUT_SECONDS
    ) -> Iterator["Connection"]:
        with _open_duckdb(self.file, read_only, log, timeout) if self.file else _open_trino(self.target) as handle:
            yield Connection(handle, self.schema)


class Connection:
    def __init__(self, handle: Any, schema: str) -> None:
        self.handle, self.schema = handle, schema
        self.is_duckdb = isinstance(handle, duckdb.DuckDBPyConnection)

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        cursor = self.handle if self.is_duckdb else self.handle.cursor()
        cursor.execute(sql, parameters or None)
        return cursor

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.execute(sql, parameters).fetchall()]

    def relation(self, table: str, schema_suffix: str = "") -> str:
        return f"{sql_name(self.schema + schema_suffix)}.{sql_name(table)}"

    def create_own_schemas(self) -> None:
        """For the tables' logs, and on Trino for the typed files. dbt's threads would race to make them."""
        schemas = [sql_name(f"{self.schema.lower()}_log")]
        if not self.is_duckdb:
            schemas.append(
                f"{sql_name(os.environ.get('TRINO_FILES_CATALOG', 'hive'))}.{sql_name(f'{self.schema}_files')}"
            )
        for schema in schemas:
            self.rows(f"create schema if not exists {schema}")

    def mark(self) -> str | None:
        """What the last run left in a DuckDB file, by which an older copy of the file is told from it."""
        if "mark" not in self.tables("_log"):
            return None
        return str(self.rows(f"from {self.relation('mark', '_log')}")[0][0])

    def renew_mark(self) -> str | None:
        self.rows(f"create or replace table {self.relation('mark', '_log')} as select uuid() as mark")
        return self.mark()

    def tables(self, schema_suffix: str = "") -> set[str]:
        """In lower case, with the views."""
        schema = sql_literal((self.schema + schema_suffix).lower())
        listed = self.rows(f"select table_name from information_schema.tables where table_schema = {schema}")
        return {table.lower() for (table,) in listed}

    def logged_tables(self) -> set[str]:
        """The tables that the vault has loaded, whether or not the model still has them."""
        logged = {table.removesuffix("__state") for table in self.tables("_log") if table.endswith("__state")}
        return logged & self.tables()


def _open_duckdb(path: Path, read_only: bool, log: Callable[[str], None], timeout: float) -> Any:
    if read_only and not path.exists():
        raise VaultError(f"There is no warehouse at {path} yet. Materialise the vault first.")
    path.parent.mkdir(parents=True, exist_ok=True)
    started, reminders = time.monotonic(), 0
    while True:
        try:
            connection = duckdb.connect(path, read_only, {"autoinstall_known_extensions": False})
            return connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        except duckdb.ConnectionException:
            holder = "another connection of this process"
        except duckdb.IOException as error:
            if not (found := re.search(r"(?:lock is held|already open) in\s+(.*?\(PID \d+\))", str(error), re.DOTALL)):
                raise VaultError(f"The warehouse cannot be opened: {error}") from None
            holder = found[1]
        waited = time.monotonic() - started
        if waited >= timeout:
            raise VaultError(f"{path.name} is held open by {holder}. Close that connection.")
        if waited >= reminders * _REMINDER_SECONDS:
            reminders += 1
            log(f"Waiting for {path.name}, which is held open by {holder}.")
        time.sleep(0.25)


@contextmanager
def _open_trino(target: dict[str, Any]) -> Iterator[Any]:
    try:
        from dbt.adapters.contracts.connection import Connection as DbtConnection
        from dbt.adapters.trino.connections import TrinoConnectionManager, TrinoCredentialsFactory
        from trino.exceptions import Error, HttpError
    except ImportError:
        raise VaultError("The Trino target needs the `trino` extra: pip install '.[trino]'") from None
    settings = TrinoCredentialsFactory.translate_aliases({"cert": True} | target | {"port": int(target["port"])})
    connection = DbtConnection("trino", "vault", TrinoCredentialsFactory.from_dict(settings))  # type: ignore[arg-type]
    try:
        with closing(TrinoConnectionManager.open(connection).handle.handle) as handle:
            yield handle
    except (Error, HttpError) as error:
        raise VaultError(f"Trino at {target['host']}:{target['port']}: {getattr(error, 'message', error)}") from None
