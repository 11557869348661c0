"""Carry the archive's erasures out on one source. Work that a kill cut short is done again."""

import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from vault_assets.archive.erasures import Erasures
from vault_assets.archive.ledger import Copy, Entry, Ledger, Stripped
from vault_assets.archive.store import Archive
from vault_assets.intake.deliveries import Deliveries
from vault_assets.intake.erasure.keys import erased_roles
from vault_assets.intake.erasure.stripping import File, Stripping
from vault_assets.intake.model_change import settings_of
from vault_assets.intake.publishing import audit_files
from vault_assets.intake.readers.raw import RawFile, Unreadable
from vault_assets.intake.readers.stripped import write_stripped
from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint


class SourceErasure:
    def __init__(self, source: Source, archive: Archive, erasures: Erasures | None = None) -> None:
        self.source, self.archive, self.project, self.given = source, archive, archive.project, erasures

    @cached_property
    def erasures(self) -> Erasures:
        return self.given or Erasures.of(self.project)

    @property
    def applies(self) -> bool:
        return any(erased_roles(self.source, self.erasures))

    def is_pending(self, ledger: Ledger) -> bool:
        last = ledger.stripped[-1] if ledger.stripped else None
        return bool(self.applies and ledger.entries) and not (
            last and last.is_finished and last.version == self._version(ledger, last.unread)
        )

    def problems(self, ledger: Ledger) -> list[str]:
        if self.is_pending(ledger):
            return ["an erasure is not finished; the next run finishes it"]
        unread = ledger.stripped[-1].unread if ledger.stripped and self.applies else {}
        return [
            f"an erasure is not finished, as {(file := ledger.entry(number).file)} cannot be read: {cause}. Mend "
            f"vault.yml, or give up its content with `vault withdraw {self.source.name}/{file} --entry {number}`"
            for number, cause in unread.items()
        ]

    def survey(self, stripping: Stripping, log: Callable[[str], None]) -> Iterator[tuple[Entry, int | str]]:
        """Each entry, with the number of its rows to erase, or with why it cannot be read."""
        for entry in stripping.ledger.entries:
            log(f"{self.source.name}/{entry.file}, for erased keys")
            try:
                yield entry, stripping.survey(self._file(entry, stripping))
            except Unreadable as error:
                is_given_up = entry.stored.is_stripped and not entry.stored.rows_left
                yield entry, 0 if is_given_up else str(error)

    def finish(self, ledger: Ledger, scratch: ScratchDb, log: Callable[[str], None]) -> None:
        stripping = Stripping(self.source, self.erasures, ledger, scratch)
        surveyed, statuses = self.survey(stripping, log), Deliveries(self.source, ledger).statuses
        if not stripping.is_always_own():  # else no file bears on another, and each is stripped while it is open
            surveyed = iter(list(surveyed))
        touched, unread, replaced, like = stripping.touched_entries(), {}, set[str](), None
        for entry, found in surveyed:
            old, target = entry.stored, scratch.folder / "stripped.parquet"
            if isinstance(found, str) and statuses[entry.number] not in ("withdrawn", "replaced"):
                unread[entry.number] = found
            elif isinstance(found, str):  # it will never load, and may hold anything
                write_stripped(
                    scratch, RawFile(["-"], ""), "select '' as f0, 0 as _line, '' as _fault limit 0", {}, target
                )
                entry.stored = self._keep(target, scratch, None).model_copy(
                    update={"is_stripped": True, "rows_left": False}
                )
            elif (found or entry.number in touched) and stripping.strip(self._file(entry, stripping), target):
                is_stripped = self.source.spec.is_folder and not entry.is_history
                entry.stored = like = self._keep(target, scratch, like).model_copy(update={"is_stripped": is_stripped})
            replaced |= {old.sha256} - {entry.stored.sha256}
        for entry in ledger.entries:
            if entry.stored.base in replaced:  # a difference from a file that had the person
                kept = self._keep(self.archive.fetch(entry.stored, scratch.folder), scratch, None)
                entry.stored = kept.model_copy(update={"is_stripped": entry.stored.is_stripped})
        ledger.stripped.append(
            Stripped(
                at=datetime.now(UTC),
                version=self._version(ledger, unread),
                rows=stripping.found.total(),
                files=len(replaced),
                suspects=[
                    entry for entry, verdict in ledger.last_verdicts().items() if replaced and verdict.is_suspect
                ],
                unread=unread,
            )
        )
        self.archive.commit(ledger)
        self.archive.remove_unused(ledger)
        self._remove_cache()
        ledger.stripped[-1].is_finished = True
        self.archive.commit(ledger)

    def for_new_files(self, ledger: Ledger, scratch: ScratchDb) -> Callable[[Path, str], Path | None]:
        """Gives what is left of an arriving file, or None if it has no erased row. Raises Unreadable."""
        strippings: list[Stripping] = []

        def strip(path: Path, name: str) -> Path | None:
            if not strippings:
                strippings.append(Stripping(self.source, self.erasures, ledger, scratch))
                strippings[0].know(list((self.project.typed / "rows" / self.source.name).glob("*/*.parquet")))
            is_history = bool(self.source.spec.history) and name.startswith("history/")
            now, target = datetime.now(UTC), scratch.folder / "stripped.parquet"
            strippings[0].survey(file := File(path, name, int(now.timestamp() * 1e6), now, is_history=is_history))
            return target if strippings[0].strip(file, target) else None

        if not ledger.entries:  # all of its files will have been stripped on their way in
            ledger.stripped.append(Stripped(at=datetime.now(UTC), version=self._version(ledger, {}), is_finished=True))
        return strip

    def _file(self, entry: Entry, stripping: Stripping) -> File:
        time = entry.received_at if not entry.time else entry.time.replace(tzinfo=entry.time.tzinfo or UTC)
        path = self.archive.fetch(entry.stored, stripping.scratch.folder)
        return File(path, entry.file, entry.number, time, entry.stored.is_stripped, entry.is_history)

    def _keep(self, path: Path, scratch: ScratchDb, like: Copy | None) -> Copy:
        with path.open("rb") as content:
            return self.archive.keep(content, "", scratch.folder, like, is_searched=True)[0]

    def sought(self) -> list[object]:
        """Which erasures concern the source, and in which of its fields."""
        return [
            (each.at, [getattr(part, "headers", part) for part in role.parts])
            for role, each in erased_roles(self.source, self.erasures)
        ]

    def _version(self, ledger: Ledger, unread: dict[int, str]) -> str:
        """Changes when another search could find more."""
        statuses = Deliveries(self.source, ledger).statuses if unread else {}
        return fingerprint(
            self.sought(), unread and (settings_of(self.source), [statuses[number] for number in unread])
        )

    def _remove_cache(self) -> None:
        project, names = self.project, filter(None, (self.source.name, self.source.spec.renamed_from))
        for name in names:
            for folder in (project.cache_of(name), project.typed / "rows" / name, project.cache / "sources" / name):
                shutil.rmtree(folder, ignore_errors=True)
            for path in audit_files(project, name):
                path.unlink(missing_ok=True)
