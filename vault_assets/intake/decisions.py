"""A person's word on a delivered file: accept it, or withdraw it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from vault_assets.archive.ledger import Decision, Entry
from vault_assets.archive.lock import locked
from vault_assets.archive.store import Archive
from vault_assets.intake.intake import Intake
from vault_assets.intake.scratch import scratch_db
from vault_assets.model.entities import Source, Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.project import Project


def accept(project: Project, vault: Vault, path: str, number: int | None, log: Callable[[str], None]) -> str:
    """Release a held delivery, acknowledge a loaded file's rejected rows, or undo a withdrawal."""
    with locked(project, log):
        return _accept(project, *_find(project, vault, path, number))


def withdraw(project: Project, vault: Vault, path: str, number: int | None, log: Callable[[str], None]) -> str:
    """Take back the file's newest content. If that was a correction, the content before it stands again."""
    with locked(project, log):
        return _withdraw(project, *_find(project, vault, path, number))


def _accept(project: Project, source: Source, entries: list[Entry]) -> str:
    intake, entry = Intake(project, source), entries[-1]
    label = f"{source.name}/{entry.file}"
    with scratch_db(project.cache / "scratch") as scratch:
        summary, details = intake.publish(scratch, lambda _: None)
    if summary.blocked:
        _record(intake.archive, "accept", [entry.number])
        return f"{label} is accepted. The next run tries the changed model again."
    state = next(file for file in details.files if file.entry == entry.number)
    if state.status == "withdrawn":
        _record(intake.archive, "accept", [entry.number])
        return f"{label} is no longer withdrawn. The next run loads it."
    if state.status == "held" and not state.can_accept:
        raise VaultError(
            f"{label} cannot be loaded as it is: {state.cause}. Mend the file or vault.yml, or withdraw it."
        )
    if not state.can_accept:
        raise VaultError(f"{label} is {state.status}; there is nothing to accept.")
    if state.status == "loaded":
        _record(intake.archive, "accept", [entry.number])
        return f"The rejected rows of {label} are acknowledged. They stay in `rejects`."
    parts = (file for file in details.files if file.delivered_at == state.delivered_at)
    _record(intake.archive, "accept", [file.entry for file in parts if file.status in ("held", "loaded")])
    return f"{label} is accepted. The next run loads it."


def _withdraw(project: Project, source: Source, entries: list[Entry]) -> str:
    archive = Archive(project, source.name)
    withdrawn = archive.ledger().decided("withdraw")
    if not (standing := [entry for entry in entries if entry.number not in withdrawn]):
        raise VaultError(f"{source.name}/{entries[-1].file} is withdrawn already.")
    *earlier, entry = standing
    _record(archive, "withdraw", [entry.number])
    rest = f" {len(earlier)} earlier content(s) under that name stay; withdraw it again for each." if earlier else ""
    return f"{source.name}/{entry.file} is withdrawn. The next run leaves the vault as if it had never come.{rest}"


def _record(archive: Archive, action: Literal["accept", "withdraw"], entries: list[int]) -> None:
    ledger, now = archive.ledger(), datetime.now(UTC)
    ledger.decisions += [Decision(action=action, entry=entry, at=now) for entry in entries]
    archive.commit(ledger)


def _find(project: Project, vault: Vault, path: str, number: int | None) -> tuple[Source, list[Entry]]:
    """The entries of the one file that the path names, in full or by its end."""
    files: dict[str, tuple[Source, list[Entry]]] = {}
    for source in vault.sources.values():
        for entry in Archive(project, source.name).ledger().entries:
            if number in (None, entry.number):
                files.setdefault(f"{source.name}/{entry.file}", (source, []))[1].append(entry)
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
