"""`vault erase`: count a person's rows in the archive, and remove them."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.erasures import Erasure, Erasures
from vault_assets.archive.lock import locked
from vault_assets.archive.store import archived_sources
from vault_assets.archive.writer import Writer
from vault_assets.intake.erasure.keys import key_text, salted, typed_key
from vault_assets.intake.erasure.source import SourceErasure
from vault_assets.intake.erasure.stripping import Stripping
from vault_assets.intake.intake import Intake, Log
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.model.entities import Column, Hub, Vault
from vault_assets.model.errors import VaultError, some
from vault_assets.model.project import Project


@dataclass
class Report:
    rows: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By source: the rows that carry the keys, and, before they are erased, the files that these are in."""
    unread: list[str] = field(default_factory=list)
    """What could not be searched, with the cause."""


def read_keys(path: Path) -> list[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row for row in csv.reader(file) if "".join(row).strip()]
    except (UnicodeError, csv.Error):
        raise VaultError(f"{path} is not a CSV file in UTF-8.") from None


class Eraser:
    def __init__(self, project: Project, vault: Vault, hub: Hub, keys: Sequence[Sequence[str]], log: Log) -> None:
        self.project, self.vault, self.hub, self.log = project, vault, hub, log
        self.keys = [typed_key(hub, key) for key in keys]
        self.intakes = [Intake(project, vault, source) for source in dict.fromkeys(s for s, _ in vault.roles_of(hub))]

    def run(self, *, is_confirmed: bool, waiting: Log) -> Report:
        project = self.project
        if is_confirmed and not (writer := Writer(project)).is_this_vault:
            raise VaultError(writer.notice)
        with locked(project, waiting), scratch_db(project.cache / "scratch") as scratch:
            erasures = Erasures.of(project)
            hashes = self._hashes(erasures, scratch)
            new = sorted(hashes.keys() - {hash for each in erasures.decided for hash in each.hashes})
            erasure = Erasure(at=datetime.now(UTC), hub=self.hub.name, ignore_case=self.hub.ignore_case, hashes=new)
            report, found = self._count(
                Erasures(salt=erasures.salt, decided=[erasure]), scratch, until_all_are_found=is_confirmed
            )
            if unknown := [hashes[hash] for hash in new if not found[hash]]:
                unread = f" Not searched: {'; '.join(report.unread)}." if report.unread else ""
                raise VaultError(
                    f"No archived row has the {self.hub.name} key {some(unknown)}. Nothing is erased.{unread}"
                )
            if not is_confirmed:
                return report
            if new:
                erasures.decided.append(erasure)
                erasures.commit(project)
            return self._erase(scratch)

    def _hashes(self, erasures: Erasures, scratch: ScratchDb) -> dict[str, str]:
        parts = [Column(f"part_{number}", "text") for number in range(len(self.hub.key))]
        scratch.load("given", {part.name: "varchar" for part in parts}, self.keys)
        hash = salted(erasures.salt, self.hub.name, key_text(parts, self.hub.ignore_case))
        return {hash: repr(" ".join(key)) for hash, *key in scratch.rows(f"select {hash}, * from given")}

    def _count(
        self, erasures: Erasures, scratch: ScratchDb, *, until_all_are_found: bool
    ) -> tuple[Report, Counter[str]]:
        report, found, wanted = Report(unread=self._not_in_the_model()), Counter[str](), set(erasures.decided[0].hashes)
        for intake in self.intakes if wanted else ():
            stripping, files = Stripping(intake.source, erasures, intake.archive.ledger(), scratch), 0
            for entry, rows in SourceErasure(intake.source, intake.archive, erasures).survey(stripping, self.log):
                if isinstance(rows, str):
                    report.unread.append(f"{intake.source.name}/{entry.file}: {rows}")
                files += isinstance(rows, int) and rows > 0
                if until_all_are_found and wanted <= (found + stripping.found).keys():
                    return report, found + stripping.found
            found += stripping.found
            report.rows[intake.source.name] = stripping.found.total(), files
        return report, found

    def _erase(self, scratch: ScratchDb) -> Report:
        report = Report(unread=self._not_in_the_model())
        for source in self.vault.sources.values():  # an earlier erasure may be unfinished too
            intake = Intake(self.project, self.vault, source)
            before = len(intake.archive.ledger().stripped)
            ledger = intake.open(intake.parts(scratch, self.log))
            if ledger.stripped[before:]:
                report.rows[source.name] = ledger.stripped[-1].rows, 0
            report.unread += [f"{source.name}: {problem}" for problem in intake.erasure.problems(ledger)]
        return report

    def _not_in_the_model(self) -> list[str]:
        known = {name for source in self.vault.sources.values() for name in (source.name, source.spec.renamed_from)}
        cause = "its source is no longer in vault.yml; delete that folder of the archive, or describe the source again"
        return [f"{name}/: {cause}" for name in archived_sources(self.project) if name not in known]
