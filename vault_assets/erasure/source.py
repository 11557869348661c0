"""Carry the archive's erasures out on one source. Work that a kill cut short is done again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from vault_assets.archive.deliveries import Deliveries
from vault_assets.archive.erasures import Erasures
from vault_assets.archive.ledger import Copy, Ledger, Stripped
from vault_assets.archive.paths import file_format, unpacked_path
from vault_assets.archive.store import Strip
from vault_assets.erasure.carriers import Sought, followed, give_up_lost_trails, sought_in
from vault_assets.erasure.fates import Fate, Fates
from vault_assets.erasure.rewriting import Rewriting
from vault_assets.erasure.search import File, Search, Searched
from vault_assets.erasure.tally import Counting, Tally
from vault_assets.intake.export.layout import remove_cache
from vault_assets.intake.pipeline import Intake, Log
from vault_assets.intake.readers.raw import RawFile
from vault_assets.intake.readers.stripped import write_stripped
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.rows import Context
from vault_assets.intake.typing.values import DAYS, ambiguity_of
from vault_assets.model.errors import Unreadable, VaultError
from vault_assets.model.fingerprint import fingerprint

_RULES_VERSION = 3
"""Raise this when a search would find more: every source is then searched again."""


@dataclass
class Prepared:
    """A search of all of a source's files. The new copies are stored, but count only once the ledger names them."""

    tally: Tally = field(default_factory=Tally)
    copies: dict[int, Copy] = field(default_factory=dict)
    unread: dict[int, str] = field(default_factory=dict)
    """By entry, as are the copies."""


class SourceErasure:
    def __init__(self, intake: Intake, erasures: Erasures | None = None) -> None:
        self.intake, self.source, self.archive, self.project = intake, intake.source, intake.archive, intake.project
        self.stored = erasures or Erasures.of(self.project)
        self.erasures = followed(self.stored, intake.vault)

    @cached_property
    def sought(self) -> list[Sought]:
        """Raises VaultError if the source must stop, as the erasures cannot follow a change of the model."""
        return sought_in(self.source, self.erasures, self.intake.vault)

    @property
    def token(self) -> str:
        """Stands for whom the source is searched for, and where."""
        roles = [
            (
                sorted(each.headers for each in role.columns),
                sorted(hash for each in role.hashes.values() for hash in each),
            )
            for role in self.sought
        ]
        return fingerprint(_RULES_VERSION, sorted(roles))

    def is_pending(self, ledger: Ledger) -> bool:
        if not self.erasures.decided:
            return False
        last = ledger.stripped[-1] if ledger.stripped else None
        version = self._version(ledger, last.unread if last else {})
        return bool(ledger.entries) and not (last and last.is_finished and last.version == version)

    def problems(self, ledger: Ledger) -> list[str]:
        if self.is_pending(ledger):
            return ["an erasure is not finished; the next run finishes it"]
        unread = ledger.stripped[-1].unread if ledger.stripped else {}
        return [
            f"an erasure is not finished, as {(file := ledger.entry(number).file)} cannot be read: {cause}. Mend "
            f"vault.yml, or give up its content with `vault withdraw {self.source.name}/{file} --entry {number}`"
            for number, cause in unread.items()
        ]

    def confirm_change(self) -> bool:
        """Returns whether there was a change that the erasures cannot follow."""
        if is_lost := give_up_lost_trails(self.source, self.erasures, self.intake.vault):
            self.erasures.commit(self.project)
        return is_lost

    def catch_up(self, ledger: Ledger, scratch: ScratchDb, log: Log) -> Strip | None:
        """Finish what is pending. Returns what strips the files that arrive, if anybody was erased."""
        if not (self.erasures.decided and self.archive.writer.is_this_vault):
            return None
        if self.is_pending(ledger):
            self.put_in_place(ledger, self.prepare(ledger, scratch, log))
        elif not ledger.entries:  # all of its files will have been stripped on their way in
            ledger.stripped.append(Stripped(at=datetime.now(UTC), version=self._version(ledger, {}), is_finished=True))
        if self.erasures != self.stored:
            self.erasures.commit(self.project)

        def strip(path: Path, name: str) -> Path | None:
            is_history = bool(self.source.spec.history) and name.startswith("history/")
            file = File(path, name, self._context(now := datetime.now(UTC), now), is_history=is_history)
            if not self._needs_search(file.name):
                return None
            target = scratch.file(".parquet")
            with scratch.tidying():
                search = Search(self.source, self.sought, self.erasures.salt, scratch)
                old = search.run(file)
                return target if self._rewrite(search, file, old, self._fates(old, scratch), target) else None

        return strip

    def prepare(self, ledger: Ledger, scratch: ScratchDb, log: Log, *, only_counts: bool = False) -> Prepared:
        prepared, deliveries, day_orders = Prepared(), Deliveries(self.source, ledger), ledger.concluded("day_order")
        search = Search(self.source, self.sought, self.erasures.salt, scratch)
        counting, like = Counting(self.source, self.intake.vault, self.sought, scratch), None
        for entry in ledger.entries:
            stored, status = entry.stored, deliveries.statuses[entry.number]
            if not (stored.rows_left and (self.sought or not stored.is_stripped) and self._needs_search(entry.file)):
                continue
            log(f"{self.source.name}/{entry.file} (searching it for erased people)")
            time = deliveries.times.get(entry.number, entry.received_at)
            context = self._context(time, entry.received_at, day_orders.get(entry.number))
            file = File(
                self.archive.fetch(stored, scratch.folder), entry.file, context, stored.is_stripped, entry.is_history
            )
            with scratch.tidying():
                target = scratch.file(".parquet")
                try:
                    old = search.run(file)
                except Unreadable as error:
                    if only_counts or status not in ("withdrawn", "replaced"):
                        prepared.unread[entry.number] = str(error)
                    else:  # it will never load, and may hold anything
                        prepared.copies[entry.number] = self._nothing(scratch, target)
                    continue
                counting.add(old, fates := self._fates(old, scratch), time if status == "loaded" else None)
                if not only_counts and self._rewrite(search, file, old, fates, target):
                    is_stripped = old.typed.fields.source.spec.is_folder
                    prepared.copies[entry.number] = like = self._store(target, scratch, like, is_stripped=is_stripped)
        replaced = {ledger.entry(number).stored.sha256 for number in prepared.copies}
        for entry in (each for each in ledger.entries if each.number not in prepared.copies):
            if entry.stored.base in replaced:  # it is a difference from a file that had the person
                path = self.archive.fetch(entry.stored, scratch.folder)
                prepared.copies[entry.number] = self._store(path, scratch, None, is_stripped=entry.stored.is_stripped)
        prepared.tally = counting.finish()
        return prepared

    def put_in_place(self, ledger: Ledger, prepared: Prepared) -> None:
        for number, copy in prepared.copies.items():
            ledger.entry(number).stored = copy
        verdicts = ledger.last_verdicts().items()
        search = Stripped(
            at=datetime.now(UTC),
            version=self._version(ledger, prepared.unread),
            rows=prepared.tally.rows.total(),
            files=len(prepared.copies),
            suspects=[number for number, verdict in verdicts if prepared.tally.rows and verdict.is_suspect],
            unread=prepared.unread,
        )
        was_cut_short = any(not each.is_finished for each in ledger.stripped[-1:])
        ledger.stripped.append(search)
        self.archive.commit(ledger)
        self.archive.remove_unused(ledger)
        if prepared.copies or was_cut_short:
            self._remove_cache()
        search.is_finished = True
        self.archive.commit(ledger)

    def _needs_search(self, name: str) -> bool:
        """A source without the key is not searched, but its files may have parts that belong to one that has it."""
        is_document = unpacked_path(name).lower().endswith(".json") or self.source.spec.format_of(name).records
        return bool(self.sought or is_document or file_format(name) not in ("csv", "json", "parquet"))

    def _context(self, time: datetime, received_at: datetime, day_order: str | None = None) -> Context:
        """Which rows name a person does not depend on the order of day and month, unless a key or a formula does."""
        has_dated_key = any(ambiguity_of(column.type) is DAYS for role in self.sought for column in role.columns)
        may_depend = has_dated_key or any(column.sql for column in self.source.declared.columns.values())
        return Context(time, received_at, day_order or (None if may_depend else DAYS.readings[0]))

    def _fates(self, searched: Searched, scratch: ScratchDb) -> dict[int, Fate]:
        fates = Fates(self.source, self.sought, scratch)
        by_hit = {hit: fates.of(hit) for hit in set(searched.hits.values())}
        return {row: by_hit[hit] for row, hit in searched.hits.items()}

    def _rewrite(self, search: Search, file: File, old: Searched, fates: Mapping[int, Fate], target: Path) -> bool:
        """Write what is left of the file and check it, unless that is all of it. Raises VaultError if it is wrong."""
        if not (fates or old.raw.has_other_parts):
            return False
        rewriting = Rewriting(search.scratch, old, fates)
        rewriting.write(target)
        try:
            new = search.run(replace(file, path=target, is_stripped=old.typed.fields.source.spec.is_folder))
            fault = rewriting.fault_of(new)
        except Unreadable as error:
            fault = f"it could not be read: {error}"
        if fault:
            raise VaultError(f"{self.source.name}/{file.name} was not rewritten for an erasure, as {fault}.")
        return True

    def _store(self, path: Path, scratch: ScratchDb, like: Copy | None, *, is_stripped: bool) -> Copy:
        with path.open("rb") as content:
            copy, sha256 = self.archive.keep(content, "", scratch.folder, like)
        if self.archive.content_checksum(copy, scratch.folder) != sha256:
            raise VaultError(f"A new copy in the archive of {self.source.name} does not unpack to what was written.")
        return copy.model_copy(update={"is_stripped": is_stripped})

    def _nothing(self, scratch: ScratchDb, target: Path) -> Copy:
        write_stripped(scratch, RawFile(["-"], ""), "select '' as f0, 0 as _line, '' as _fault limit 0", {}, target)
        return self._store(target, scratch, None, is_stripped=True).model_copy(update={"rows_left": False})

    def _version(self, ledger: Ledger, unread: Mapping[int, str]) -> str:
        """Changes when another search could find more."""
        statuses = Deliveries(self.source, ledger).statuses if unread else {}
        return fingerprint(self.token, unread and (self.intake.settings_version, [statuses[each] for each in unread]))

    def _remove_cache(self) -> None:
        for name in filter(None, (self.source.name, self.source.spec.renamed_from)):
            remove_cache(self.project, name)
