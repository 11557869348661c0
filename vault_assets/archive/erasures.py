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


class Part(Record):
    """Where a source's rows have one part of a key."""

    type: str = "text"
    column: str | None = None
    headers: list[str] = []
    sql: str | None = None
    constant: str | None = None


class Carrier(Record):
    """A role in which a source carries the erased keys. Its parts are in the order in which the keys were hashed."""

    source: str
    role: str
    parts: list[Part]
    is_retyped: bool = False
    """Whether a part has had another type since the erasure."""


class Erasure(Record):
    at: datetime
    hub: str
    """The hub's name at the time, which is hashed with each key."""
    ignore_case: bool
    hashes: list[str]
    """Of each key, with the salt."""
    other_forms: dict[str, list[str]] = {}
    """The hashes of the keys as another model would write them: without case, without type, or without both."""
    hub_now: str | None = None
    key: list[str] = []
    carriers: list[Carrier] = []
    """These three say where vault.yml last had the keys, so that the erasure can follow a change to it."""
    has_no_hub: bool = False
    """Whether a person has confirmed that vault.yml no longer has the hub."""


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
