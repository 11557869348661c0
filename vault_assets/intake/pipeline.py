"""One source's way from its landing folder or table to what dbt reads. Callers that write hold the vault's lock."""

import json
from collections.abc import Callable, Collection, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise

from vault_assets.archive.deliveries import UNMATCHED, Deliveries
from vault_assets.archive.ledger import FORMAT, Ledger
from vault_assets.archive.migration import migrate
from vault_assets.archive.store import Archive
from vault_assets.intake.export.export import export
from vault_assets.intake.export.layout import audit_files, private_rejects_file, rows_folder
from vault_assets.intake.history import history_file
from vault_assets.intake.review import model_change
from vault_assets.intake.review.evidence import RowEvidence
from vault_assets.intake.review.review import Review, review
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.intake.sources.base import Collecting, Finding, Origin
from vault_assets.intake.sources.folder import Landing
from vault_assets.intake.sources.relation import DbtRelation, Relations, collect_history
from vault_assets.intake.summary import Details, FileState, Summary
from vault_assets.intake.typing.files import TypedFiles, read_definition
from vault_assets.intake.typing.large_snapshots import type_changed_lines
from vault_assets.intake.typing.small_files import type_together
from vault_assets.model.entities import Source, Vault
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

Log = Callable[[str], None]


@dataclass
class PendingWork:
    """What a source has for the next run."""

    summary: Summary
    ledger: Ledger
    found: Finding
    token: str | None = None
    """Stands for the work that is due, if any is."""
    is_reviewed: bool = True


@dataclass
class Outcome:
    """What taking a source in came to."""

    summary: Summary
    files: list[FileState]
    new_files: list[FileState] = field(default_factory=list)
    found: Finding = field(default_factory=Finding)
    """What was left where it is."""
    warnings: list[str] = field(default_factory=list)


class Intake:
    def __init__(self, project: Project, vault: Vault, source: Source, relations: Relations | None = None) -> None:
        """`relations` is needed to collect from a source that reads dbt's relations."""
        self.project, self.vault, self.source, self.relations = project, vault, source, relations
        self.archive = Archive(project, source.name, source.spec.renamed_from)
        self.cache, self.tables = self.archive.cache, vault.tables_fed_by(source)

    def take_in(self, work: Collecting, log: Log, *, collects: bool = True, copied: Set[str] = frozenset()) -> Outcome:
        """The whole way. Without `collects`, only what dbt reads is brought in line with the ledger and the model.

        `copied` names the exported files that the warehouse has copies of, and that need not be made again.
        """
        ledger = work.ledger
        found = self.collect(work) if collects else None  # 1. What is new goes into the archive.
        if not self._is_exported(ledger, copied):
            typed = self.read_and_type(ledger, work.scratch, log)  # 2 and 3. Each new file becomes typed rows.
            verdicts = self.review(ledger, typed)  # 4. Each new delivery is loaded or held.
            deliveries = Deliveries(self.source, ledger)
            files = None if isinstance(verdicts, str) else export(deliveries, typed, copied)  # 5. dbt gets it.
            self._remember(deliveries, typed, verdicts, files)
        return self._outcome(ledger, found, log)

    def open(self, scratch: ScratchDb, log: Log, in_warehouse: Collection[int] = ()) -> Ledger:
        """The ledger, under the source's present name and in the present format."""
        self.archive.carry_over()
        ledger = self.archive.ledger()
        if ledger.format < FORMAT:
            typed = self.read_and_type(ledger, scratch, log)
            migrate(self.archive, ledger, self.source, RowEvidence(typed), in_warehouse)
            typed.save()
        return ledger.as_known_at(self.project.known_at) if self.project.known_at else ledger

    def collect(self, work: Collecting) -> Finding:
        if not self.archive.writer.is_this_vault:
            return Finding()
        with work.scratch.tidying():
            if self.relations and self.lacks_history(work.ledger):
                collect_history(self.source, self.relations, work)
            return self.origin().collect(work)

    def read_and_type(self, ledger: Ledger, scratch: ScratchDb, log: Log) -> TypedFiles:
        """Each delivery that the cache does not know yet, in the order of time."""
        typed = TypedFiles(self.source, self.archive, ledger, scratch, log)
        revisions = list(Deliveries(self.source, ledger).latest.values())
        type_together(typed, revisions)
        for before, revision in pairwise([None, *revisions]):
            if revision and not typed.is_known(revision):
                if before:
                    type_changed_lines(typed, before, revision)
                typed.facts_of(revision)
        return typed

    def review(self, ledger: Ledger, typed: TypedFiles) -> Review | str:
        """Enter the verdicts in the ledger; or say why the source must stop."""
        before = ledger.version()
        if self.project.known_at or self._is_confirmed_here:
            model_change.confirm(ledger, typed, self.tables)
        if self.project.known_at:  # the verdicts of that time stand
            return Review(ledger, typed, self.project.known_at)
        if cause := model_change.reason_to_stop(ledger, typed):
            return cause
        model_change.record_reading(ledger, typed, self.tables)
        verdicts = review(ledger, typed, datetime.now(UTC))
        if ledger.version() != before and self.archive.writer.is_this_vault:
            self.archive.commit(ledger)
        return verdicts

    def origin(self) -> Origin:
        spec = self.source.spec
        if spec.table:
            from vault_assets.intake.sources.database import DatabaseTable  # SQLAlchemy is slow to import

            return DatabaseTable(self.cache, self.source, spec.table)
        return Landing(self.project, self.source) if spec.is_folder else DbtRelation(self.source, self.relations)

    def summary(self) -> Summary:
        return self.cache.read(Summary)

    def details(self) -> Details:
        return self.cache.read(Details)

    def look(self, now: datetime, *, remember: bool = False) -> PendingWork:
        """Takes no lock, and writes nothing unless told to remember what spares the next look work."""
        ledger, summary = self.archive.ledger(), self.summary()
        found = self.origin().look(ledger, now, remember=remember)
        if (found.ready or found.token) and not self.archive.writer.is_this_vault:
            found = Finding(not_taken=found.ready if self.source.spec.is_folder else [])
        work = PendingWork(summary, ledger, found, is_reviewed=self._is_reviewed(ledger, summary, now))
        if found.token or found.refused != summary.refused or not work.is_reviewed:
            work.token = fingerprint(found.token, found.refused, self._version(ledger))
        return work

    def lacks_history(self, ledger: Ledger) -> bool:
        return bool(self.source.spec.history) and history_file(self.source) not in ledger.latest()

    def would_stop(self, ledger: Ledger) -> str | None:
        """What the next review will say to a changed vault.yml. This writes nothing in the vault."""
        if not model_change.has_changed(ledger, self.source) or self._is_confirmed_here:
            return None
        with scratch_db() as scratch:
            typed = TypedFiles(self.source, self.archive, ledger, scratch, is_cached=False)
            return model_change.reason_to_stop(ledger, typed)

    @property
    def settings_version(self) -> str:
        return fingerprint(json.dumps(model_change.settings_of(self.source)))

    @property
    def _is_confirmed_here(self) -> bool:
        return self.project.confirmed(self.source.name) == self.settings_version

    def _version(self, ledger: Ledger) -> str:
        model = (read_definition(self.source), self.settings_version, self.source.spec.max_shrink, self.tables)
        return fingerprint(ledger.version(), model, self.source.is_private, self.project.confirmed(self.source.name))

    def _as_stored(self, ledger: Ledger) -> Ledger:
        """A vault that may not write the archive keeps its own verdicts only in memory."""
        return ledger if self.archive.writer.is_this_vault else self.archive.ledger()

    def _is_reviewed(self, ledger: Ledger, summary: Summary, now: datetime) -> bool:
        return (
            summary.reviewed == self._version(ledger)
            and not (summary.recheck_at and summary.recheck_at <= now)
            and (bool(summary.stopped) or all(path.exists() for path in audit_files(self.project, self.source.name)))
        )

    def _is_exported(self, ledger: Ledger, copied: Set[str]) -> bool:
        summary = self.summary()
        if not self._is_reviewed(self._as_stored(ledger), summary, datetime.now(UTC)):
            return False
        folder = rows_folder(self.project, self.source.name, read_definition(self.source))
        has_rejects = not self.source.is_private or private_rejects_file(self.project, self.source.name).exists()
        needed = {file.delivery for file in self.details().files if file.delivery}
        return bool(summary.stopped) or (has_rejects and needed - copied <= {path.stem for path in folder.glob("*")})

    def _remember(
        self, deliveries: Deliveries, typed: TypedFiles, verdicts: Review | str, files: list[FileState] | None
    ) -> None:
        summary, ledger = self.summary(), deliveries.ledger
        summary.reviewed, summary.decisions = self._version(self._as_stored(ledger)), len(ledger.decisions)
        summary.held, summary.overtaken = deliveries.holds()
        if isinstance(verdicts, str) or files is None:
            summary.stopped, summary.recheck_at = str(verdicts), None
            typed.save()
            self.cache.write(summary)
            return
        summary.stopped, summary.recheck_at = None, verdicts.timing.recheck_at
        summary.describe(files, typed.definition, self.source.is_private)
        loaded = list(deliveries.loaded.values())
        held = [each for each in deliveries.latest.values() if not deliveries.is_loaded(each)]
        # The next whole snapshot is compared with the last one alone, so the others' rows can go.
        typed.save(keeping=[*(loaded[-1:] if self.source.is_whole else loaded), *held])
        self.cache.write(summary, Details(files=files))

    def _outcome(self, ledger: Ledger, found: Finding | None, log: Log) -> Outcome:
        outcome = Outcome(summary := self.summary(), self.details().files)
        if not found:
            return outcome
        outcome.found, label = found, f"{self.source.name}/"
        new = {number for verdict in ledger.verdicts[summary.reported :] for number in verdict.entries}
        outcome.new_files = [file for file in outcome.files if file.status == "loaded" and file.entry in new]
        if (summary.refused, summary.reported) != (found.refused, len(ledger.verdicts)):
            summary.refused, summary.reported = found.refused, len(ledger.verdicts)
            self.cache.write(summary)
        for name, cause in found.waiting.items():
            log(f"{self.source.name}: {name!r} is left for a later run: {cause}")
        outcome.warnings += [f"{label}{file} is not read: {UNMATCHED}" for file in found.unmatched]
        outcome.warnings += [
            f"{label}{file} was held, and is overtaken: {why}" for file, why in summary.overtaken.items()
        ]
        return outcome
