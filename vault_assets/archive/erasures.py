"""The people who were erased. One file serves all sources, so an erasure is either decided or it is not."""

import secrets
from datetime import datetime
from typing import Self

from pydantic import Field, ValidationError

from vault_assets.archive.ledger import Record
from vault_assets.archive.storage import Folder
from vault_assets.archive.store import ArchiveError
from vault_assets.archive.writer import Writer
from vault_assets.model.project import Project

_FILE = "erasures.json"


class Erasure(Record):
    at: datetime
    hub: str
    ignore_case: bool
    hashes: list[str]
    """Of each key, with the salt."""


class Erasures(Record):
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    decided: list[Erasure] = []

    @classmethod
    def of(cls, project: Project) -> Self:
        folder = Folder(project.archive_url)
        try:
            return cls.model_validate_json(folder.read(_FILE) or "{}")
        except ValidationError:
            raise ArchiveError(
                f"The archive at {folder.url} is damaged: {_FILE} cannot be read. Restore it from your backup."
            ) from None

    def commit(self, project: Project) -> None:
        Writer(project).claim()
        Folder(project.archive_url).write(_FILE, self.model_dump_json())
