"""Write a source's loaded deliveries for dbt. A file's name stands for all that it was made of, so it is made once."""

import shutil
from collections.abc import Callable, Iterator, Sequence, Set
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vault_assets.archive.deliveries import Deliveries, Revision
from vault_assets.archive.storage import link_or_copy
from vault_assets.intake.export.increments import Increments
from vault_assets.intake.export.layout import LISTING_COLUMNS, audit_files, private_rejects_file, rows_folder
from vault_assets.intake.export.repeated_events import Events
from vault_assets.intake.history import history_changes
from vault_assets.intake.review.drift import find_drift
from vault_assets.intake.scratch import parquet
from vault_assets.intake.summary import FileState
from vault_assets.intake.typing.columns import typed_columns
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.snapshots import Snapshots
from vault_assets.intake.typing.typed_file import DIFFERING_ROWS, FIRST_REJECT
from vault_assets.model.entities import sql_type
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name, sql_time
from vault_assets.model.tables import REJECT_COLUMNS


class _Exported(NamedTuple):
    path: Path
    last_ldts: datetime | None
    """None of its rows has a later time."""
    write: Callable[[], object]


def export(deliveries: Deliveries, typed: TypedFiles, copied: Set[str]) -> list[FileState]:
    """Returns the rows of the table `deliveries`. The files named in `copied` are made only if others need them."""
    return _Export(deliveries, typed).run(copied)


class _Export:
    def __init__(self, deliveries: Deliveries, typed: TypedFiles) -> None:
        self.deliveries, self.typed, self.project = deliveries, typed, typed.archive.project
        self.source, self.scratch, self.snapshots = typed.source, typed.scratch, Snapshots(typed)
        self.folder = rows_folder(self.project, self.source.name, typed.definition)
        self.findings = typed.archive.cache.folder / "rejects"
        """Holds the rejected rows that show only when files are compared."""
        self.loaded = list(deliveries.loaded.values())

    def run(self, copied: Set[str]) -> list[FileState]:
        files = dict(self._files())
        for file in (each for each in files.values() if each.path.stem not in copied):
            self._made(file)
        rejects = [path for revision in self.loaded for path in self._rejects(revision)]
        delivered = {files[each.time].path.stem: each for each in self.loaded if not each.is_history}
        if self.source.kind == "events" and delivered:
            events = Events(self.typed, delivered, lambda revision: self._made(files[revision.time]))
            rejects.append(events.find_repeated(self.findings))
        states = list(self._states(files, rejects))
        self._write_audit_files(states, rejects)
        for folder in set(self.folder.parent.glob("*")) - {self.folder}:
            shutil.rmtree(folder)
        needed = {*(each.path for each in files.values()), *rejects}
        for path in {*self.folder.glob("*"), *self.findings.glob("*")} - needed:
            path.unlink()
        return states

    def _made(self, file: _Exported) -> Path:
        if not file.path.exists():
            with self.scratch.tidying():
                file.write()
        return file.path

    def _files(self) -> Iterator[tuple[datetime, _Exported]]:
        increments = None if self.source.kind == "snapshot" else Increments(self.typed, self.loaded)
        for index, revision in enumerate(self.loaded):
            if revision.is_history:
                yield revision.time, self._history(revision)
            elif increments:
                yield revision.time, self._increment(revision, increments)
            else:
                start = max(index - 1, 0) if self.source.is_whole else 0
                yield revision.time, self._difference(revision, self.loaded[start:index])

    def _path(self, revision: Revision, others: Sequence[Revision], *settings: object) -> Path:
        return self.folder / f"{fingerprint(self.typed.ids_of(revision), self.typed.ids_of(*others), settings)}.parquet"

    def _increment(self, revision: Revision, increments: Increments) -> _Exported:
        others = increments.bearing_on(revision)
        path = self._path(revision, others, increments.settings([revision, *others]))

        def write() -> None:
            if increments.is_ready(revision, others):
                link_or_copy(self.typed.file(revision.entries[0], revision.time), path)
            else:
                self.scratch.save(increments.query(revision, others), path)

        times = (facts.last_ldts for facts in self.typed.facts_of(revision, *others))
        return _Exported(path, max(filter(None, times), default=None), write)

    def _difference(self, revision: Revision, before: Sequence[Revision]) -> _Exported:
        earlier = self.snapshots.bearing_on(revision, before)
        path = self._path(revision, earlier)
        return _Exported(path, revision.time, lambda: link_or_copy(self.snapshots.difference(earlier, revision), path))

    def _history(self, revision: Revision) -> _Exported:
        """The changes before the first delivery."""
        end = next((each.time for each in self.loaded if not each.is_history), None)
        path = self._path(revision, [], end)

        def write() -> None:
            rows = f"select *, {sql_time(revision.time)} as _delivered_at, 0 as _part"
            rows += f" from ({history_changes(self.source, self.typed.rows(revision), end)})"
            if self.source.kind == "snapshot":
                rows += f" qualify row_number() over (partition by {self.typed.key}, _ldts order by _row desc) = 1"
            present, columns = self.scratch.db.sql(rows).columns, []
            for name, type in typed_columns(self.source).items():
                lacking = "false" if name.startswith(("_keeps", "_is")) else "null"
                columns.append(f"cast({sql_name(name) if name in present else lacking} as {type}) as {sql_name(name)}")
            self.scratch.save(f"select {', '.join(columns)}, _entry from ({rows})", path)

        return _Exported(path, end or datetime(9000, 1, 1), write)

    def _rejects(self, revision: Revision) -> Iterator[Path]:
        typed = self.typed
        for entry in revision.entries:
            if typed.facts(entry, revision.time).rejected:
                yield typed.file(entry, revision.time, "rejects")
        if self.source.kind == "snapshot" and self.snapshots.count_shared_keys(revision):
            if not (path := self.findings / f"{fingerprint(typed.ids_of(revision))}.parquet").exists():
                differing = f"{self.snapshots.compared(revision)} where _differs and not _is_rejected"
                rejected = typed.with_originals(f"select *, '{DIFFERING_ROWS}' as _reason from {differing}")
                self.scratch.save(f"from {rejected}", path)
            yield path

    def _states(self, files: dict[datetime, _Exported], rejects: list[Path]) -> Iterator[FileState]:
        deliveries, accepted, rejected = self.deliveries, self.deliveries.ledger.accepted(), {}
        reasons = {each.entry: each.reason for each in deliveries.ledger.decisions}
        if rejects:
            found = self.scratch.rows(f"select _entry, count(*), {FIRST_REJECT} from {_rejected(rejects)} group by all")
            rejected = {number: (count, first) for number, count, first in found}
        drift = find_drift(self.typed, self.loaded, accepted)
        for entry in deliveries.ledger.entries:
            number, time = entry.number, deliveries.times.get(entry.number)
            status = deliveries.statuses[number]
            own = entry.model_dump(include={"file", "received_at", "sha256", "is_history"})
            state = FileState(**own, entry=number, delivered_at=time, status=status, cause=deliveries.cause(entry))
            state.reason, state.drift = reasons.get(number), drift.get(number)
            if time and status in ("loaded", "held") and not (facts := self.typed.facts(entry, time)).unreadable:
                state.row_count, state.rejected_count, state.passed_over = facts.rows, facts.rejected, facts.passed_over
                if status == "loaded":
                    state.delivery, state.last_ldts = files[time].path.stem, files[time].last_ldts
                    state.rejected_count, first_reject = rejected.get(number, (0, None))
                    state.first_reject = None if number in accepted else first_reject
            yield state

    def _write_audit_files(self, states: list[FileState], rejects: list[Path]) -> None:
        ledger, scratch = self.deliveries.ledger, self.scratch
        changes = [verdict.at for verdict in ledger.verdicts if verdict.status == "loaded"]
        changes += [decision.at for decision in ledger.decisions if decision.action in ("withdraw", "restore")]
        shared = {
            "source": self.source.name,
            "definition": self.typed.definition,
            "changed_at": max(changes, default=None),
        }
        rows = (vars(state) | shared for state in states)
        listing = scratch.load(LISTING_COLUMNS, ([row[column] for column in LISTING_COLUMNS] for row in rows))
        no_rows = ", ".join(f"cast(null as {sql_type(column.type)}) as {column.name}" for column in REJECT_COLUMNS)
        query = f"select {no_rows} where false"
        if rejects:
            query = f"""
                select source, file, entry, _line as line, _reason as reason, _text as text
                from {_rejected(rejects)} join {listing} on entry = _entry order by entry, _line"""
        rejects_file, listing_file = audit_files(self.project, self.source.name)
        private_file = private_rejects_file(self.project, self.source.name)
        if self.source.is_private:
            scratch.save(query, private_file)
            query = f"select * replace (null::varchar as text) from ({query})"
        else:
            private_file.unlink(missing_ok=True)
        scratch.save(query, rejects_file)
        scratch.save(f"from {listing}", listing_file)


def _rejected(files: list[Path]) -> str:
    return f"(select _entry, _row, _reason, _line, _text from {parquet(files, by_name=True)})"
