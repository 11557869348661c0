"""Publish a source's loaded deliveries as the Parquet files that dbt reads.

typed/rows/<source>/<definition>/<id>.parquet    the rows of each loaded delivery; of a snapshot, those that differ
typed/rejects/<source>.parquet                   the rejected rows
typed/deliveries/<source>.parquet                each ledger entry; written last, and says what to load
"""

import shutil
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from vault_assets.archive.storage import link_or_copy
from vault_assets.intake.cache import FileState
from vault_assets.intake.deliveries import Deliveries, Revision
from vault_assets.intake.guards import count_shared_keys
from vault_assets.intake.history import HISTORY_TIME, history_changes, history_state
from vault_assets.intake.large_snapshots import known_difference
from vault_assets.intake.parts import Parts
from vault_assets.intake.repeated_events import find_repeated_events
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typed_file import DIFFERING_ROWS, FIRST_REJECT, difference, row_order, typed_columns
from vault_assets.model.entities import sql_type
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_name
from vault_assets.model.tables import DELIVERY_COLUMNS, REJECT_COLUMNS

LISTING_COLUMNS = {column.name: sql_type(column.type) for column in DELIVERY_COLUMNS} | {
    "definition": "varchar",
    "delivery": "varchar",
    "is_history": "boolean",
    "last_ldts": "timestamp(6)",
    "changed_at": "timestamp(6)",
}


def audit_files(project: Project, source: str) -> tuple[Path, Path]:
    return project.typed / "rejects" / f"{source}.parquet", project.typed / "deliveries" / f"{source}.parquet"


def rows_folder(project: Project, source: str, definition: str) -> Path:
    return project.typed / "rows" / source / definition


class Publisher:
    def __init__(self, project: Project, deliveries: Deliveries, parts: Parts) -> None:
        self.project, self.deliveries, self.parts = project, deliveries, parts
        self.source, self.scratch, self.key = parts.source, parts.scratch, parts.key
        self.folder = rows_folder(project, self.source.name, parts.definition)
        self.findings = project.cache_of(self.source.name) / "rejects"
        """Rejected rows that show only when files are compared."""
        self.loaded = list(deliveries.loaded.values())
        self.history_end: datetime | None = None
        self.entries = {entry.number: entry for each in self.loaded for entry in each.entries}

    def run(self) -> list[FileState]:
        files = {each.time: self._rows_file(before, each) for before, each in pairwise([None, *self.loaded]) if each}
        rejects = [path for revision in self.loaded for path in self._rejects(revision)]
        if self.source.kind == "events" and (
            delivered := [path for time, path in files.items() if time > HISTORY_TIME]
        ):
            rejects.append(find_repeated_events(self.parts, delivered, self.entries, self.findings))
        states = list(self._states(files, rejects))
        self._write_audit_files(states, rejects)
        for folder in set(self.folder.parent.glob("*")) - {self.folder}:
            shutil.rmtree(folder)
        for path in {*self.folder.glob("*"), *self.findings.glob("*.parquet")} - {*files.values(), *rejects}:
            path.unlink()
        return states

    def _rows_file(self, before: Revision | None, revision: Revision) -> Path:
        if revision.is_history:
            return self._history_file(revision)
        if self.source.kind == "snapshot":
            return self._difference_file(before, revision)
        parts, facts = self.parts, self.parts.facts_of(revision)
        truncated = self._truncated_by(revision) if any(each.truncations for each in facts) else []
        path = self.folder / f"{fingerprint([parts.ids_of(each) for each in (revision, *truncated)])}.parquet"
        if path.exists():
            return path
        if len(revision.entries) == 1 and not truncated:
            link_or_copy(parts.file(revision.entries[0], revision.time), path)
        else:
            self.scratch.save(self._increment(revision, truncated), path)
        return path

    def _difference_file(self, before: Revision | None, revision: Revision) -> Path:
        """What a snapshot says anew, as an increment. A rejected row says nothing about its key."""
        parts = self.parts
        if (
            path := self.folder / f"{fingerprint(before and parts.ids_of(before), parts.ids_of(revision))}.parquet"
        ).exists():
            return path
        if not before and len(revision.entries) == 1 and not parts.facts_of(revision)[0].rejected:
            link_or_copy(parts.file(revision.entries[0], revision.time), path)
        elif before and (compared := known_difference(parts, before, revision)):
            link_or_copy(compared[1], path)
        elif not before:
            self.scratch.save(f"from ({self._snapshot(revision)}) where not _is_rejected", path)
        else:
            earlier = (
                history_state(self.source, parts.rows(before), revision.time)
                if before.is_history
                else self._snapshot(before)
            )
            self.scratch.save(difference(self.source, earlier, self._snapshot(revision), revision.time), path)
        return path

    def _history_file(self, revision: Revision) -> Path:
        """The changes before the first delivery."""
        first = self.history_end = next((each.time for each in self.loaded if not each.is_history), None)
        if (path := self.folder / f"{fingerprint(self.parts.ids_of(revision), first)}.parquet").exists():
            return path
        rows = f"select *, timestamp '{revision.time:%F %T}' as _delivered_at, 0 as _part"
        rows += f" from ({history_changes(self.source, self.parts.rows(revision), first)})"
        if self.source.kind == "snapshot":
            rows += f" qualify row_number() over (partition by {self.key}, _ldts order by _row desc) = 1"
        present = self.scratch.db.sql(rows).columns
        columns = []
        for name, type in typed_columns(self.source).items():
            lacking = "false" if name.startswith(("_keeps", "_is")) else "null"
            columns.append(f"cast({sql_name(name) if name in present else lacking} as {type}) as {sql_name(name)}")
        self.scratch.save(f"select {', '.join(columns)}, _entry from ({rows})", path)
        return path

    def _truncated_by(self, revision: Revision) -> list[Revision]:
        """The deliveries that may have rows from before this one's truncation."""
        last = max(filter(None, (facts.last_ldts for facts in self.parts.facts_of(revision))))
        return [
            other
            for other in self.loaded
            if any(facts.first_ldts and facts.first_ldts <= last for facts in self.parts.facts_of(other))
        ]

    def _increment(self, revision: Revision, truncated: list[Revision]) -> str:
        """A truncation becomes the deletion of each key that may be alive then."""
        self.scratch.load("places", {"_entry": "bigint", "_place": "integer"}, _places(revision))
        rows = f"select delivered.* replace (_place as _part) from {self.parts.rows(revision)} as delivered"
        rows += " join places using (_entry)"
        if not truncated:
            return rows
        key = ", ".join(
            map(sql_name, dict.fromkeys([*(each.name for each in self.source.key), self.source.key_column]))
        )
        marks = ", ".join(map(sql_name, [*row_order(self.source), "_entry", "_is_truncation"]))
        return f"""
            from ({rows}) where not _is_truncation
            union all by name
            select {key}, {marks}, true as _is_deleted
            from (select {marks} from ({rows}) where _is_truncation)
            join (
                select {key}, min(_ldts) as _since
                from {self.parts.rows(*truncated)} where not _is_truncation group by all
            ) on _since <= _ldts"""

    def _snapshot(self, revision: Revision) -> str:
        """The review loads no parts that share keys, but format 1 did, and a new `key` can make them do so."""
        if not count_shared_keys(self.parts, revision):
            return f"from {self.parts.rows(revision)}"
        return f"""
            select * exclude (_differs) replace (_differs or _is_rejected as _is_rejected)
            from {self._compared(revision)}
            qualify row_number() over (partition by {self.key} order by _entry) = 1"""

    def _compared(self, revision: Revision) -> str:
        values = ", ".join(["0", "_is_rejected", *(sql_name(column.name) for column in self.source.compared)])
        differs = f"count(distinct ({values})) over (partition by {self.key}) > 1"
        return f"(select *, {differs} as _differs from {self.parts.rows(revision)})"

    def _rejects(self, revision: Revision) -> Iterator[Path]:
        parts = self.parts
        for entry in revision.entries:
            if parts.facts(entry, revision.time).rejected:
                yield parts.file(entry, revision.time, "rejects")
        if self.source.kind == "snapshot" and count_shared_keys(parts, revision):
            if not (path := self.findings / f"{fingerprint(parts.ids_of(revision))}.parquet").exists():
                differing = f"{self._compared(revision)} where _differs and not _is_rejected"
                parts.find_rejected(
                    f"select _entry, _row, '{DIFFERING_ROWS}' as _reason from {differing}", self.entries
                )
                self.scratch.save("from rejected", path)
            yield path

    def _states(self, files: dict[datetime, Path], rejects: list[Path]) -> Iterator[FileState]:
        deliveries, accepted, rejected = self.deliveries, self.deliveries.ledger.accepted(), {}
        if rejects:
            found = self.scratch.rows(f"select _entry, count(*), {FIRST_REJECT} from {_rejected(rejects)} group by all")
            rejected = {number: (count, first) for number, count, first in found}
        for entry in deliveries.ledger.entries:
            number, time = entry.number, deliveries.times.get(entry.number)
            status = deliveries.statuses[number]
            own = entry.model_dump(include={"file", "received_at", "sha256", "is_history"})
            state = FileState(**own, entry=number, delivered_at=time, status=status, cause=deliveries.cause(entry))
            if time and status in ("loaded", "held") and not (facts := self.parts.facts(entry, time)).unreadable:
                state.row_count, state.rejected_count, state.passed_over = facts.rows, facts.rejected, facts.passed_over
                if status == "loaded":
                    state.delivery, state.last_ldts = files[time].stem, facts.last_ldts
                    if entry.is_history:
                        state.last_ldts = self.history_end or datetime(9000, 1, 1)
                    elif self.source.kind == "snapshot":
                        state.last_ldts = time
                    state.rejected_count, first_reject = rejected.get(number, (0, None))
                    state.first_reject = None if number in accepted else first_reject
            yield state

    def _write_audit_files(self, states: list[FileState], rejects: list[Path]) -> None:
        ledger, scratch = self.deliveries.ledger, self.scratch
        changes = [verdict.at for verdict in ledger.verdicts if verdict.status == "loaded"]
        changes += [decision.at for decision in ledger.decisions if decision.action in ("withdraw", "restore")]
        shared = {
            "source": self.source.name,
            "definition": self.parts.definition,
            "changed_at": max(changes, default=None),
        }
        rows = (state.model_dump() | shared for state in states)
        scratch.load("listing", LISTING_COLUMNS, ([row[column] for column in LISTING_COLUMNS] for row in rows))
        no_rows = ", ".join(f"cast(null as {sql_type(column.type)}) as {column.name}" for column in REJECT_COLUMNS)
        query = f"select {no_rows} where false"
        if rejects:
            query = f"""
                select source, file, entry, line, _reason as reason, text
                from {_rejected(rejects)} join listing on entry = _entry order by entry, line"""
        rejects_file, listing_file = audit_files(self.project, self.source.name)
        scratch.save(query, rejects_file)
        scratch.save("from listing", listing_file)


def _rejected(files: list[Path]) -> str:
    return f"(select _entry, _row, _reason, line, text from {parquet(files, by_name=True)})"


def _places(revision: Revision) -> Iterator[tuple[int, int]]:
    return ((entry.number, place) for place, entry in enumerate(revision.entries))
