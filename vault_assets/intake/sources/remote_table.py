"""A table in another database, through SQLAlchemy: its declared columns, as exact text, with time-outs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched, as_text
from vault_assets.intake.sources.table_reads import declared_names
from vault_assets.model.entities import Source
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.source_spec import TableSpec
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_name

LOCK_SECONDS = 5
PROBE_SECONDS = 30
_CONNECT_SECONDS = 10
_BATCH_ROWS = 10_000
_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
_DRIVERS |= {"mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
_JSON_TYPES = ("json", "jsonb")


def _settings(kind: str, *, is_probe: bool) -> list[str]:
    """The statements that begin each transaction. On PostgreSQL they end with it, as a pooler shares its sessions."""
    if kind == "postgresql":
        settings = {
            "lock_timeout": f"{LOCK_SECONDS}s",
            "timezone": "UTC",
            "datestyle": "ISO",
            "extra_float_digits": "3",
        }
        settings |= {"statement_timeout": f"{PROBE_SECONDS}s"} if is_probe else {}
        return [f"set local {name} = '{value}'" for name, value in settings.items()]
    return [f"set session lock_wait_timeout = {LOCK_SECONDS}", "set time_zone = '+00:00'"] if kind == "mysql" else []


class _Described(NamedTuple):
    name: str
    type: str
    is_in_primary_key: bool


@contextmanager
def remote_table(source: Source, spec: TableSpec, *, is_probe: bool = False) -> Iterator["RemoteTable"]:
    if not (setting := os.environ.get(spec.url_env)):
        raise VaultError(f"the environment variable {spec.url_env} is not set")
    url = _parse_url(setting, spec.url_env)
    kind = url.get_backend_name().replace("mariadb", "mysql")
    arguments: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS} if kind in ("postgresql", "mysql") else {}
    arguments |= {"timeout": LOCK_SECONDS} if kind == "sqlite" else {}
    arguments |= {"read_timeout": PROBE_SECONDS} if kind == "mysql" and is_probe else {}
    arguments |= {"prepare_threshold": None} if url.drivername == "postgresql+psycopg" else {}  # for poolers

    def begin(connection: sa.Connection) -> None:
        for statement in _settings(kind, is_probe=is_probe):
            connection.connection.cursor().execute(statement)

    faults: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError, ImportError)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
        faults += (engine.dialect.loaded_dbapi.Error,)
        with engine.connect() as connection:
            sa.event.listen(connection, "begin", begin)
            yield RemoteTable(connection, kind, source, spec)
            return
    except sa.exc.NoSuchTableError:
        cause = "there is no such table"
    except faults as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        cause = cause.replace(secret, "***")
    raise VaultError(f"cannot read {spec.name} at ${spec.url_env}: {cause}")  # outside `except`: nothing is chained


def _parse_url(setting: str, variable: str) -> sa.URL:
    try:
        url = sa.make_url(setting)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or (url.password and "@" in f"{url.host}{url.database}"):
        raise VaultError(f"{variable} is not a database URL; special characters in a password must be %-encoded")
    if url.drivername == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise VaultError(f"the SQLite file in {variable} does not exist")  # connecting would create it
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _type_name(type: Any) -> str:
    """A domain counts as the type that it is made of, and an array of JSON as JSON."""
    while getattr(type, "data_type", None) is not None:
        type = type.data_type
    is_json_array = isinstance(type, sa.ARRAY) and _type_name(type.item_type) in _JSON_TYPES
    return "json[]" if is_json_array else str(type.__class__.__name__).lower()


class RemoteTable:
    """Columns have no SQLAlchemy type, so values come as the driver gives them."""

    def __init__(self, connection: sa.Connection, kind: str, source: Source, spec: TableSpec) -> None:
        self.connection, self.kind, self.source = connection, kind, source
        self.deadline = float("inf")
        schema, _, name = spec.name.rpartition(".")
        self.table = sa.table(name, schema=schema or None)
        described = {fold_header(each.name): each for each in self._describe(name, schema or None)}
        self.declared = declared_names(source)
        wanted = {*self.declared, fold_header(spec.loaded_at or "")}
        self.columns = [each for folded, each in described.items() if folded in wanted]
        self.primary_key: list[Any] = [sa.column(each.name) for each in described.values() if each.is_in_primary_key]
        self.stamp = described.get(fold_header(spec.loaded_at)) if spec.loaded_at else None
        if spec.loaded_at and not self.stamp:
            raise VaultError(f"{spec.name} has no column {spec.loaded_at!r}{hint(spec.loaded_at, described)}")
        if not self.columns:
            raise VaultError(f"{spec.name} has none of the declared columns")

    def _describe(self, name: str, schema: str | None) -> list[_Described]:
        """The columns that this user may read."""
        if self.kind == "mysql":  # SQLAlchemy's reflection needs a grant on the whole table
            listed = sa.text("""
                select column_name, data_type, column_key = 'PRI' from information_schema.columns
                where table_name = :name and table_schema = coalesce(:schema, database()) order by ordinal_position""")
            if not (rows := self.connection.execute(listed, {"name": name, "schema": schema}).all()):
                raise sa.exc.NoSuchTableError(name)
            return list(map(_Described._make, rows))
        inspector = sa.inspect(self.connection)
        types = {each["name"]: _type_name(each["type"]) for each in inspector.get_columns(name, schema)}
        key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
        if self.kind == "postgresql":
            table = ".".join(map(sql_name, filter(None, (schema, name))))
            may_read = self.connection.execute(
                sa.select(*(sa.func.has_column_privilege(table, each, "select") for each in key), 1)
            )
            key = [each for each, is_granted in zip(key, may_read.one(), strict=False) if is_granted]
        return [_Described(column, type, column in key) for column, type in types.items()]

    def count(self) -> int:
        self.connection.rollback()  # or MySQL would answer from the snapshot of the last read
        return int(self.connection.execute(sa.select(sa.func.count()).select_from(self.table)).scalar_one())

    def newest(self) -> str | None:
        """The greatest `loaded_at`."""
        if not self.stamp:
            return None
        return as_text(
            self.connection.scalar(sa.select(self._text(sa.func.max(self._loaded_at))).select_from(self.table))
        )

    def has_rows_up_to(self, watermark: str) -> bool:
        query = sa.select(1).select_from(self.table).where(self._loaded_at <= self._bound(watermark)).limit(1)
        return self.connection.scalar(query) is not None

    def probe(self, before: str | None = None) -> str:
        """Changes when the rows do. The count shows deletes, late rows and rows with an equal time; the sum shows one
        row taking another's place. Without `loaded_at`, only the rows themselves show a change."""
        if not self.stamp:
            return self._checksum_of_rows()
        loaded_at = self._loaded_at
        measures: list[Any] = [
            sa.func.count(),
            self._text(sa.func.max(loaded_at)),
            sa.func.count(sa.distinct(loaded_at)),
        ]
        if self.kind == "sqlite":
            measures.append(sa.func.total(sa.func.coalesce(sa.func.strftime("%s", loaded_at), loaded_at)))
        elif self.kind in ("postgresql", "mysql"):
            checksum = sa.func.crc32 if self.kind == "mysql" else sa.func.hashtext
            is_time = self.kind == "postgresql" and self.stamp.type in ("timestamp", "date")
            measures.append(sa.func.sum(sa.extract("epoch", loaded_at) if is_time else checksum(self._text(loaded_at))))
        query = sa.select(*measures).select_from(self.table)
        return fingerprint(*self.connection.execute(query.where(self._before(before)) if before else query).one())

    def probe_in_time(self) -> str | None:
        """None if the table, which may be a slow view, has not answered within a look's time."""
        self.deadline = time.monotonic() + PROBE_SECONDS
        if self.kind == "sqlite":
            handle: Any = self.connection.connection.driver_connection
            handle.set_progress_handler(lambda: time.monotonic() > self.deadline, 10_000)
        try:
            return self.probe()
        except (sa.exc.DBAPIError, TimeoutError):
            if time.monotonic() < self.deadline:
                raise
            self.connection.invalidate()  # closing it would first read the rest of the answer
            return None

    def _checksum_of_rows(self) -> str:
        if self.kind == "postgresql":  # one statement, so that its time limit holds for the whole table
            row = sa.cast(sa.func.row(*(sa.column(each.name) for each in self.columns)), sa.Text)
            measures = sa.func.count(), sa.func.sum(sa.func.hashtextextended(row, 0))
            return fingerprint(*self.connection.execute(sa.select(*measures).select_from(self.table)).one())
        total = 0
        for values in self._rows():
            if time.monotonic() > self.deadline:
                raise TimeoutError
            total += int(fingerprint(*map(as_text, values)), 16)
        return fingerprint(total)

    def fetch(self, scratch: ScratchDb, since: str | None = None) -> Fetched:
        order = []
        if self.source.kind != "snapshot":
            order = [sa.case((self._loaded_at.is_(None), 0), else_=1), self._loaded_at] if self.stamp else []
            order += self.primary_key
        names = [each.name for each in self.columns]
        is_text = [
            isinstance(self._selected(each), sa.Cast) or each.type in ("text", "varchar") for each in self.columns
        ]
        if self.connection.dialect.driver == "psycopg" and all(is_text):
            self._copy_out(self._query(order, since, sa.literal_column("1")), path := scratch.file(".csv"))
            fetched = Fetched.of_csv(scratch, names, path)
        else:
            fetched = Fetched.of_rows(scratch, names, self._rows(order, since))
        for index, column in enumerate(self.columns):
            if column.type.startswith(_JSON_TYPES):
                scratch.db.execute(f"update {fetched.table} set f{index} = json_as_text(f{index})")
            elif (self.kind, column.type) == ("mysql", "float"):  # the shortest digits that give the stored value
                shortest = rf"regexp_replace(f{index}::double::float::varchar, '\.0$', '')"
                scratch.db.execute(f"update {fetched.table} set f{index} = {shortest}")
        return fetched

    @property
    def _loaded_at(self) -> Any:
        assert self.stamp
        return sa.column(self.stamp.name)

    def _text(self, value: Any) -> Any:
        return sa.cast(value, sa.Text) if self.kind == "postgresql" else value

    def _bound(self, watermark: str) -> Any:
        """As a literal of no type, which the database reads as the column's."""
        return sa.bindparam(None, watermark, sa.String, literal_execute=True)

    def _before(self, watermark: str) -> Any:
        return sa.or_(self._loaded_at.is_(None), self._loaded_at < self._bound(watermark))

    def _selected(self, column: _Described) -> Any:
        """The server writes what the driver would round, or could not hold: JSON, intervals, infinite times."""
        declared = self.declared.get(fold_header(column.name))
        value: Any = sa.column(column.name)
        is_typed = not declared or declared.type != "text"
        if self.kind == "mysql" and column.type in ("time", "timestamp"):
            return sa.func.concat(value, "Z" if column.type == "timestamp" and is_typed and declared else "")
        if self.kind == "mysql" and column.type == "float":  # as a FLOAT, the server writes only six digits
            return value.op("+")(sa.literal_column("0e0"))
        if self.kind == "mysql" and column.type == "bit" and is_typed:
            return value.op("+")(sa.literal_column("0"))
        if column.type == "json[]":
            return self._text(sa.func.to_jsonb(value))
        return self._text(value) if is_typed or column.type in (*_JSON_TYPES, "interval") else value

    def _query(self, order: Sequence[Any], since: str | None, *first: Any) -> Any:
        selected = (self._selected(each).label(f"value_{number}") for number, each in enumerate(self.columns))
        query = sa.select(*first, *selected).select_from(self.table).order_by(*order)
        return query.where(sa.not_(self._before(since))) if since else query

    def _rows(self, order: Sequence[Any] = (), since: str | None = None) -> Iterator[Sequence[Any]]:
        for batch in self.connection.execute(
            self._query(order, since).execution_options(yield_per=_BATCH_ROWS)
        ).partitions():
            yield from batch

    def _copy_out(self, query: Any, path: Path) -> None:
        """PostgreSQL's quick way."""
        sql = query.compile(self.connection, compile_kwargs={"literal_binds": True})
        if not self.connection.in_transaction():
            self.connection.begin()
        cursor: Any = self.connection.connection.cursor()
        with cursor.copy(f"copy ({sql}) to stdout (format csv)".replace("%%", "%")) as copy, path.open("wb") as file:
            file.writelines(copy)
