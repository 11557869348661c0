"""DuckDB: one file, which one process at a time may write."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from vault_assets.archive.storage import remove_drafts, replacing
from vault_assets.engines.base import TIMEOUT_SECONDS, Connection, Engine, Location, Log
from vault_assets.engines.dbt import profile_of
from vault_assets.engines.private_apis import dbt_connection
from vault_assets.intake.readers.parquet import column_as_text
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name

if TYPE_CHECKING:
    import pandas as pd

_REMINDER_SECONDS = 30


class DuckDbConnection(Connection):
    def execute(self, sql: str) -> Any:
        return self.handle.execute(sql)

    def frame(self, sql: str) -> "pd.DataFrame":
        return self.execute(sql).df()

    def _listed(self, database: str, schemas: set[str]) -> Iterator[Location]:
        listing = "select table_schema, table_name from information_schema.tables"
        listing += f" where table_catalog = {sql_literal(database)}"
        return (Location(database, *row) for row in self.rows(listing) if row[0].lower() in schemas)

    def fetch(self, relation: str, columns: Sequence[str], scratch: ScratchDb) -> Fetched:
        types, path = self.columns(relation), scratch.file(".parquet")
        texts = ", ".join(f"{column_as_text(sql_name(name), types[name])} as {sql_name(name)}" for name in columns)
        self.execute(f"copy (select {texts} from {relation}) to {sql_literal(path)} (format parquet)")
        return Fetched.of_parquet(scratch, path)


class DuckDb(Engine):
    counts_are_cheap = True
    errors_about_sql = re.compile(r"\b(Binder|Catalog|Parser|IO|Out of Memory|TransactionContext|Dependency) Error")

    @staticmethod
    def address(credentials: Any) -> str:
        if re.match(r"[A-Za-z][\w+]+:|:memory:", credentials.path):
            scheme = credentials.path.lstrip(":").partition(":")[0]
            raise VaultError(f"A vault on DuckDB needs a local file as its target's `path`, not {scheme}.")
        return str(Path(credentials.path).expanduser().absolute())

    @property
    def file(self) -> Path:
        return Path(self.target.address)

    def exists(self) -> bool:
        return self.file.exists()

    def write_token(self, now: datetime) -> str:
        stats = [path.stat() for path in (self.file, Path(f"{self.file}.wal")) if path.exists()]
        return str([(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats])

    @contextmanager
    def connect(self, log: Log, *, read_only: bool = False, timeout: float = TIMEOUT_SECONDS) -> Iterator[Connection]:
        with open_duckdb(self.file, log, read_only=read_only, timeout=timeout) as handle:
            yield DuckDbConnection(handle)

    @contextmanager
    def connect_as_dbt(self, log: Log, *, timeout: float = TIMEOUT_SECONDS) -> Iterator[Connection]:
        with self.connect(log, timeout=timeout):  # waits for the file, and names who holds it
            pass
        try:
            with profile_of(self.project) as profile, dbt_connection(profile.credentials) as handle:
                yield DuckDbConnection(handle.cursor())
        except duckdb.Error as error:
            raise VaultError(self.without_values(str(error)).partition("\n")[0]) from None

    def purge(self, tables: Sequence[Location], log: Log) -> None:
        """Deleted values stay in the file's free blocks, so all that it holds is copied to a new one."""
        remove_drafts(self.file)
        with replacing(self.file) as draft, self.connect_as_dbt(log) as connection:
            source = sql_name(self.target.database)
            connection.rows(f"checkpoint; attach {sql_literal(draft)} as vault_copy")
            connection.rows(f"copy from database {source} to vault_copy; detach vault_copy")

    def checksum_query(self, relation: str, columns: Sequence[str]) -> str:
        fields = ", ".join(f"c{number} := {each}" for number, each in enumerate(columns))
        row = f"md5_number(cast(struct_pack({fields}) as varchar))"
        return f"select concat(count(*), '/', sum({row} >> 40)) from {relation}"


def read_published(path: Path, table: str) -> "pd.DataFrame | None":
    """The file is attached, since `connect` would give back the older one that this process may still hold."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db, suppress(duckdb.CatalogException):
        if path.exists():
            return db.execute(
                f"attach {sql_literal(path)} as published (read_only); from published.{sql_name(table)}"
            ).df()
    return None


def open_duckdb(path: Path, log: Log, *, read_only: bool, timeout: float) -> duckdb.DuckDBPyConnection:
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
