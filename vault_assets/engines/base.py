"""What the rest of the product asks of a warehouse. The defaults are those of a SQL server."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from vault_assets.engines.masking import masked_error
from vault_assets.engines.stores import Store
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.entities import Source, Vault
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_literal, sql_name

if TYPE_CHECKING:
    import pandas as pd

TIMEOUT_SECONDS = 1800.0
_BATCH_ROWS = 10_000

Log = Callable[[str], None]


class Target(BaseModel):
    """dbt's target, without its secrets."""

    name: str
    type: str
    database: str
    schema_name: str
    address: str
    """A file's path, or a server's host and port."""


class Location(NamedTuple):
    """Where a table is."""

    database: str
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(map(sql_name, self))

    def log(self, part: str) -> "Location":
        """The macro `vault_log` names the same table."""
        return Location(self.database, f"{self.schema.lower()}_log", f"{self.name}__{part}")

    def folded(self) -> "Location":
        return Location(*(part.lower() for part in self))


class Copies(NamedTuple):
    """Where an engine keeps its copies of one source's exported files."""

    source: Source
    schema: str
    """The schema beside which they lie: the target's, or that of a private source's own tables."""


class Connection:
    """A driver's connection."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def execute(self, sql: str) -> Any:
        cursor = self.handle.cursor()
        cursor.execute(sql)
        return cursor

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        cursor = self.execute(sql)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def columns(self, relation: str) -> dict[str, str]:
        """Each column's type, by its name."""
        cursor = self.execute(f"select * from {relation} limit 0")
        cursor.fetchall()
        return {column[0]: str(column[1]) for column in cursor.description}

    def frame(self, sql: str) -> "pd.DataFrame":
        import pandas as pd

        cursor = self.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])

    def tables(self, near: Iterable[Location]) -> set[Location]:
        """The tables and views in these tables' schemas and in their log schemas, folded."""
        schemas: dict[str, set[str]] = {}
        for each in near:
            schemas.setdefault(each.database, set()).update({each.schema.lower(), each.log("").schema})
        return {location.folded() for database in schemas for location in self._listed(database, schemas[database])}

    def _listed(self, database: str, schemas: set[str]) -> Iterator[Location]:
        listing = f"select table_schema, table_name from {sql_name(database)}.information_schema.tables"
        rows = self.rows(f"{listing} where table_schema in ({', '.join(map(sql_literal, schemas))})")
        return (Location(database, *row) for row in rows)

    def fetch(self, relation: str, columns: Sequence[str], scratch: ScratchDb) -> Fetched:
        cursor = self.execute(f"select {', '.join(map(sql_name, columns))} from {relation}")
        batches = iter(lambda: list(cursor.fetchmany(_BATCH_ROWS)), [])
        return Fetched.of_rows(scratch, columns, (row for batch in batches for row in batch))

    def create_schema(self, database: str, schema: str) -> None:
        self.rows(f"create schema if not exists {sql_name(database)}.{sql_name(schema)}")

    def drop_table(self, table: str, *, is_view: bool = False) -> None:
        self.rows(f"drop {'view' if is_view else 'table'} if exists {table}")

    def replace_table(self, table: Location, query: str) -> None:
        self.rows(f"create or replace table {table} as {query}")


class Engine(ABC):
    counts_are_cheap = False
    """Whether each look at the warehouse may count every table's rows."""
    bytes_literal = "from_hex('{}')"
    errors_about_sql: re.Pattern[str]
    """Matches the errors that quote only the query. Any other error may quote a row's values."""

    def __init__(self, project: Project, target: Target) -> None:
        self.project, self.target = project, target
        self.mark_table = Location(target.database, f"{target.schema_name.lower()}_log", "mark")
        self.purged_table = self.mark_table._replace(name="purged")
        """The table that says, for each source, which erasures are finished in this warehouse."""

    @staticmethod
    def address(credentials: Any) -> str:
        return f"{credentials.host}:{credentials.port}"

    @property
    def file(self) -> Path | None:
        """The DuckDB file that users' own assets can open."""
        return None

    def exists(self) -> bool:
        return True

    def write_token(self, now: datetime) -> str:
        """While this stays the same, the warehouse is not looked at again. A server shows no sign of a write."""
        return f"{now:%F %R}"

    @abstractmethod
    def connect(
        self, log: Log, *, read_only: bool = False, timeout: float = TIMEOUT_SECONDS
    ) -> AbstractContextManager[Connection]: ...

    def connect_as_dbt(self, log: Log, *, timeout: float = TIMEOUT_SECONDS) -> AbstractContextManager[Connection]:
        """For the user's own relations, which may need what dbt's profile sets up."""
        return self.connect(log, timeout=timeout)

    def create_schemas(self, connection: Connection, tables: Iterable[Location]) -> None:
        for database, schema in {table.log("")[:2] for table in tables} | {self.mark_table[:2]}:
            connection.create_schema(database, schema)

    def mark(self, connection: Connection, present: set[Location]) -> str | None:
        """The text that the last run left in the warehouse. Another warehouse, or a backup of this one, has another."""
        if self.mark_table.folded() not in present:
            return None
        return next((str(mark) for (mark,) in connection.rows(f"select mark from {self.mark_table}")), None)

    def renew_mark(self, connection: Connection) -> str:
        connection.replace_table(self.mark_table, f"select cast('{(mark := uuid.uuid4().hex)}' as varchar) as mark")
        return mark

    @abstractmethod
    def checksum_query(self, relation: str, columns: Sequence[str]) -> str:
        """Selects one text, which changes when the values of these expressions do, in whatever order the rows come."""

    def hand_over(self, copies: Copies, deliveries: Collection[str], version: str, log: Log) -> None:  # noqa: B027
        """Put these exported files, and no others, where the engine's macros read them. `version` is the listing's."""

    def handed_over(self, copies: Copies, log: Log) -> set[str]:
        """The exported files that the engine has copies of. This disk need not make them again."""
        return set()

    def store(self) -> Store | None:
        """None for a warehouse that only one disk can work on."""
        return None

    def refuse_unfit(self, vault: Vault) -> None:  # noqa: B027
        """Refuse, with its line, what the model asks for and this engine cannot store."""

    def hash_literal(self, key: bytes) -> str:
        """A hash key as a value in SQL. MD5 hashes are stored as `uuid`."""
        return f"cast('{uuid.UUID(bytes=key)}' as uuid)" if len(key) == 16 else self.bytes_literal.format(key.hex())

    def key_as_text(self, key: str, hash: str) -> str:
        return f"cast({key} as varchar)"

    @abstractmethod
    def purge(self, tables: Sequence[Location], log: Log) -> None:
        """Make the engine forget the rows that these tables no longer have."""

    needs_clean_up = False

    def clean_up(self, connection: Connection, tables: Iterable[Location], keep_days: int) -> None:  # noqa: B027
        """Give back the space of rows that are gone. No row changes."""

    def without_values(self, message: str, sql: str = "") -> str:
        """A message about a failed query, fit for logs and screens."""
        is_about_sql = "Compilation Error" in message or self.errors_about_sql.search(message)
        return message if is_about_sql else masked_error(message, sql)
