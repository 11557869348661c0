"""A source that is a table in another database: notice change cheaply, and archive each read as a delivery."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vault_assets.archive.ledger import Ledger
from vault_assets.archive.storage import Folder
from vault_assets.archive.store import Archive
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.state import CacheFile
from vault_assets.model.entities import Source
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.model.sources import fold_header
from vault_assets.model.spec import TableSpec
from vault_assets.model.sql import sql_literal, sql_name

FULL_READ_EVERY = timedelta(days=1)
_BATCH_ROWS = 10_000
_CONNECT_SECONDS = 10


class LastRead(CacheFile):
    table: str = ""
    probe: str = ""
    watermark: str | None = None
    """The greatest `loaded_at`."""
    older_probe: str = ""
    """The probe of the rows before the watermark. While it holds, a read of increments can start there."""
    full_read_at: datetime | None = None
    entries: int = 0
    """The ledger's length, by which a read that was cut short is noticed."""


class DatabaseTable:
    def __init__(self, project: Project, source: Source, spec: TableSpec) -> None:
        self.source, self.spec = source, spec
        self.folder = project.cache / "sources" / source.name
        self.last = LastRead.read(self.folder / "table.json")
        self.identity = fingerprint(spec.model_dump(), source.kind)

    def news(self, ledger: Ledger, now: datetime) -> str | None:
        """A token for what the table holds, if it is due for a read."""
        with self._connect() as (connection, table, loaded_at):
            probe = _probe(connection, table, loaded_at)
        return fingerprint(probe, self.last.full_read_at) if self._is_due(probe, ledger, now) else None

    def take_in(self, archive: Archive, scratch: ScratchDb, *, always: bool) -> None:
        ledger, now = archive.ledger(), datetime.now(UTC)
        with self._connect() as (connection, table, loaded_at):
            # The probes come first: whatever is written during the read makes the next probe differ.
            probe = _probe(connection, table, loaded_at)
            if not (always or self._is_due(probe, ledger, now)):
                return
            newest = connection.scalar(sa.select(sa.func.max(loaded_at)))
            read = LastRead(table=self.identity, probe=probe, full_read_at=now)
            if newest is not None and self.source.kind != "snapshot":
                read.watermark = str(newest)
                read.older_probe = _probe(connection, table, loaded_at, read.watermark)
            query = sa.select(*table.columns)
            if self.source.kind != "snapshot":
                query = query.order_by(loaded_at.nulls_first(), *table.primary_key)
            is_partial = not always and self._can_resume(connection, table, loaded_at, ledger, now)
            if is_partial:
                query = query.where(sa.not_(_before(loaded_at, self.last.watermark)))
                read.full_read_at = self.last.full_read_at
            rows = connection.execution_options(yield_per=_BATCH_ROWS).execute(query)
            scratch.load("fetched", dict.fromkeys(rows.keys(), "varchar"), (list(map(_as_text, row)) for row in rows))
        self._deliver(archive, ledger, scratch, is_partial, now)
        read.entries = len(ledger.entries)
        read.write(self.folder / "table.json")

    def _needs_full_read(self, ledger: Ledger, now: datetime) -> bool:
        last = self.last
        is_other = (last.table, last.entries) != (self.identity, len(ledger.entries))
        return is_other or not last.full_read_at or now - last.full_read_at >= FULL_READ_EVERY

    def _is_due(self, probe: str, ledger: Ledger, now: datetime) -> bool:
        return probe != self.last.probe or self._needs_full_read(ledger, now)

    def _can_resume(
        self, connection: sa.Connection, table: sa.Table, loaded_at: Any, ledger: Ledger, now: datetime
    ) -> bool:
        if self.last.watermark is None or self._needs_full_read(ledger, now):
            return False
        return _probe(connection, table, loaded_at, self.last.watermark) == self.last.older_probe

    def _deliver(self, archive: Archive, ledger: Ledger, scratch: ScratchDb, is_partial: bool, now: datetime) -> None:
        """Archive a snapshot if it differs from the last one, and of increments the rows not archived before."""
        db, is_snapshot = scratch.db, self.source.kind == "snapshot"
        db.execute(
            f"create or replace table hashed as select rowid as row, {_row_hash(scratch, 'fetched')} from fetched"
        )
        self._load_known(archive, ledger, scratch)
        new_rows = "select row from hashed anti join known using (hash)"
        is_news = bool(scratch.rows(f"{new_rows} limit 1"))
        if is_snapshot:
            is_news = is_news or bool(scratch.rows("from known anti join hashed using (hash) limit 1"))
        if is_news:
            copy = scratch.folder / "read.parquet"
            scratch.save(
                "from fetched" if is_snapshot else f"from fetched where rowid in ({new_rows}) order by rowid", copy
            )
            self._enter(copy, archive, ledger, now)
        known = "select hash from hashed" + " union select hash from known" * is_partial
        scratch.save(known, self._known_file(ledger))
        for path in set(self.folder.glob("known-*")) - {self._known_file(ledger)}:
            path.unlink()

    def _known_file(self, ledger: Ledger) -> Path:
        return self.folder / f"known-{len(ledger.entries)}.parquet"

    def _load_known(self, archive: Archive, ledger: Ledger, scratch: ScratchDb) -> None:
        """The hashes of the rows that the table held when last read; if those are lost, of the archived rows."""
        scratch.db.execute("create or replace table known (hash varchar)")
        if self._known_file(ledger).exists():
            scratch.db.execute(f"insert into known from {parquet([self._known_file(ledger)])}")
            return
        reads = [entry for entry in ledger.entries if entry.file.endswith(".parquet")]
        for entry in reads[-1:] if self.source.kind == "snapshot" else reads:
            archived = parquet([archive.fetch(entry, scratch.folder)])
            scratch.db.execute(f"insert into known select {_row_hash(scratch, archived)} from {archived}")

    def _enter(self, copy: Path, archive: Archive, ledger: Ledger, now: datetime) -> None:
        earlier = (entry.delivered_at(self.source.spec.timezone) for entry in ledger.entries[-1:])
        time = max([now, *(moment + timedelta(microseconds=1) for moment in earlier)])
        size, sha256 = copy.stat().st_size, Folder(str(copy.parent)).checksum(copy.name)
        archive.keep(copy, sha256)
        ledger.add({f"{time:%Y%m%dT%H%M%S.%f}Z.parquet": (sha256, size)}, time, ledger.next_batch(), now)
        archive.commit(ledger)
        archive.trust([sha256])

    @contextmanager
    def _connect(self) -> Iterator[tuple[sa.Connection, sa.Table, Any]]:
        spec = self.spec
        if not (setting := os.environ.get(spec.url_env)):
            raise VaultError(f"the environment variable {spec.url_env} is not set")
        url = _parse_url(setting, spec.url_env)
        schema, _, table_name = spec.name.rpartition(".")
        try:
            arguments = {"connect_timeout": _CONNECT_SECONDS} if url.get_backend_name() == "postgresql" else {}
            with sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments).connect() as connection:
                table = sa.Table(
                    table_name, sa.MetaData(), schema=schema or None, autoload_with=connection, resolve_fks=False
                )
                columns = {fold_header(column.name): column for column in table.columns}
                if (loaded_at := columns.get(fold_header(spec.loaded_at))) is None:
                    raise VaultError(f"{spec.name} has no column {spec.loaded_at!r}{hint(spec.loaded_at, columns)}")
                if url.get_backend_name() == "sqlite":  # its types are only hints: take the values as they are stored
                    for column in table.columns:
                        column.type = sa.types.NullType()
                yield connection, table, loaded_at
                return
        except sa.exc.NoSuchTableError:
            cause = "there is no such table"
        except (sa.exc.SQLAlchemyError, ImportError) as error:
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
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise VaultError(f"the SQLite file in {variable} does not exist")  # connecting would create it
    return url


def _before(loaded_at: Any, watermark: str | None) -> Any:
    bound = sa.literal(watermark, sa.String)
    is_untyped = isinstance(loaded_at.type, sa.types.NullType)
    return sa.or_(loaded_at.is_(None), loaded_at < (bound if is_untyped else sa.cast(bound, loaded_at.type)))


def _probe(connection: sa.Connection, table: sa.Table, loaded_at: Any, before: str | None = None) -> str:
    """The count shows deletes, late rows and rows with an equal time; the sum shows one row taking another's place."""
    measures: list[Any] = [sa.func.count(), sa.func.max(loaded_at), sa.func.count(sa.distinct(loaded_at))]
    if connection.dialect.name == "sqlite":
        measures.append(sa.func.total(sa.func.coalesce(sa.func.strftime("%s", loaded_at), loaded_at)))
    elif isinstance(loaded_at.type, sa.Integer | sa.Numeric):
        measures.append(sa.func.sum(loaded_at))
    elif connection.dialect.name == "postgresql" and isinstance(loaded_at.type, sa.DateTime | sa.Date):
        measures.append(sa.func.sum(sa.extract("epoch", loaded_at)))
    query = sa.select(*measures).select_from(table)
    return fingerprint(
        list(connection.execute(query if before is None else query.where(_before(loaded_at, before))).one())
    )


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return str(value)


def _row_hash(scratch: ScratchDb, relation: str) -> str:
    """NULLs are left out, so a column that the table gains makes no row look new."""
    columns = sorted(column for column, *_ in scratch.rows(f"describe from {relation}"))
    cells = (f"{sql_literal(column)} || md5(cast({sql_name(column)} as varchar))" for column in columns)
    return f"md5(concat({', '.join(cells)})) as hash"
