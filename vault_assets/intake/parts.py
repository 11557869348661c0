"""Read each archived file once, into a typed Parquet file, with its rejected rows in another."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path

from vault_assets.archive.ledger import Entry
from vault_assets.archive.store import Archive
from vault_assets.intake.cache import CacheFile
from vault_assets.intake.deliveries import Revision
from vault_assets.intake.history import as_history_source
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.raw import RawFile, Request, Unreadable
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.typed_file import Facts, add_originals, write_typed_file
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.rows import TypedRows
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_literal, sql_name

_FILES_AT_ONCE = 500
READING_VERSION = 2
"""Raise this when the same file would be read differently: every vault then reads its archive again."""
_RULES = ("kind", "key", "time", "sequence", "deleted_when", "truncated_when", "previous_key", "keep_when", "where")


def read_definition(source: Source) -> str:
    """Changes whenever all of the source's files would give other typed rows."""
    columns = [(c.name, c.type, c.headers, c.optional, c.sql, c.epoch, c.store) for c in source.read_columns]
    settings = source.spec.model_dump(include={*_RULES, "feed", "timezone"})
    return fingerprint(
        READING_VERSION, columns, settings, sorted(source.identifying), source.spec.is_folder, source.has_record_source
    )


class _Known(CacheFile):
    facts: dict[str, Facts] = {}
    counts: dict[str, list[int]] = {}


class Parts:
    """The typed files of one source, made when they are first needed."""

    def __init__(self, source: Source, archive: Archive, scratch: ScratchDb, folder: Path, log: Callable[[str], None]):
        self.source, self.archive, self.scratch, self.folder, self.log = source, archive, scratch, folder, log
        self.definition, self.key = read_definition(source), sql_name(source.key_column)
        self.known, self.used = _Known.read(folder / "facts.json"), _Known()
        self.ids: dict[tuple[int, datetime], str] = {}

    def id(self, entry: Entry, time: datetime) -> str:
        if (entry.number, time) not in self.ids:
            own = (entry.number, entry.file, entry.stored.sha256, time, entry.received_at)
            format = self.source.spec.format_of(entry.file).model_dump(exclude_defaults=True)
            self.ids[entry.number, time] = fingerprint(self.definition, own, format)
        return self.ids[entry.number, time]

    def ids_of(self, revision: Revision) -> list[str]:
        return [self.id(entry, revision.time) for entry in revision.entries]

    def facts(self, entry: Entry, time: datetime) -> Facts:
        if (id := self.id(entry, time)) not in self.known.facts:
            self._read(entry, time)
        return self.used.facts.setdefault(id, self.known.facts[id])

    def facts_of(self, revision: Revision) -> list[Facts]:
        return [self.facts(entry, revision.time) for entry in revision.entries]

    def file(self, entry: Entry, time: datetime, kind: str = "rows") -> Path:
        """`kind` is rows or rejects."""
        path = self.folder / f"{self.id(entry, time)}.{kind}.parquet"
        self.facts(entry, time)
        if not path.exists():
            self._read(entry, time)
        return path

    def rows(self, *revisions: Revision) -> str:
        files = [self.file(entry, revision.time) for revision in revisions for entry in revision.entries]
        by_name = any(revision.is_history for revision in revisions)
        if len(files) > _FILES_AT_ONCE:  # each file in a scan costs memory
            batches = [files[start : start + _FILES_AT_ONCE] for start in range(0, len(files), _FILES_AT_ONCE)]
            files = [self.scratch.folder / f"{fingerprint(batch)}.parquet" for batch in batches]
            for batch, path in zip(batches, files, strict=True):
                if not path.exists():
                    self.scratch.save(f"from {parquet(batch, by_name=by_name)}", path)
        return parquet(files, by_name=by_name)

    def counted(self, what: str, revisions: Iterable[Revision], query: Callable[[], str]) -> list[int]:
        """The one row of a query over these revisions. It is run once for them."""
        if (id := fingerprint(what, [self.ids_of(revision) for revision in revisions])) not in self.known.counts:
            self.known.counts[id] = [count or 0 for count in self.scratch.row(query())]
        return self.used.counts.setdefault(id, self.known.counts[id])

    def save(self, *, prune: bool) -> None:
        """With `prune`, what was not asked for is forgotten."""
        (self.used if prune else self.known).write(self.folder / "facts.json")
        for path in self.folder.glob("*.parquet") if prune else ():
            if path.name.partition(".")[0] not in self.used.facts:
                path.unlink()

    def forget(self) -> None:
        self.known, self.used, self.ids = _Known(), _Known(), {}

    def drop_rows(self, revisions: Iterable[Revision]) -> None:
        """Free their disk. They are read again if they are needed."""
        for id in (id for revision in revisions for id in self.ids_of(revision)):
            for kind in ("rows.parquet", "keys.parquet"):
                (self.folder / f"{id}.{kind}").unlink(missing_ok=True)

    def find_rejected(self, query: str, entries: Mapping[int, Entry]) -> None:
        """Make the table `rejected`: the query's rows, found by `_entry` and `_row`, with their line and text."""
        db = self.scratch.db
        db.execute(f"create or replace table rejected as select *, 0::bigint as line, '' as text from ({query})")
        for (number,) in self.scratch.rows("select distinct _entry from rejected"):
            entry = entries[number]
            raw = self._open(self.archive.fetch(entry.stored, self.scratch.folder), entry, self.source).with_lines()
            add_originals(
                self.scratch, number, Fields(self.scratch, self.source, raw, self.source.spec.format_of(entry.file))
            )

    def _open(self, path: Path, entry: Entry, source: Source) -> RawFile:
        return read_file(path, Request.of(self.scratch, source, entry.file), is_stripped=entry.stored.is_stripped)

    def _read(self, entry: Entry, time: datetime) -> None:
        id = self.id(entry, time)
        if entry.stored.rows_left:
            facts = self.type_file(self.archive.fetch(entry.stored, self.scratch.folder), entry, time, self.folder / id)
        else:
            facts = Facts(unreadable="its content was given up in an erasure")
        self.known.facts.setdefault(id, facts)
        self.log(f"{self.source.name}: read {entry.file!r} ({facts.rows:,} rows)")

    def type_file(self, path: Path, entry: Entry, time: datetime, stem: Path) -> Facts:
        """Read these bytes as the entry's, into <stem>.rows.parquet."""
        scratch, source = self.scratch, as_history_source(self.source) if entry.is_history else self.source
        scratch.db.execute(f"set timezone = {sql_literal(source.spec.timezone)}")
        try:
            raw = self._open(path, entry, source)
            typing = TypedRows(scratch, source, source.spec.format_of(entry.file), time, entry.received_at)
            facts = write_typed_file(scratch, typing.create(raw), entry.number, time, stem)
            is_plain = raw.lines == facts.rows == facts.keys and not (
                facts.rejected or typing.readings or facts.ends_mid_line or source.spec.feed
            )
            facts.plain_width = len(raw.headers) if is_plain else None
        except Unreadable as error:
            facts = Facts(unreadable=str(error))
        scratch.drop_tables("typed", "records", "documents", "cells", "nested_0")
        return facts
