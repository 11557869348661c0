"""What every kind of source answers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from vault_assets.archive.ledger import Ledger
from vault_assets.archive.store import Archive, Strip
from vault_assets.intake.scratch import ScratchDb

NOT_SEARCHED = "it is not archived, as it cannot be searched for erased people"


@dataclass
class Finding:
    """What lies at a source and is not archived, by the file's or the table's name."""

    token: str | None = None
    """Stands for what is ready."""
    ready: list[str] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """What cannot be archived, with the cause."""
    unmatched: list[str] = field(default_factory=list)
    not_taken: list[str] = field(default_factory=list)
    """What would be ready, if this vault were the archive's writer."""


@dataclass(frozen=True)
class Collecting:
    """What collecting works with."""

    archive: Archive
    ledger: Ledger
    scratch: ScratchDb
    strip: Strip | None
    """Removes erased people from what arrives."""
    is_thorough: bool = False
    """Whether to read a table even if its probe shows no change."""


class Origin(Protocol):
    def look(self, ledger: Ledger, now: datetime, *, remember: bool) -> Finding: ...

    def collect(self, into: Collecting) -> Finding:
        """Archive what is ready, and commit the ledger. Returns what is left."""
