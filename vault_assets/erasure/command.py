"""`vault erase`: count a person's rows in the archive, and remove them."""

import csv
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.erasures import Erasure, Erasures
from vault_assets.archive.ledger import Ledger
from vault_assets.archive.store import archived_sources
from vault_assets.archive.writer import Writer
from vault_assets.erasure.carriers import Form, followed, other_forms
from vault_assets.erasure.source import Prepared, SourceErasure
from vault_assets.erasure.tally import Tally
from vault_assets.intake.pipeline import Intake, Log
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.model.entities import Column, Hub, Vault
from vault_assets.model.errors import VaultError, some
from vault_assets.model.keys import given_key, part_text
from vault_assets.model.project import Project
from vault_assets.project.sharing import Sharing


@dataclass
class Report:
    tallies: dict[str, Tally] = field(default_factory=dict)
    """By source."""
    unread: list[str] = field(default_factory=list)
    """What could not be searched, with the cause."""
    named_files: list[str] = field(default_factory=list)
    """Those whose names hold a key. The ledger keeps them."""


def read_keys(path: Path) -> list[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row for row in csv.reader(file) if "".join(row).strip()]
    except (UnicodeError, csv.Error):
        raise VaultError(f"{path} is not a CSV file in UTF-8.") from None


class Eraser:
    def __init__(self, project: Project, vault: Vault, hub: Hub, keys: Sequence[Sequence[str]], log: Log) -> None:
        self.project, self.vault, self.hub, self.log = project, vault, hub, log
        self.keys = [given_key(hub, key) for key in keys]

    def run(self, *, is_confirmed: bool, waiting: Log) -> Report:
        """Every new copy is written and checked before the first takes its place, so a failure changes nothing."""
        project = self.project
        with Sharing(project).locked(waiting), scratch_db(project.cache / "scratch") as scratch, ExitStack() as undo:
            if is_confirmed and not (writer := Writer(project)).is_this_vault:
                raise VaultError(writer.notice)
            erasures = followed(Erasures.of(project), self.vault)
            new = self._decide(erasures, scratch)
            report, searches = Report(unread=self._not_in_the_model()), list[tuple[SourceErasure, Ledger, Prepared]]()
            for source in self.vault.sources.values():  # an earlier erasure may be unfinished too
                erasure = SourceErasure(intake := Intake(project, self.vault, source), erasures)
                if erasure.is_pending(ledger := intake.open(scratch, self.log)):
                    if is_confirmed:
                        undo.callback(intake.archive.remove_unused, ledger)
                    prepared = erasure.prepare(ledger, scratch, self.log, only_counts=not is_confirmed)
                    searches.append((erasure, ledger, prepared))
                    self._report(report, source.name, ledger, prepared)
                else:
                    report.unread += [f"{source.name}: {problem}" for problem in erasure.problems(ledger)]
            self._refuse_unknown_keys(new, report)
            if is_confirmed:
                undo.pop_all()
                followed(erasures, self.vault).commit(project)
                for erasure, ledger, prepared in searches:
                    erasure.put_in_place(ledger, prepared)
        return report

    def _decide(self, erasures: Erasures, scratch: ScratchDb) -> dict[str, str]:
        """Add the keys that were not erased before, in memory. Returns them by their hashes."""
        hub, columns = self.hub, [Column(f"part_{number}", "text") for number in range(len(self.hub.key))]
        given, texts = (
            scratch.load({each.name: "varchar" for each in columns}, self.keys),
            list(map(part_text, columns)),
        )
        forms = [Form(hub.ignore_case), *other_forms(hub.ignore_case)]
        hashed = ", ".join(form.hashed(erasures.salt, hub.name, texts) for form in forms)
        erased = {hash for each in erasures.decided if each.other_forms and not each.has_no_hub for hash in each.hashes}
        rows = [row for row in scratch.rows(f"select [{hashed}], * from {given}") if row[0][0] not in erased]
        if rows:
            own, *others = map(list, zip(*(row[0] for row in rows), strict=True))
            by_form = {form.name: hashes for form, hashes in zip(forms[1:], others, strict=True)}
            at = datetime.now(UTC)
            erasures.decided.append(
                Erasure(at=at, hub=hub.name, ignore_case=hub.ignore_case, hashes=own, other_forms=by_form)
            )
        known = {hash for each in erasures.decided[: -1 if rows else None] for hash in each.hashes}
        return {hashes[0]: repr(" ".join(key)) for hashes, *key in rows if hashes[0] not in known}

    def _report(self, report: Report, source: str, ledger: Ledger, prepared: Prepared) -> None:
        report.tallies[source] = prepared.tally
        for number, cause in prepared.unread.items():
            file = f"{source}/{ledger.entry(number).file}"
            remedy = f"Mend vault.yml, or give up its content with `vault withdraw {file} --entry {number}`"
            report.unread.append(f"{file} cannot be read: {cause}. {remedy}")
        keys = {part.lower() for key in self.keys for part in key if not part.isdigit() or len(part) > 4}
        names = (file for file in ledger.latest() if keys & set(re.split(r"[/_ ]", file.lower().partition(".")[0])))
        report.named_files += [f"{source}/{file}" for file in names]

    def _refuse_unknown_keys(self, new: dict[str, str], report: Report) -> None:
        found = {hash for tally in report.tallies.values() for hash in tally.hashes}
        if unknown := [key for hash, key in new.items() if hash not in found]:
            unread = f" Not searched: {'; '.join(report.unread)}." if report.unread else ""
            raise VaultError(f"No archived row has the {self.hub.name} key {some(unknown)}. Nothing is erased.{unread}")

    def _not_in_the_model(self) -> list[str]:
        known = {name for source in self.vault.sources.values() for name in (source.name, source.spec.renamed_from)}
        cause = "its source is no longer in vault.yml; delete that folder of the archive, or describe the source again"
        return [f"{name}/: {cause}" for name in archived_sources(self.project) if name not in known]
