"""What intake keeps of a source between runs. The archive and the model determine all of it."""

from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from vault_assets.archive.storage import write_text


class CacheFile(BaseModel):
    """A JSON file whose loss costs only time."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(exclude_defaults=True))


class FileState(BaseModel):
    """One row of the table `deliveries`."""

    file: str
    entry: int
    delivered_at: datetime | None
    received_at: datetime
    status: str
    sha256: str
    cause: str | None = None
    row_count: int | None = None
    rejected_count: int | None = None
    passed_over: int = 0
    is_history: bool = False
    first_reject: str | None = None
    """Its line and reason, unless a person has acknowledged the file's rejected rows."""
    delivery: str | None = None
    """The name of the published file that holds its rows."""
    last_ldts: datetime | None = None


class Summary(CacheFile):
    """The little that a sensor tick reads."""

    reviewed: str = ""
    """A fingerprint of the ledger and the model that were last reviewed."""
    recheck_at: datetime | None = None
    rows_version: str = ""
    """Changes when the loaded rows do."""
    audit_version: str = ""
    reported: int = 0
    """How many of the ledger's verdicts a run has reported."""
    decisions: int = 0
    """How many of the ledger's decisions the review knew."""
    last_received_at: datetime | None = None
    rejected: dict[str, tuple[int, str]] = {}
    """Of the files with rejected rows that nobody has acknowledged: their number, and the first."""
    refused: dict[str, str] = {}
    held: dict[str, str] = {}
    """The held files that wait for a person, with the cause."""
    overtaken: dict[str, str] = {}
    stopped: str | None = None
    """Why the source's tables must stay as they are."""

    def problems(self, source: str) -> list[str]:
        held = [f"{source}/{file} is held: {cause}" for file, cause in (self.held | self.refused).items()]
        return [self.stopped, *held] if self.stopped else held


class Details(CacheFile):
    reviewed: str = ""
    files: list[FileState] = []
