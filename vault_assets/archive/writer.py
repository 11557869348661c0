"""Which vault writes an archive. Any other vault that is pointed at it loads from it, and adds nothing."""

import os
import uuid
from functools import cached_property
from pathlib import Path

from vault_assets.archive.storage import Folder, write_text
from vault_assets.model.errors import VaultError, without_credentials
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import MODEL_FILE, Project

_WRITER = "writer"


class Writer:
    def __init__(self, project: Project) -> None:
        self.project, self.archive = project, Folder(project.archive_url)
        self.id_file = project.data / "vault.id"

    @cached_property
    def is_this_vault(self) -> bool:
        """An archive that names no writer goes to the first vault that writes, unless it lies in another vault."""
        if self.project.known_at:
            return False
        folder = Path(self.archive.root).resolve() if self.archive.is_local else None
        if folder == (self.project.data / "archive").resolve():
            return True
        if (named := self.named()) is not None:
            return named in (self._id(), self.project.shared_id)
        return not (folder and folder.parts[-2:] == ("data", "archive") and (folder.parents[1] / MODEL_FILE).exists())

    @property
    def notice(self) -> str:
        return (
            f"Another vault writes the archive at {without_credentials(self.archive.url)}, so this one loads from it "
            "and adds nothing. To make this one the writer, run `vault take-over`."
        )

    def claim(self) -> None:
        """Called before each write to the archive."""
        if not self.is_this_vault:
            raise VaultError(self.notice)
        self.take_over()

    def take_over(self) -> None:
        if self.named() != (own := os.environ.get("VAULT_WRITER") or self.project.shared_id or self.own_id()):
            self.archive.write(_WRITER, own)

    def own_id(self) -> str:
        """That of this copy of the project. It is made on first use."""
        if not self._id():
            write_text(self.id_file, uuid.uuid4().hex)
        return self._id()

    def named(self) -> str | None:
        content = self.archive.read(_WRITER)
        return None if content is None else content.decode()

    def _id(self) -> str:
        """The folder is part of it, so that a copy of a whole vault is another vault."""
        if given := os.environ.get("VAULT_WRITER"):
            return given
        return fingerprint(self.id_file.read_text(), self.project.data.resolve()) if self.id_file.exists() else ""
