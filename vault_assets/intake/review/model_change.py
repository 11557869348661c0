"""A changed vault.yml must not unload a delivery, or read it differently, until a person has confirmed that."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from vault_assets.archive.deliveries import UNMATCHED, Deliveries, Revision
from vault_assets.archive.ledger import Entry, Ledger, Reading
from vault_assets.intake.readers.raw import Request
from vault_assets.intake.review.content import ContentGuards
from vault_assets.intake.review.evidence import RowEvidence
from vault_assets.intake.review.holds import Remedies
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typing.fields import advice_on_lacking
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.entities import Source
from vault_assets.model.source_spec import SourceSpec
from vault_assets.model.sources import resolve_source
from vault_assets.model.sql import sql_name

_NOT_FOR_READING: dict[str, Any] = {
    **dict.fromkeys(("description", "deps", "config", "hubs", "freshness", "max_shrink", "complete_when"), True),
    **dict.fromkeys(("renamed_from", "history", "on_erase"), True),
    "columns": {"__all__": {"description"}},
    "table": {"every", "still_for"},
}
_CHANGES_SHOWN = 3


def settings_of(source: Source) -> dict[str, Any]:
    return source.declared.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=_NOT_FOR_READING)


def recorded_settings(ledger: Ledger) -> dict[str, Any] | None:
    return next((reading.settings for reading in ledger.readings[::-1] if reading.settings), None)


def has_changed(ledger: Ledger, source: Source) -> bool:
    return bool(settings := recorded_settings(ledger)) and not _is_same(settings, settings_of(source))


def record_reading(ledger: Ledger, typed: TypedFiles, tables: list[str]) -> None:
    source, recorded = typed.source, recorded_settings(ledger)
    if recorded and any(recorded.get(key) != settings_of(source).get(key) for key in ("position", "sequence", "feed")):
        RowEvidence(typed).conclude_restarts(ledger)  # a restart among the loaded rows has not mattered so far
    reading, last = Reading(at=datetime.now(UTC), settings=settings_of(source), tables=tables), ledger.readings[-1:]
    if ledger.entries and not (last and _is_same(last[0].settings, reading.settings) and last[0].tables == tables):
        ledger.readings.append(reading)


def reason_to_stop(ledger: Ledger, typed: TypedFiles) -> str | None:
    if not (changes := list(islice(_Comparison(ledger, typed).changes(), _CHANGES_SHOWN))):
        return None
    return (
        f"{'; '.join(changes)}. The source's tables stay as they are. Undo the change to vault.yml, or keep it to the "
        "files that need it with `format_by_file` or `optional`; to confirm it, run "
        f"`vault accept source/{typed.source.name}`."
    )


def confirm(ledger: Ledger, typed: TypedFiles, tables: list[str]) -> None:
    """From now on the new settings hold. What they cannot read is held."""
    record_reading(ledger, typed, tables)
    while True:
        loaded = Deliveries(typed.source, ledger).loaded.values()
        broken = [each for each in loaded if any(facts.unreadable for facts in typed.facts_of(each))]
        if not broken:
            return
        ledger.judge("held", [entry.number for each in broken for entry in each.entries], cause="vault.yml has changed")


def _is_same(first: object, second: object) -> bool:
    """The order of columns, and of patterns, counts."""
    return json.dumps(first) == json.dumps(second)


class _Comparison:
    def __init__(self, ledger: Ledger, typed: TypedFiles) -> None:
        self.new, source = typed, typed.source
        self.after, self.old = Deliveries(source, ledger), None
        self.before, self.guards = self.after, ContentGuards(typed, Remedies(self.after))
        if has_changed(ledger, source):
            old = resolve_source(source.name, SourceSpec.model_validate(recorded_settings(ledger)), {}, source.place)
            old = replace(old, roles=source.roles, child_keys=source.child_keys)
            self.old = TypedFiles(old, typed.archive, ledger, typed.scratch, is_cached=False)
            self.before = Deliveries(old, ledger)

    def changes(self) -> Iterator[str]:
        previous = None
        for revision in self.before.loaded.values():
            changes = [(entry, change) for entry in revision.entries if (change := self._of_file(entry, revision.time))]
            if not changes and (change := self._of_delivery(previous, revision)):
                changes = [(revision.entries[0], change)]
            for entry, change in changes:
                yield f"{self.new.source.name}/{entry.file} was loaded, but {change}"
            previous = None if changes else revision
        yield from self._of_new_columns()

    def _of_new_columns(self) -> Iterator[str]:
        """A JSON file may leave a column out. But one that is newly declared, and in none of them, may be misspelt."""
        revisions = [each for each in self.before.loaded.values() if not each.is_history]
        if not (self.old and revisions):
            return
        guards, known = self.guards, {each.headers for each in self.old.source.read_columns}
        lacking = [guards.lacking_columns(facts) for facts in self.new.facts_of(*revisions) if facts.rows_with_values]
        in_none = [each for each in lacking[0] if all(each in others for others in lacking)] if lacking else []
        if columns := [each for each in in_none if each.headers not in known]:
            yield f"every loaded file of {self.new.source.name} {advice_on_lacking(columns)}"

    def _of_file(self, entry: Entry, time: datetime) -> str | None:
        if not (new_time := self.after.times.get(entry.number)):
            return f"would be unloaded: {self.after.unclear.get(entry.number, UNMATCHED)}"
        if new_time != time:
            return f"its time would move from {time:%F %T} to {new_time:%F %T} UTC"
        if self.after.statuses[entry.number] != "loaded":
            return "another file would take its place"
        if cause := self.new.facts(entry, time).unreadable:
            return f"would be unloaded: {cause}"
        if self.old and self._settings(self.old, entry) != self._settings(self.new, entry):
            count = self._rows_that_differ(self.old, entry, time)
            return f"{count:,} of its rows would be read differently" if count else None
        return None

    def _of_delivery(self, previous: Revision | None, revision: Revision) -> str | None:
        """A new type, key or kind can make a delivery one that would have been held."""
        if not self.old:
            return None
        guards, entry = self.guards, revision.entries[0]
        hold = guards.unsound(revision, entry)
        if hold and ContentGuards(self.old, guards.remedies).unsound(revision, entry):
            hold = None  # a person has accepted that
        if not hold and previous and self.new.source.is_whole and not self.old.source.is_whole:
            hold = guards.deletions([previous], revision, entry, None)
        return f"would now be held: {hold.cause.partition('. If')[0]}" if hold else None

    def _settings(self, typed: TypedFiles, entry: Entry) -> tuple[object, ...]:
        request = Request.of(typed.scratch, typed.source, entry.file)
        is_by_position = not request.format.header or request.feed == "dms"
        scales = {column.name: column.scale for column in typed.source.read_columns if column.scale is not None}
        return request.format.model_dump(), typed.source.spec.timezone, is_by_position and request.positions, scales

    def _rows_that_differ(self, old: TypedFiles, entry: Entry, time: datetime) -> int:
        if old.facts(entry, time).unreadable:
            return 0
        types = {(column.name, column.type) for column in old.source.columns}
        shared = [sql_name(column.name) for column in self.new.source.columns if (column.name, column.type) in types]
        shared += ["_ldts"] if old.source.time and self.new.source.time else []
        before, after = (
            f"select {', '.join(['0', *shared])} from {parquet([typed.file(entry, time)])}"
            + (" where not _is_rejected" if typed.source.kind == "snapshot" else "")
            for typed in (old, self.new)
        )
        return int(self.new.scratch.row(f"select count(*) from ({before} except all {after})")[0])
