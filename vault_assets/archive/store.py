"""The archive of one source: every delivered file as received, and the ledger."""

import json
from collections.abc import Iterable
from pathlib import Path

from vault_assets.archive.checksums import Checksums
from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.archive.storage import Folder
from vault_assets.model.errors import VaultError
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project

FORMAT = 1
_LEDGER = "ledger.json"


class ArchiveError(VaultError):
    """The archive cannot be trusted, so no table may be touched."""


class Archive:
    def __init__(self, project: Project, source: str) -> None:
        self.source = source
        self.folder = Folder(project.archive_url) / source
        self.files = self.folder / "files"
        self.memory = project.cache / "sources" / source / "archive.json"

    def damaged(self, cause: str) -> ArchiveError:
        return ArchiveError(f"The archive at {self.folder.url} is damaged: {cause}. Restore it from your backup.")

    def ledger(self) -> Ledger:
        content = self.folder.read(_LEDGER)
        if content is None:
            if any(not name.startswith(".") for name in self.files.files()):
                raise self.damaged(f"{_LEDGER} is missing")
            return Ledger()
        try:
            document = json.loads(content)
            if document["format"] > FORMAT:
                raise ArchiveError(
                    f"The archive at {self.folder.url} has format version {document['format']}, and this release "
                    f"reads up to {FORMAT}. Upgrade vault-assets."
                )
            if document.pop("checksum") != fingerprint(document):
                raise self.damaged(f"{_LEDGER} does not match its checksum")
            return Ledger.model_validate(document)
        except (ValueError, KeyError, TypeError):
            raise self.damaged(f"{_LEDGER} cannot be read") from None

    def commit(self, ledger: Ledger) -> None:
        document = ledger.model_dump(mode="json")
        self.folder.write(_LEDGER, json.dumps(document | {"checksum": fingerprint(document)}, indent=1))

    def keep(self, copy: Path, sha256: str) -> None:
        """Move a file in. It counts once a committed ledger names it."""
        if self.folder.read(_LEDGER) is None:
            self.commit(Ledger())
        self.files.store(copy, sha256, move=True)

    def fetch(self, entry: Entry, scratch: Path) -> Path:
        return self.files.fetch(entry.sha256, scratch)

    def trust(self, written: Iterable[str]) -> None:
        """Spare files that were hashed on their way in a second reading."""
        checksums, present = Checksums(self.files, self.memory), self.files.files()
        for sha256 in written:
            checksums.note(sha256, present[sha256], sha256)
        checksums.save(present)

    def verify(self, loaded: Iterable[tuple[int, str]] = ()) -> None:
        """Check that every file is whole, and that the ledger has each entry that the warehouse was loaded from."""
        entries = self.ledger().entries
        if missing := set(loaded) - {(entry.number, entry.sha256) for entry in entries}:
            raise ArchiveError(
                f"The warehouse was loaded from {len(missing)} file(s) of source {self.source} that the archive at "
                f"{self.folder.url} lacks. Restore the archive from your backup. To start afresh from the landing "
                "files instead, delete the warehouse."
            )
        checksums, present = Checksums(self.files, self.memory), self.files.files()
        for entry in entries:
            if entry.sha256 not in present:
                raise self.damaged(f"files/{entry.sha256}, the copy of {entry.file!r}, is missing")
            if checksums.of(entry.sha256, present[entry.sha256]) != entry.sha256:
                raise self.damaged(f"files/{entry.sha256}, the copy of {entry.file!r}, has changed")
        checksums.save(present)
