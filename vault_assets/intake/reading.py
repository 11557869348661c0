"""Read a delivery's archived files into one typed Parquet file, and its refused rows into another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from vault_assets.archive.ledger import Entry
from vault_assets.archive.store import Archive
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.raw import RawFile, Request, Unreadable, open_text
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.typing.rows import BLANK_KEY, UNREADABLE_KEY, TypedRows
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.model.sources import fold_header
from vault_assets.model.spec import FormatSpec
from vault_assets.model.sql import sql_literal, sql_name

_RULES_VERSION = 1
"""Raise this when the same file would be read differently: every vault then reads its archive again."""


def read_definition(source: Source) -> str:
    """Changes whenever the source's files would give other typed rows."""
    columns = [(column.name, column.type, column.header, column.optional, column.sql) for column in source.columns]
    settings = source.spec.model_dump(include={"kind", "key", "time", "deleted_when", "format", "timezone"})
    settings["by_file"] = [
        (files, own.model_dump(exclude_unset=True)) for files, own in source.spec.format_by_file.items()
    ]
    return fingerprint(_RULES_VERSION, columns, settings, sorted(column.name for column in source.identifying))


@dataclass(frozen=True)
class Revision:
    """A delivery as it stood after one batch: one entry for each of its files, in the order of their paths."""

    time: datetime
    entries: tuple[Entry, ...]

    @cached_property
    def id(self) -> str:
        return fingerprint(
            [(each.number, each.file, each.sha256, each.time, each.received_at) for each in self.entries]
        )


class Facts(BaseModel):
    """What reading a revision showed."""

    unreadable: dict[int, str] = {}
    """The cause, by entry."""
    rows: dict[int, int] = {}
    rejected: dict[int, int] = {}
    keys: int = 0
    """The rows in the typed file. For a snapshot that is its keys, the refused ones included."""
    first_reject: str | None = None
    unreadable_key: str | None = None
    last_ldts: datetime | None = None
    dropped_keys: dict[str, tuple[int, int]] = {}
    """Of a correction: how many keys it drops, out of how many, by the revision that it replaces."""


class Reader:
    def __init__(self, project: Project, source: Source, scratch: ScratchDb) -> None:
        self.source, self.scratch = source, scratch
        self.archive = Archive(project, source.name)
        self.definition = read_definition(source)
        self.folder = project.typed / "rows" / source.name / self.definition
        self.rejects_folder = project.cache / "sources" / source.name / "rejects"
        self.key = sql_name(source.key_column)

    def rows_file(self, revision: Revision) -> Path:
        return self.folder / f"{revision.id}.parquet"

    def rejects_file(self, revision: Revision) -> Path:
        return self.rejects_folder / f"{self.definition}-{revision.id}.parquet"

    def open(self, entry: Entry) -> RawFile:
        types = {fold_header(column.header): column.type for column in self.source.columns if not column.sql}
        request = Request(self.scratch, entry.file, self.source.spec.format_of(entry.file), types)
        return read_file(self.archive.fetch(entry, self.scratch.folder), request)

    def is_ascii(self, entry: Entry) -> bool:
        request = Request(self.scratch, entry.file, FormatSpec(encoding="latin-1"), {})
        with open_text(self.archive.fetch(entry, self.scratch.folder), request) as file:
            return all(chunk.isascii() for chunk in iter(lambda: file.read(1 << 20), ""))

    def read(self, revision: Revision) -> Facts:
        db, facts = self.scratch.db, Facts()
        db.execute(f"set timezone = {sql_literal(self.source.spec.timezone)}")
        parts = []
        for index, entry in enumerate(revision.entries):
            try:
                TypedRows(self.scratch, self.source, entry, self.open(entry)).create(f"part_{index}")
            except Unreadable as error:
                facts.unreadable[entry.number] = str(error)
            parts.append(f"select *, {entry.number} as _entry, {index} as _part, rowid as _row from part_{index}")
        if not facts.unreadable:
            db.execute(f"create or replace view delivered as {' union all '.join(parts)}")
            self._write(revision, facts)
        db.execute("; ".join(f"drop table if exists part_{index}" for index in range(len(parts))))
        return facts

    def _write(self, revision: Revision, facts: Facts) -> None:
        scratch, is_snapshot = self.scratch, self.source.kind == "snapshot"
        rows = self._one_row_per_key() if is_snapshot else "(select *, true as _stands from delivered)"
        if is_snapshot:  # a refused row stays, marked, so that its key is not taken as deleted
            has_key = f"_reason <> '{BLANK_KEY}' and not starts_with(_reason, '{UNREADABLE_KEY}')"
            kept = f"_stands and case when _reason is null then not _is_deleted else {has_key} end"
            extra = "_reason is not null as _is_rejected"
        else:
            kept = "_reason is null"
            extra = "_ldts, _is_deleted, _entry, _part, _row"
        columns = dict.fromkeys(map(sql_name, [*self.source.by_name, self.source.key_column]))
        delivery = f"cast({sql_literal(revision.time)} as timestamp) as _delivered_at"
        scratch.save(
            f"select {', '.join(columns)}, {delivery}, {extra} from {rows} where {kept}", self.rows_file(revision)
        )

        facts.rows = dict.fromkeys((entry.number for entry in revision.entries), 0)
        counts = f"count(*), count(_reason), count(*) filter ({kept}), max(_ldts) filter ({kept})"
        for entry, total, rejected, keys, last in scratch.rows(f"select _entry, {counts} from {rows} group by all"):
            facts.rows[entry] = total
            facts.rejected |= {entry: rejected} if rejected else {}
            facts.keys += keys
            facts.last_ldts = max(filter(None, (facts.last_ldts, last)), default=None)
        if facts.rejected:
            self.add_originals(f"select _entry, _row, _reason from {rows} where _reason is not null", revision.entries)
            scratch.save("from refused", self.rejects_file(revision))
            first = "arg_min(concat('line ', line, ': ', _reason), [_entry, _row])"
            facts.first_reject, facts.unreadable_key = scratch.row(
                f"select {first}, {first} filter (starts_with(_reason, '{UNREADABLE_KEY}')) from refused"
            )

    def _one_row_per_key(self) -> str:
        """The snapshot's rows. Of equal rows with one key the first stands; rows that differ are all refused."""
        values = ", ".join(["_reason", "_is_deleted", *(sql_name(column.name) for column in self.source.compared)])
        self.scratch.db.execute(
            f"create or replace table repeated as select {self.key} as _repeated from delivered "
            "group by all having count(*) > 1"
        )
        if not self.scratch.rows("from repeated limit 1"):
            return "(select *, true as _stands from delivered)"
        self.scratch.db.execute(f"""
            create or replace table repeated as
            select _repeated, count(distinct ({values}, 0)) > 1 as _differs, min([_part, _row]) as _first
            from delivered join repeated on {self.key} = _repeated group by all""")
        return f"""(
            select * replace (
                coalesce(_reason, case when _differs then 'the snapshot has different rows for this key' end) as _reason
            ), coalesce(_first = [_part, _row], true) as _stands
            from delivered left join repeated on {self.key} = _repeated)"""

    def add_originals(self, query: str, entries: Sequence[Entry]) -> None:
        """Make the table `refused`: the query's rows, found by `_entry` and `_row`, with their line and text."""
        scratch = self.scratch
        scratch.db.execute(f"create or replace table wanted as {query}")
        wanted = dict(scratch.rows("select _entry, list(_row) from wanted group by all"))

        def originals() -> Iterator[tuple[int, int, int, str]]:
            for entry in entries:
                if rows := set(wanted.get(entry.number, ())):
                    for row, (line, original) in enumerate(self.open(entry).originals()):
                        if row in rows:
                            yield entry.number, row, line, original

        scratch.load(
            "originals", {"_entry": "bigint", "_row": "bigint", "line": "bigint", "text": "varchar"}, originals()
        )
        scratch.db.execute("create or replace table refused as from wanted left join originals using (_entry, _row)")

    def count_dropped_keys(self, old: Revision, new: Revision) -> tuple[int, int]:
        """How many keys of the files that `new` replaces are not in it, and how many keys those files had."""
        replaced = ", ".join(str(entry.number) for entry in old.entries if entry not in new.entries)
        kept = f"select {self.key} from {parquet([self.rows_file(new)])}"
        dropped, total = self.scratch.row(f"""
            select count(*) filter ({self.key} not in ({kept})), count(*)
            from (select distinct {self.key} from {parquet([self.rows_file(old)])} where _entry in ({replaced}))""")
        return dropped, total
