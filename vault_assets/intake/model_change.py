"""A changed vault.yml must not unload a delivery, or read it differently, until a person has confirmed that."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from vault_assets.archive.ledger import Entry, Ledger, Reading
from vault_assets.intake.deliveries import UNMATCHED, Deliveries, Revision
from vault_assets.intake.guards import Guards
from vault_assets.intake.large_snapshots import read_changes
from vault_assets.intake.parts import Parts
from vault_assets.intake.readers.raw import Request
from vault_assets.intake.scratch import parquet
from vault_assets.model.entities import Source
from vault_assets.model.source_spec import SourceSpec
from vault_assets.model.sources import resolve_source
from vault_assets.model.sql import sql_name

_NOT_FOR_READING: dict[str, Any] = {
    **dict.fromkeys(
        ("description", "hubs", "freshness", "max_shrink", "complete_when", "renamed_from", "history", "on_erase"), True
    ),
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


def record_reading(ledger: Ledger, source: Source, tables: list[str]) -> None:
    reading, last = Reading(at=datetime.now(UTC), settings=settings_of(source), tables=tables), ledger.readings[-1:]
    if ledger.entries and not (last and _is_same(last[0].settings, reading.settings) and last[0].tables == tables):
        ledger.readings.append(reading)


def reason_to_stop(ledger: Ledger, parts: Parts) -> str | None:
    if not (changes := list(islice(_Comparison(ledger, parts).changes(), _CHANGES_SHOWN))):
        return None
    return (
        f"{'; '.join(changes)}. The source's tables stay as they are. Undo the change to vault.yml, or keep it to the "
        "files that need it with `format_by_file` or `optional`; to confirm it, run "
        f"`vault accept source/{parts.source.name}`."
    )


def confirm(ledger: Ledger, parts: Parts, tables: list[str]) -> None:
    """From now on the new settings hold. What they cannot read is held."""
    record_reading(ledger, parts.source, tables)
    while True:
        loaded = Deliveries(parts.source, ledger).loaded.values()
        broken = [each for each in loaded if any(facts.unreadable for facts in parts.facts_of(each))]
        if not broken:
            return
        ledger.judge("held", [entry.number for each in broken for entry in each.entries], "vault.yml has changed")


def _is_same(first: object, second: object) -> bool:
    """The order of columns, and of patterns, counts."""
    return json.dumps(first) == json.dumps(second)


class _Comparison:
    def __init__(self, ledger: Ledger, parts: Parts) -> None:
        self.new, source = parts, parts.source
        self.after, self.old = Deliveries(source, ledger), None
        self.before = self.after
        if has_changed(ledger, source):
            old = resolve_source(source.name, SourceSpec.model_validate(recorded_settings(ledger)), {}, source.place)
            old = replace(old, roles=source.roles, child_keys=source.child_keys)
            self.old = Parts(old, parts.archive, parts.scratch, parts.scratch.folder / "before", lambda _: None)
            self.before = Deliveries(old, ledger)

    def changes(self) -> Iterator[str]:
        previous = None
        for revision in self.before.loaded.values():
            read_changes(self.new, previous, revision)
            changes = [(entry, change) for entry in revision.entries if (change := self._of_file(entry, revision.time))]
            if not changes and (change := self._of_delivery(previous, revision)):
                changes = [(revision.entries[0], change)]
            for entry, change in changes:
                yield f"{self.new.source.name}/{entry.file} was loaded, but {change}"
            previous = None if changes else revision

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
        guards, entry = Guards(self.after, self.new), revision.entries[0]
        hold = guards.content(revision, entry)
        if hold and Guards(self.before, self.old).content(revision, entry):
            hold = None  # a person has accepted that
        if not hold and previous and self.new.source.kind == "snapshot" != self.old.source.kind:
            hold = guards.deletions(previous, revision, entry)
        return f"would now be held: {hold.cause.partition('. If')[0]}" if hold else None

    def _settings(self, parts: Parts, entry: Entry) -> tuple[object, ...]:
        request = Request.of(parts.scratch, parts.source, entry.file)
        is_by_position = not request.format.header or request.feed == "dms"
        return request.format.model_dump(), parts.source.spec.timezone, is_by_position and request.positions

    def _rows_that_differ(self, old: Parts, entry: Entry, time: datetime) -> int:
        if old.facts(entry, time).unreadable:
            return 0
        types = {(column.name, column.type) for column in old.source.columns}
        shared = [sql_name(column.name) for column in self.new.source.columns if (column.name, column.type) in types]
        shared += ["_ldts"] if old.source.time and self.new.source.time else []
        before, after = (
            f"select {', '.join(['0', *shared])} from {parquet([parts.file(entry, time)])}"
            + (" where not _is_rejected" if parts.source.kind == "snapshot" else "")
            for parts in (old, self.new)
        )
        return int(self.new.scratch.row(f"select count(*) from ({before} except all {after})")[0])
