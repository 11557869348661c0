"""One source's way from its landing folder or table to what dbt reads. Callers that write hold the vault's lock."""

import json
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

from vault_assets.archive.ledger import FORMAT, Ledger
from vault_assets.archive.store import Archive
from vault_assets.intake import model_change
from vault_assets.intake.cache import Details, FileState, Summary
from vault_assets.intake.deliveries import UNMATCHED, Deliveries
from vault_assets.intake.erasure.source import SourceErasure
from vault_assets.intake.history import history_file
from vault_assets.intake.parts import Parts, read_definition
from vault_assets.intake.publishing import Publisher, audit_files, rows_folder
from vault_assets.intake.review import Review
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.intake.sources.base import Finding, Origin
from vault_assets.intake.sources.folder import Landing
from vault_assets.intake.sources.relation import DbtRelation, Relations, take_in_history
from vault_assets.intake.upgrade import old_cache, upgrade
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
        """`relations` is needed to take in a source that reads dbt's relations."""
        self.relations = relations
        self.project, self.source, self.tables = project, source, vault.tables_fed_by(source)
        self.archive = Archive(project, source.name, source.spec.renamed_from)
        self.cache, self.erasure = project.cache_of(source.name), SourceErasure(source, self.archive)

    def summary(self) -> Summary:
        return Summary.read(self.cache / "summary.json")

    def details(self) -> Details:
        return Details.read(self.cache / "details.json")

    def origin(self) -> Origin:
        if self.source.spec.table:
            from vault_assets.intake.sources.database import DatabaseTable  # SQLAlchemy is slow to import

            return DatabaseTable(self.project, self.source, self.source.spec.table)
        return (
            Landing(self.project, self.source)
            if self.source.spec.is_folder
            else DbtRelation(self.source, self.relations)
        )

    def look(self, now: datetime, *, remember: bool = False) -> PendingWork:
        """Takes no lock, and writes nothing unless told to remember what spares the next look work."""
        ledger, summary = self.archive.ledger(), self.summary()
        found = self.origin().look(ledger, now, remember=remember)
        if (found.ready or found.token) and not self.archive.writer.is_this_vault:
            found = Finding(not_taken=found.ready if self.source.spec.is_folder else [])
        work = PendingWork(summary, ledger, found, is_reviewed=self._is_reviewed(ledger, summary, now))
        is_erasing = self.erasure.is_pending(ledger) and self.archive.writer.is_this_vault
        if found.token or found.refused != summary.refused or not work.is_reviewed or is_erasing:
            work.token = fingerprint(found.token, found.refused, self._version(ledger))
        return work

    def take_in(self, scratch: ScratchDb, log: Log, *, thorough: bool, in_warehouse: Collection[int] = ()) -> Outcome:
        """Archive what is new, and publish. A thorough run reads a table even if its probe shows no change."""
        parts = self.parts(scratch, log)
        ledger = self.open(parts, in_warehouse)
        found = self.archive_new_files(ledger, parts, thorough=thorough)
        for name, cause in found.waiting.items():
            log(f"{self.source.name}: {name!r} is left for a later run: {cause}")
        outcome = self._publish(ledger, parts)
        summary, outcome.found = outcome.summary, found
        new = {number for verdict in ledger.verdicts[summary.reported :] for number in verdict.entries}
        outcome.new_files = [file for file in outcome.files if file.status == "loaded" and file.entry in new]
        if (summary.refused, summary.reported) != (found.refused, len(ledger.verdicts)):
            summary.refused, summary.reported = found.refused, len(ledger.verdicts)
            summary.write(self.cache / "summary.json")
        label = f"{self.source.name}/"
        outcome.warnings += [f"{label}{file} is not read: {UNMATCHED}" for file in found.unmatched]
        outcome.warnings += [
            f"{label}{file} was held, and is overtaken: {why}" for file, why in summary.overtaken.items()
        ]
        return outcome

    def publish(self, scratch: ScratchDb, log: Log, in_warehouse: Collection[int] = ()) -> Outcome:
        """Bring what dbt reads in line with the ledger and the model, without looking for new files."""
        parts = self.parts(scratch, log)
        return self._publish(self.open(parts, in_warehouse), parts)

    def parts(self, scratch: ScratchDb, log: Log) -> Parts:
        return Parts(self.source, self.archive, scratch, self.cache / "parts", log)

    def open(self, parts: Parts, in_warehouse: Collection[int] = ()) -> Ledger:
        """The ledger, under the source's present name, in the present format and with its erasures carried out."""
        self.archive.carry_over()
        ledger = self.archive.ledger()
        if ledger.format < FORMAT:
            upgrade(ledger, parts, in_warehouse)
            if self.archive.writer.is_this_vault:
                self.archive.commit(ledger)
                shutil.rmtree(old_cache(parts), ignore_errors=True)
        if self.erasure.is_pending(ledger) and self.archive.writer.is_this_vault:
            self.erasure.finish(ledger, parts.scratch, parts.log)
            parts.forget()
        return ledger.as_known_at(self.project.known_at) if self.project.known_at else ledger

    def archive_new_files(self, ledger: Ledger, parts: Parts, *, thorough: bool) -> Finding:
        if not self.archive.writer.is_this_vault:
            return Finding()
        if self.erasure.applies:
            self._publish(ledger, parts)  # the loaded rows show whose each source key has been
            self.archive.strip = self.erasure.for_new_files(ledger, parts.scratch)
        if self.relations and self.lacks_history(ledger):
            take_in_history(self.source, self.relations, self.archive, ledger, parts.scratch)
        return self.origin().take_in(self.archive, ledger, parts.scratch, thorough=thorough)

    def lacks_history(self, ledger: Ledger) -> bool:
        return bool(self.source.spec.history) and history_file(self.source) not in ledger.latest()

    def review(self, ledger: Ledger, parts: Parts) -> Review | str:
        """Enter the verdicts in the ledger; or say why the source must stop."""
        before = ledger.version()
        if self.project.known_at or self.project.confirmed(self.source.name) == self.settings_version:
            model_change.confirm(ledger, parts, self.tables)
        if self.project.known_at:  # the verdicts of that time stand
            return Review(ledger, parts, self.project.known_at)
        if cause := model_change.reason_to_stop(ledger, parts):
            return cause
        model_change.record_reading(ledger, self.source, self.tables)
        review = Review(ledger, parts, datetime.now(UTC))
        review.run()
        if ledger.version() != before and self.archive.writer.is_this_vault:
            self.archive.commit(ledger)
        return review

    def would_stop(self, ledger: Ledger) -> str | None:
        """What the next review will say to a changed vault.yml. This writes nothing in the vault."""
        if (
            not model_change.has_changed(ledger, self.source)
            or self.project.confirmed(self.source.name) == self.settings_version
        ):
            return None
        with scratch_db() as scratch:
            return model_change.reason_to_stop(
                ledger, Parts(self.source, self.archive, scratch, scratch.folder / "parts", lambda _: None)
            )

    @property
    def settings_version(self) -> str:
        return fingerprint(json.dumps(model_change.settings_of(self.source)))

    def _version(self, ledger: Ledger) -> str:
        model = (read_definition(self.source), self.settings_version, self.source.spec.max_shrink, self.tables)
        return fingerprint(ledger.version(), model, self.project.confirmed(self.source.name))

    def _is_reviewed(self, ledger: Ledger, summary: Summary, now: datetime) -> bool:
        return (
            summary.reviewed == self._version(ledger)
            and not (summary.recheck_at and summary.recheck_at <= now)
            and (bool(summary.stopped) or all(path.exists() for path in audit_files(self.project, self.source.name)))
        )

    def _is_published(self, summary: Summary, details: Details) -> bool:
        present = {
            path.stem for path in rows_folder(self.project, self.source.name, read_definition(self.source)).glob("*")
        }
        is_whole = present.issuperset(file.delivery for file in details.files if file.delivery)
        return details.reviewed == summary.reviewed and is_whole

    def _publish(self, ledger: Ledger, parts: Parts) -> Outcome:
        summary, details = self.summary(), self.details()
        is_writer = self.archive.writer.is_this_vault
        stored = ledger if is_writer else self.archive.ledger()  # a reader's own verdicts stay in its memory
        if self._is_reviewed(stored, summary, datetime.now(UTC)) and (
            summary.stopped or self._is_published(summary, details)
        ):
            return Outcome(summary, details.files)
        review = self.review(ledger, parts)
        deliveries = Deliveries(self.source, ledger)
        summary.reviewed, (summary.held, summary.overtaken) = self._version(stored), deliveries.holds()
        summary.decisions = len(ledger.decisions)
        if isinstance(review, str):
            summary.stopped, summary.recheck_at = review, None
        else:
            details = Details(reviewed=summary.reviewed, files=Publisher(self.project, deliveries, parts).run())
            details.write(self.cache / "details.json")
            summary.stopped, summary.recheck_at = None, review.recheck_at
            loaded = [file for file in details.files if file.status == "loaded"]
            summary.last_received_at = max((file.received_at for file in loaded), default=None)
            summary.rejected = {
                file.file: (file.rejected_count or 0, file.first_reject) for file in loaded if file.first_reject
            }
            summary.rows_version = fingerprint(
                parts.definition, sorted({file.delivery or "" for file in details.files} - {""})
            )
            summary.audit_version = fingerprint(
                summary.rows_version, [file.model_dump(exclude={"first_reject"}) for file in details.files]
            )
        parts.save(prune=not summary.stopped)
        if self.source.kind == "snapshot" and not summary.stopped:  # the next one is compared with the last alone
            parts.drop_rows(list(deliveries.loaded.values())[:-1])
        summary.write(self.cache / "summary.json")
        return Outcome(summary, details.files)
