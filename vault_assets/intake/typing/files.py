"""The typed files of one source. Each archived file is read and typed once, and again only if its copy is gone."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from vault_assets.archive.deliveries import Revision
from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.archive.store import Archive
from vault_assets.intake.history import as_history_source
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.raw import Request
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.typing.ambiguity import UnclearDays
from vault_assets.intake.typing.facts import Facts
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.rows import Context, type_rows
from vault_assets.intake.typing.typed_file import with_originals, write_typed_file
from vault_assets.model.entities import Source
from vault_assets.model.errors import Unreadable
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name

READING_VERSION = 3
"""Raise this when the same file would be read differently: every vault then reads its archive again."""
_RULES = {"kind", "key", "time", "sequence", "position", "within", "feed", "timezone", "where"}
_RULES |= {"deleted_when", "truncated_when", "previous_key", "keep_when"}
_FILES_AT_ONCE = 500


def read_definition(source: Source) -> str:
    """Changes whenever all of the source's files would give other typed rows."""
    columns = [asdict(column) | {"description": None} for column in source.read_columns]
    traits = (
        sorted(source.identifying),
        source.spec.is_folder,
        source.has_record_source,
        source.follows_delivery_order,
    )
    return fingerprint(READING_VERSION, columns, source.spec.model_dump(include=_RULES), traits)


class Typed(BaseModel):
    """What the source's cache keeps of its typed files, by their ids."""

    facts: dict[str, Facts] = {}
    counts: dict[str, list[int]] = {}


class TypedFiles:
    def __init__(
        self,
        source: Source,
        archive: Archive,
        ledger: Ledger,
        scratch: ScratchDb,
        log: Callable[[str], None] = lambda _: None,
        *,
        is_cached: bool = True,
    ) -> None:
        """Unless `is_cached`, the files lie in the scratch folder, and nothing is written in the vault."""
        self.source, self.archive, self.ledger, self.scratch, self.log = source, archive, ledger, scratch, log
        self.folder = archive.cache.folder / "typed" if is_cached else scratch.file()
        self.definition, self.key = read_definition(source), sql_name(source.key_column)
        self.known, self.used = archive.cache.read(Typed) if is_cached else Typed(), Typed()
        self.day_orders = ledger.concluded("day_order")
        self.ids: dict[tuple[int, datetime], str] = {}

    def id(self, entry: Entry, time: datetime) -> str:
        """Stands for all that the typed file depends on."""
        if (entry.number, time) not in self.ids:
            own = (entry.number, entry.file, entry.stored.sha256, time, entry.received_at)
            format = self.source.spec.format_of(entry.file).model_dump(exclude_unset=True)
            self.ids[entry.number, time] = fingerprint(self.definition, own, format, self.day_orders.get(entry.number))
        return self.ids[entry.number, time]

    def ids_of(self, *revisions: Revision) -> list[str]:
        return [self.id(entry, revision.time) for revision in revisions for entry in revision.entries]

    def is_known(self, revision: Revision) -> bool:
        return all(id in self.known.facts for id in self.ids_of(revision))

    def facts(self, entry: Entry, time: datetime) -> Facts:
        if (id := self.id(entry, time)) not in self.known.facts:
            self.known.facts[id] = self._type(entry, time)
        return self.used.facts.setdefault(id, self.known.facts[id])

    def facts_of(self, *revisions: Revision) -> list[Facts]:
        return [self.facts(entry, revision.time) for revision in revisions for entry in revision.entries]

    def file(self, entry: Entry, time: datetime, kind: str = "rows") -> Path:
        """`kind` is rows, rejects or covered."""
        self.facts(entry, time)
        if not (path := self.folder / f"{self.id(entry, time)}.{kind}.parquet").exists():
            self._type(entry, time)
        return path

    def rows(self, *revisions: Revision, kind: str = "rows") -> str:
        files = [self.file(entry, revision.time, kind) for revision in revisions for entry in revision.entries]
        by_name = any(revision.is_history for revision in revisions)
        if len(files) > _FILES_AT_ONCE:  # each file in a scan costs memory
            batches = [files[start : start + _FILES_AT_ONCE] for start in range(0, len(files), _FILES_AT_ONCE)]
            files = [self.scratch.folder / f"{fingerprint(batch)}.parquet" for batch in batches]
            for batch, path in zip(batches, files, strict=True):
                if not path.exists():
                    self.scratch.save(f"from {parquet(batch, by_name=by_name)}", path)
        return parquet(files, by_name=by_name)

    def rejects(self, revision: Revision) -> str:
        """Only for a revision that has rejected rows."""
        entries = (entry for entry in revision.entries if self.facts(entry, revision.time).rejected)
        return parquet(self.file(entry, revision.time, "rejects") for entry in entries)

    def counted(self, what: object, revisions: Iterable[Revision], query: Callable[[], str]) -> list[int]:
        """The one row of a query over these revisions. It is run once for them."""
        if (id := fingerprint(what, [self.ids_of(revision) for revision in revisions])) not in self.known.counts:
            self.known.counts[id] = [count or 0 for count in self.scratch.row(query())]
        return self.used.counts.setdefault(id, self.known.counts[id])

    def settle_days(self, entry: Entry, time: datetime, day_order: str) -> None:
        """From now on the file is read in this order of day and month."""
        self.ledger.conclude("day_order", entry, day_order)
        self.day_orders[entry.number] = day_order
        del self.ids[entry.number, time]

    def save(self, *, keeping: Iterable[Revision] | None = None) -> None:
        """With `keeping`, what was not asked for is forgotten, and only those revisions keep their rows on disk."""
        self.archive.cache.write(self.known if keeping is None else self.used)
        if keeping is not None:
            kept = {f"{id}.{kind}" for id in self.ids_of(*keeping) for kind in ("rows", "keys", "covered")}
            kept |= {f"{id}.rejects" for id, facts in self.used.facts.items() if facts.rejected}
            for path in self.folder.glob("*.parquet"):
                if path.stem not in kept:
                    path.unlink()

    def with_originals(self, rejected: str) -> str:
        """A table of the query's rejected rows, found by `_entry` and `_row`, with their `_line` and `_text`."""
        scratch, rejected = self.scratch, self.scratch.table(f"select _entry, _row, _reason from ({rejected})")
        table = scratch.table(f"select *, 0::bigint as _line, '' as _text from {rejected} limit 0")
        for (number,) in scratch.rows(f"select distinct _entry from {rejected}"):
            with scratch.tidying():
                entry = self.ledger.entry(number)
                request, path = Request.of(scratch, self.source, entry.file), self._fetch(entry)
                raw = read_file(path, request, is_stripped=entry.stored.is_stripped).with_lines()
                fields = Fields(self.source, with_nested_fields(raw, request), request)
                own = f"from {rejected} where _entry = {number}"
                scratch.db.execute(f"insert into {table} by name {with_originals(own, fields)}")
        return table

    def type_file(self, path: Path, entry: Entry, time: datetime, stem: Path) -> Facts:
        """Read these bytes as the entry's, type them, and write them to <stem>.rows.parquet."""
        source = as_history_source(self.source) if entry.is_history else self.source
        request = Request.of(self.scratch, source, entry.file)
        context = Context(time, entry.received_at, self.day_orders.get(entry.number))
        with self.scratch.tidying():
            try:
                raw = read_file(path, request, is_stripped=entry.stored.is_stripped)
                typed = type_rows(source, raw, request, context)
                return write_typed_file(self.scratch, typed, entry.number, time, stem)
            except Unreadable as error:
                return Facts(unreadable=str(error), has_unclear_days=isinstance(error, UnclearDays))

    def _fetch(self, entry: Entry) -> Path:
        return self.archive.fetch(entry.stored, self.scratch.folder)

    def _type(self, entry: Entry, time: datetime) -> Facts:
        if not entry.stored.rows_left:
            return Facts(unreadable="its content was given up in an erasure")
        facts = self.type_file(self._fetch(entry), entry, time, self.folder / self.id(entry, time))
        self.log(f"{self.source.name}: read {entry.file!r} ({facts.rows:,} rows)")
        return facts
