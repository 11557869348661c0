"""One source's way from its landing folder or table to what dbt reads. Callers that write hold the vault's lock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from vault_assets.archive.store import Archive
from vault_assets.intake.publishing import is_reviewed, publish
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.folder import Landing
from vault_assets.intake.state import Details, FileState, Summary, details_file, summary_file
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

if TYPE_CHECKING:
    from vault_assets.intake.sources.database import DatabaseTable


@dataclass
class Outlook:
    """What a source has for the next run."""

    summary: Summary
    news: str | None = None
    """A token for the work that is due, if any is."""
    ready: list[str] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)


class Intake:
    def __init__(self, project: Project, source: Source) -> None:
        self.project, self.source = project, source
        self.archive = Archive(project, source.name)

    def summary(self) -> Summary:
        return Summary.read(summary_file(self.project, self.source))

    def details(self) -> Details:
        return Details.read(details_file(self.project, self.source))

    def look(self, now: datetime, *, remember: bool = False) -> Outlook:
        """Writes nothing, unless told to remember the checksums of files that were only touched."""
        ledger, outlook = self.archive.ledger(), Outlook(self.summary())
        news: list[object] = []
        if table := self._table():
            if token := table.news(ledger, now):
                outlook.ready, news = [table.spec.name], [token]
        else:
            landing = Landing(self.project, self.source)
            survey = landing.survey(ledger)
            if remember:
                landing.checksums.save(survey.present)
            outlook.ready = [name for names in survey.ready.values() for name in names]
            outlook.waiting, outlook.refused = survey.waiting, survey.refused
            news = [(name, survey.present[name]) for name in outlook.ready]
            news += [survey.refused] * (survey.refused != outlook.summary.refused)
            news += [name for name in outlook.summary.held if name not in survey.present]
        if not is_reviewed(self.project, self.source, ledger, outlook.summary, now):
            news.append((len(ledger.entries), len(ledger.decisions)))
        outlook.news = fingerprint(news, self.source.spec.model_dump()) if news else None
        return outlook

    def take_in(self, scratch: ScratchDb, log: Callable[[str], None], *, thorough: bool) -> tuple[Summary, Details]:
        """Archive what is new, and publish. A thorough run reads a table even if its probe shows no change."""
        if table := self._table():
            table.take_in(self.archive, scratch, always=thorough)
            return self.publish(scratch, log)
        survey = Landing(self.project, self.source).take_in(self.archive, scratch.folder)
        for name, cause in survey.waiting.items():
            log(f"{self.source.name}: {name!r} is left for a later run: {cause}")
        summary, details = publish(self.project, self.source, scratch, log)
        summary.refused = survey.refused
        return self._conclude(summary, details, lambda file: file.file in survey.present), details

    def publish(self, scratch: ScratchDb, log: Callable[[str], None]) -> tuple[Summary, Details]:
        """Bring what dbt reads in line with the ledger and the model, without looking for new files."""
        was_held = {file.entry for file in self.details().files if file.status == "held"}
        summary, details = publish(self.project, self.source, scratch, log)
        return self._conclude(summary, details, lambda f: f.file in summary.held or f.entry not in was_held), details

    def _conclude(self, summary: Summary, details: Details, is_present: Callable[[FileState], bool]) -> Summary:
        """A held file is a problem until it is mended, accepted, withdrawn or removed from the landing folder."""
        latest = {file.file: file for file in details.files}
        if self.source.spec.table:
            latest = {file.file: file for file in details.files[-1:]}
        held = [file for file in latest.values() if file.status == "held" and is_present(file)]
        summary.held = {file.file: file.cause or "" for file in held}
        if summary != self.summary():
            summary.write(summary_file(self.project, self.source))
        return summary

    def _table(self) -> "DatabaseTable | None":
        if not self.source.spec.table:
            return None
        from vault_assets.intake.sources.database import DatabaseTable  # SQLAlchemy is slow to import

        return DatabaseTable(self.project, self.source, self.source.spec.table)
