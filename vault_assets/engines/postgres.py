"""PostgreSQL: a server that reads no Parquet, so the typed rows are copied into the schema <schema>_files."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from vault_assets.codegen.sql import quoted
from vault_assets.engines.base import TIMEOUT_SECONDS, Connection, Copies, Engine, Location, Log
from vault_assets.engines.dbt import profile_of
from vault_assets.engines.postgres_store import PostgresStore
from vault_assets.engines.private_apis import dbt_connection
from vault_assets.engines.stores import Store
from vault_assets.intake.export.layout import LISTING_COLUMNS, audit_files, private_rejects_file, rows_folder
from vault_assets.intake.scratch import ScratchDb, parquet, scratch_db
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.intake.typing.columns import typed_columns
from vault_assets.intake.typing.files import read_definition
from vault_assets.model.entities import Source, Vault, sql_type
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name, sql_names
from vault_assets.model.tables import REJECT_COLUMNS, Catalogue

_LONGEST_NAME = 63
_TYPES = {"varchar": 'varchar collate "C"', "double": "double precision"}
_READERS: dict[int, Any] = {
    2950: lambda text, _: text and UUID(text),
    17: lambda text, _: text and bytes.fromhex(text[2:]),
}
"""By the type's id. Hash keys come as they do from the other engines' drivers."""
_TYPE_NAMES = {25: "varchar", 1043: "varchar", 700: "double", 701: "double", 1114: "timestamp", 1184: "timestamp"}
_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
_LOCK_SECONDS = 5
_COPY_BYTES = 1 << 20


def short_name(name: str) -> str:
    """PostgreSQL would cut a long name, and so make some equal. The macro `vault_short_name` has the same rule."""
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    return f"{name.encode()[: _LONGEST_NAME - 9].decode(errors='ignore')}_{_md5(name.lower())[:8]}"


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _with_short_names(sql: str) -> str:
    return re.sub(r"'[^']*'|(\w{16,})", lambda match: short_name(match[1]) if match[1] else match[0], sql)


class PostgresConnection(Connection):
    def __init__(self, handle: Any, settings: str) -> None:
        """The settings are made anew for each query and end with it, as a pooler such as PgBouncer shares sessions."""
        self.handle, self.settings = handle, settings

    def execute(self, sql: str) -> Any:
        needs_own_transaction = sql.startswith(("vacuum", "begin", "rollback"))
        return super().execute(("" if needs_own_transaction else self.settings) + _with_short_names(sql))

    def tables(self, near: Iterable[Location]) -> set[Location]:
        """Tables whose names were shortened are given under their full names."""
        known = list(near)
        logs = (each.log(part) for each in known for part in ("state", "touches", "seen", "read"))
        full = {each._replace(name=short_name(each.name)).folded(): each.folded() for each in logs}
        return {full.get(location, location) for location in super().tables(known)}

    def columns(self, relation: str) -> dict[str, str]:
        return {
            each.name: f"decimal({each.precision},{each.scale})"
            if each.precision and each.precision <= 38
            else _TYPE_NAMES.get(each.type_code, "")
            for each in self.execute(f"select * from {relation} limit 0").description
        }

    def fetch(self, relation: str, columns: Sequence[str], scratch: ScratchDb) -> Fetched:
        path, names = scratch.file(".csv"), ", ".join(f"cast({sql_name(name)} as text)" for name in columns)
        with path.open("wb") as file:
            query = f"copy (select 1, {names} from {relation}) to stdout (format csv)"
            self.handle.cursor().copy_expert(self.settings + query, file)
        return Fetched.of_csv(scratch, columns, path)

    def create_schema(self, database: str, schema: str) -> None:
        if not self.rows(
            f"select 1 from pg_namespace where nspname = {sql_literal(schema)}"
        ):  # a user who may not create one is given it
            self.rows(f"create schema {sql_name(schema)}")

    def drop_table(self, table: str, *, is_view: bool = False) -> None:
        super().drop_table(f"{table} cascade", is_view=is_view)

    def replace_table(self, table: Location, query: str) -> None:
        self.rows(f"drop table if exists {table}; create table {table} as {query}")

    def copy_in(self, table: str, query: str, scratch: ScratchDb) -> None:
        """The rows of a query in the scratch database."""
        scratch.db.execute(f"copy ({query}) to {sql_literal(path := scratch.file('.csv'))} (header false)")
        with path.open("rb") as file:
            self.handle.cursor().copy_expert(f"copy {table} from stdin (format csv)", file, _COPY_BYTES)


class Postgres(Engine):
    bytes_literal = "decode('{}', 'hex')"
    errors_about_sql = re.compile(
        r"(relation|column|function|schema|type|collation|role|database) [^\n]* does not exist|syntax error at or near|"
        r"operator does not exist|permission denied for|must be owner|is ambiguous|must appear in the GROUP BY|"
        r"cannot be matched|server closed the connection|terminating connection|connection to server|"
        r"connection already closed|depends? on it|deadlock detected|canceling statement|No space left|"
        r"row is too big|index row (size|requires)|can have at most"
    )

    @contextmanager
    def connect(
        self, log: Log, *, read_only: bool = False, timeout: float = TIMEOUT_SECONDS
    ) -> Iterator[PostgresConnection]:
        import psycopg2
        from dbt_common.exceptions import DbtBaseException

        try:
            with ExitStack() as stack:
                with profile_of(self.project) as profile:
                    handle = stack.enter_context(dbt_connection(profile.credentials))
                handle.autocommit = True
                for type_id, reader in _READERS.items():
                    psycopg2.extensions.register_type(psycopg2.extensions.new_type((type_id,), "vault", reader), handle)
                settings = f"""
                    set local search_path = {sql_name(self.target.schema_name)}, public; set local timezone = 'UTC';
                    set local datestyle = 'ISO'; set local lock_timeout = '{max(int(timeout), _LOCK_SECONDS)}s';"""
                yield PostgresConnection(handle, settings)
        except (psycopg2.Error, DbtBaseException) as error:
            cause = " ".join(str(error).split()) if self.errors_about_sql.search(str(error)) else type(error).__name__
            raise VaultError(f"PostgreSQL at {self.target.address}: {cause}") from None

    def checksum_query(self, relation: str, columns: Sequence[str]) -> str:
        digest = f"cast(cast('x' || md5(cast(row({', '.join(columns)}) as text)) as bit(64)) as bigint)"
        return f"select concat(count(*), '/', sum({digest})) from {relation}"

    def refuse_unfit(self, vault: Vault) -> None:
        for table in (each for each in Catalogue(vault) if each.entity):
            for column in (each for each in table.columns if each.name in _SYSTEM_COLUMNS):
                assert table.entity
                (table.entity.place / "columns" / column.name).refuse(
                    f"PostgreSQL keeps the name {column.name!r} for a column of its own; rename it "
                    "(`header:` keeps a column's name in the files)"
                )

    def key_as_text(self, key: str, hash: str) -> str:
        return f"cast({key} as text)"

    def create_schemas(self, connection: Connection, tables: Iterable[Location]) -> None:
        super().create_schemas(connection, tables)
        connection.create_schema(self.target.database, f"{self.target.schema_name}_files")
        rejects = {column.name: sql_type(column.type) for column in REJECT_COLUMNS}
        copied = dict.fromkeys(("source", "rows_table", "delivery"), "varchar")
        for name, columns in {"deliveries": LISTING_COLUMNS, "rejects": rejects, "copied": copied}.items():
            connection.rows(f"create table if not exists {self._files(name)} ({_definitions(columns)})")
        if "reason" not in connection.columns(self._files("deliveries")):  # as archive format 2 made it
            connection.rows(f"alter table {self._files('deliveries')} add reason varchar")

    def store(self) -> Store:
        return PostgresStore(self)

    def handed_over(self, copies: Copies, log: Log) -> set[str]:
        with self.connect(log) as connection:
            own = f"rows_table = {sql_literal(self._rows_table(copies))}"
            return {id for (id,) in connection.rows(f"select delivery from {self._files('copied')} where {own}")}

    def hand_over(self, copies: Copies, deliveries: Collection[str], version: str, log: Log) -> None:
        """In one transaction. The table `copied` lists what is there, so only new deliveries are copied."""
        source, table, copied = copies.source, self._rows_table(copies), self._files("copied")
        own, rejects = f"source = {sql_literal(source.name)}", self._private(copies, f"rejects_{_md5(source.name)}")
        wanted = {(table, id) for id in deliveries} | {(rejects if source.is_private else "", version)}
        with self.connect(log) as connection, scratch_db(self.project.cache / "scratch") as scratch:
            if (present := set(connection.rows(f"select rows_table, delivery from {copied} where {own}"))) == wanted:
                return
            connection.rows("begin")
            connection.create_schema(self.target.database, f"{copies.schema}_files")
            for other in {name for name, _ in present} - {table, ""}:
                connection.rows(f"drop table if exists {self._files(other)}")
            there = {id for name, id in present if name == table}
            self._copy_rows(
                connection, source, self._files(table), set(deliveries) - there, there - set(deliveries), scratch
            )
            audit = dict(zip(("rejects", "deliveries"), audit_files(self.project, source.name), strict=True))
            if source.is_private:
                connection.rows(f"create table {rejects} (like {self._files('rejects')})")
                audit[rejects] = private_rejects_file(self.project, source.name)
            for name, path in audit.items():
                connection.rows(f"delete from {self._files(name)} where {own}")
                names = sql_names(scratch.db.sql(f"from {parquet([path])}").columns)
                connection.copy_in(f"{self._files(name)} ({names})", f"from {parquet([path])}", scratch)
            values = ", ".join(f"({', '.join(map(sql_literal, (source.name, *each)))})" for each in wanted)
            connection.rows(f"delete from {copied} where {own}; insert into {copied} values {values}; commit")

    def _copy_rows(
        self,
        connection: PostgresConnection,
        source: Source,
        table: str,
        new: set[str],
        gone: set[str],
        scratch: ScratchDb,
    ) -> None:
        columns, folder = typed_columns(source), rows_folder(self.project, source.name, read_definition(source))
        connection.rows(f"create table if not exists {table} ({_definitions(columns | {'_delivery': 'varchar'})})")
        if gone:
            connection.rows(f"delete from {table} where _delivery in ({', '.join(map(sql_literal, gone))})")
        if new:
            selected = ", ".join([*map(sql_name, columns), "parse_filename(_path, true)"])
            files = parquet((folder / f"{id}.parquet" for id in new), with_path=True)
            connection.copy_in(table, f"select {selected} from {files}", scratch)
        index = f"{table.rpartition('.')[2]}_delivery"
        connection.rows(f"create index if not exists {index} on {table} (_delivery)")
        if new:
            connection.rows(f"analyze {table}")

    def _rows_table(self, copies: Copies) -> str:
        name = f"rows_{_md5(f'{copies.source.name}/{read_definition(copies.source)}')}"
        return self._private(copies, name) if copies.schema != self.target.schema_name else name

    def _private(self, copies: Copies, name: str) -> str:
        return f"{sql_name(f'{copies.schema}_files')}.{name}"

    def purge(self, tables: Sequence[Location], log: Log) -> None:
        """The vault's tables are in new files already. The copied rows are written anew too."""
        with self.connect(log) as connection:
            copied = connection.rows(f"select distinct rows_table from {self._files('copied')}")
            for name in {"rejects", *(name for (name,) in copied if name)}:
                connection.rows(f"vacuum (full, analyze) {self._files(name)}")
            if connection.value(f"select to_regclass({sql_literal(shared := self._files('shared'))}) is not null"):
                connection.rows(f"vacuum full {shared}")

    def _files(self, table: str) -> str:
        """The name may have its schema already."""
        return table if "." in table else f"{sql_name(f'{self.target.schema_name}_files')}.{table}"


def _definitions(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {_TYPES.get(type, type)}" for name, type in columns.items())
