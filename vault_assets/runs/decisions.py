"""A person's word: accept a file or a changed source, give a file its time, withdraw it, take the archive over."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.deliveries import UNMATCHED, Deliveries
from vault_assets.archive.ledger import Entry, Ledger, Reading
from vault_assets.archive.storage import Folder, write_text
from vault_assets.archive.store import Archive
from vault_assets.archive.writer import Writer
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake
from vault_assets.intake.review import model_change
from vault_assets.intake.review.review import Review
from vault_assets.intake.scratch import scratch_db
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.entities import Source, Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.project import Project
from vault_assets.model.zones import to_utc
from vault_assets.plan.derived_reads import reads_on_withdrawn_files
from vault_assets.plan.lost_sources import find_lost_sources
from vault_assets.project.parsing import peek
from vault_assets.project.sharing import Sharing
from vault_assets.runs.taking_in import open_source


class Decisions:
    """Each method returns what to tell the person. The next run applies the decision."""

    def __init__(self, project: Project, vault: Vault, log: Callable[[str], None]) -> None:
        self.project, self.vault, self.log = project, vault, log

    def accept(
        self,
        path: str,
        number: int | None = None,
        at: datetime | None = None,
        reason: str | None = None,
        *,
        same_log: bool = False,
    ) -> str:
        """Release a held delivery, acknowledge rejected rows, undo a withdrawal, or confirm a changed source."""
        name = path.removeprefix("source/")
        if name != path and "." not in name:
            return self._confirm(name)
        with self._opened(path, number, reason, takes_in=False) as file:
            return file.give_time(at) if at else file.accept(same_log=same_log)

    def withdraw(self, path: str, number: int | None = None, reason: str | None = None) -> str:
        """Take back the file's newest content. If that was a correction, the content before it stands again."""
        with self._opened(path, number, reason, takes_in=number is None) as file:
            said = file.withdraw()
        if not any(source.spec.model for source in self.vault.sources.values()):
            return said
        with suppress(VaultError):  # a broken project must not hide that the withdrawal is done
            return "\n".join([said, *reads_on_withdrawn_files(peek(self.project, self.vault))])
        return said

    def take_over(self) -> str:
        with Sharing(self.project).locked(self.log):
            if (writer := Writer(self.project)).is_this_vault and writer.archive.exists("writer"):
                return "This vault is the archive's writer already."
            writer.take_over()
        return "This vault now writes the archive. The one that did before only loads from it."

    def _confirm(self, name: str) -> str:
        project = self.project
        with Sharing(project).locked(self.log), scratch_db(project.cache / "scratch") as scratch:
            is_writer = Writer(project).is_this_vault
            lost = {each.name for each in find_lost_sources(project, self.vault)}
            if name in lost:
                ledger = (archive := Archive(project, name)).ledger()
                ledger.readings.append(Reading(at=datetime.now(UTC), settings=None))
                archive.commit(ledger) if is_writer else write_text(project.confirmation_file(name), "gone")
                return f"Source {name} is confirmed as gone. The next run loads its hubs and links without it."
            if name not in self.vault.sources:
                raise VaultError(f"Unknown source {name!r}{hint(name, [*self.vault.sources, *lost])}")
            intake = Intake(project, self.vault, self.vault.sources[name])
            concerns_erasure = is_writer and SourceErasure(intake).confirm_change()
            ledger = open_source(intake, scratch, self.log).ledger
            typed = intake.read_and_type(ledger, scratch, self.log)
            if not (concerns_erasure or model_change.reason_to_stop(ledger, typed)):
                raise VaultError(f"Source {name} has no change that needs confirming.")
            model_change.confirm(ledger, typed, intake.tables)
            if is_writer:
                intake.archive.commit(ledger)
            else:
                write_text(project.confirmation_file(name), intake.settings_version)
            typed.save()
        return f"The change to source {name} is confirmed. The next run reads its deliveries by the new settings."

    @contextmanager
    def _opened(self, path: str, number: int | None, reason: str | None, *, takes_in: bool) -> Iterator["_File"]:
        project = self.project
        with Sharing(project).locked(self.log), scratch_db(project.cache / "scratch") as scratch:
            if not (writer := Writer(project)).is_this_vault:
                raise VaultError(writer.notice)
            source, name = self._find(path, number)
            intake = Intake(project, self.vault, source)
            ledger = (work := open_source(intake, scratch, self.log)).ledger
            if source.spec.is_folder and (takes_in or not _entries(ledger, name, number)):
                if not intake.archive.exists() and (lost := find_lost_sources(project, self.vault)):
                    raise VaultError(lost[0].message)
                left = intake.collect(work)
                if cause := (left.waiting | left.refused | dict.fromkeys(left.unmatched, UNMATCHED)).get(name):
                    raise VaultError(f"{source.name}/{name} is not taken in: {cause}")
            if not (entries := _entries(ledger, name, number)):
                raise VaultError(f"No run has taken in a file {path!r}")
            typed = TypedFiles(source, intake.archive, ledger, scratch, self.log)
            yield _File(intake, typed, entries, reason)
            typed.save()

    def _find(self, path: str, number: int | None) -> tuple[Source, str]:
        """The one file that the path names, in full or by its end."""
        files: dict[str, tuple[Source, str]] = {}
        for source in self.vault.sources.values():
            ledger = Archive(self.project, source.name, source.spec.renamed_from).ledger()
            names = [entry.file for entry in ledger.entries if number in (None, entry.number)]
            names += [move.file for move in ledger.moves if number in (None, move.entry)]
            with suppress(OSError, VaultError):
                names += (Folder(self.project.landing_url) / source.name).files() if number is None else ()
            files |= {f"{source.name}/{name}": (source, name) for name in names}
        matches = next(filter(None, _matches(Path(path).as_posix(), list(files))), [])
        if not matches:
            raise VaultError(f"No run has taken in a file {path!r}{hint(path, files)}")
        if len(matches) > 1:
            raise VaultError(f"{path!r} could mean {' or '.join(matches[:5])}; name the source too.")
        return files[matches[0]]


def _matches(path: str, labels: list[str]) -> Iterator[list[str]]:
    yield [label for label in labels if label == path]
    yield sorted((label for label in labels if path.endswith(f"/{label}")), key=len)[-1:]
    yield [label for label in labels if label.endswith(f"/{path}")]


def _entries(ledger: Ledger, name: str, number: int | None) -> list[Entry]:
    moved = {move.entry for move in ledger.moves if move.file == name}
    return [
        each for each in ledger.entries if (each.file == name or each.number in moved) and number in (None, each.number)
    ]


class _File:
    """The contents that one path has had, oldest first."""

    def __init__(self, intake: Intake, typed: TypedFiles, entries: list[Entry], reason: str | None) -> None:
        self.intake, self.ledger, self.typed, self.entries, self.reason = intake, typed.ledger, typed, entries, reason
        self.label = f"{intake.source.name}/{entries[-1].file}"

    def accept(self, *, same_log: bool) -> str:
        if self.entries[-1].number in self.ledger.withdrawn():
            self._refuse_if_earlier_is_held()
            self._record("restore", self.entries[-1:])
            return f"{self.label} is no longer withdrawn. {self._outlook(self.entries[-1])}"
        review, deliveries = self._review()
        held = [entry for entry in self.entries if deliveries.statuses[entry.number] in ("held", "ignored")]
        if not held:
            return self._acknowledge(self.entries[-1], deliveries)
        hold = review.holds.get(held[-1].number)
        if not (hold and hold.can_accept):
            raise VaultError(f"{self.label} cannot be loaded as it is: {deliveries.cause(held[-1])}")
        delivery = deliveries.latest[deliveries.times[held[-1].number]]
        new = [entry for entry in delivery.entries if deliveries.verdict_on(entry) != "loaded"]
        if hold.restart:
            self.ledger.conclude("same_log" if same_log else "restart", new[-1], hold.restart.isoformat())
        self._record("accept", new)
        return f"{self.label} is accepted. {self._outlook(held[-1])}"

    def give_time(self, at: datetime) -> str:
        entry, time = self.entries[-1], to_utc(at, self.intake.source.spec.timezone)
        if entry.number in self.ledger.withdrawn():
            self.ledger.decide("restore", [entry.number])
        is_marked_whole = entry.whole_of is not None
        fellows = [each for each in self.ledger.entries if (each.batch, each.time) == (entry.batch, entry.time)]
        self._record("date", fellows if is_marked_whole else [entry], time)
        return f"{self.label} now has the time {time:%F %T} UTC. The next run judges it at that time."

    def withdraw(self) -> str:
        withdrawn = self.ledger.withdrawn()
        if not (standing := [entry for entry in self.entries if entry.number not in withdrawn]):
            raise VaultError(f"{self.label} is withdrawn already.")
        *earlier, entry = standing
        self._record("withdraw", [entry])
        rest = (
            f" {len(earlier)} earlier content(s) under that name stay; withdraw it again for each." if earlier else ""
        )
        return f"{self.label} is withdrawn. The next run leaves the vault as if it had never come.{rest}"

    def _refuse_if_earlier_is_held(self) -> None:
        statuses = Deliveries(self.intake.source, self.ledger).statuses
        if held := [entry.number for entry in self.entries if statuses[entry.number] == "held"]:
            raise VaultError(
                f"{self.label} has a held content and a withdrawn one. Add `--entry {held[-1]}` to release the hold, "
                f"or `--entry {self.entries[-1].number}` to undo the withdrawal."
            )

    def _acknowledge(self, entry: Entry, deliveries: Deliveries) -> str:
        status = deliveries.statuses[entry.number]
        state = next((file for file in self.intake.details().files if file.entry == entry.number), None)
        has_rejects = status == "loaded" and self.typed.facts(entry, deliveries.times[entry.number]).rejected
        has_rejects = has_rejects or bool(state and state.first_reject)
        if not (has_rejects or (state and state.drift)) or entry.number in self.ledger.accepted():
            raise VaultError(f"{self.label} is {status}; there is nothing to accept.")
        self._record("accept", [entry])
        if has_rejects:
            return f"The rejected rows of {self.label} are acknowledged. They stay in `rejects`."
        return f"The drift of {self.label} is acknowledged."

    def _review(self) -> tuple[Review, Deliveries]:
        if isinstance(review := self.intake.review(self.ledger, self.typed), str):
            raise VaultError(review)
        return review, Deliveries(self.intake.source, self.ledger)

    def _outlook(self, entry: Entry) -> str:
        with suppress(VaultError):
            if cause := self._review()[1].cause(entry):
                return f"It is held: {cause}"
        return "The next run loads it."

    def _record(self, action: str, entries: list[Entry], time: datetime | None = None) -> None:
        self.ledger.decide(action, [entry.number for entry in entries], time=time, reason=self.reason or None)
        self.intake.archive.commit(self.ledger)
