"""What the last review made of a source. It is a cache: the archive and the model determine it."""

from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from vault_assets.archive.ledger import Ledger
from vault_assets.archive.storage import write_text
from vault_assets.intake.reading import Facts, read_definition
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project


class CacheFile(BaseModel):
    """A JSON file whose loss costs only time."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json())


class FileState(BaseModel):
    file: str
    entry: int
    delivered_at: datetime
    received_at: datetime
    status: Literal["loaded", "held", "replaced", "withdrawn"]
    cause: str | None = None
    row_count: int | None = None
    rejected_count: int | None = None
    sha256: str
    delivery: str | None = None
    """The revision in which the file is loaded."""
    is_utf8: bool = False
    """Whether it is a text file that is loaded as UTF-8."""
    can_accept: bool = False
    """Whether `vault accept` would release it, or acknowledge its rejected rows."""


class Summary(CacheFile):
    """The little that a sensor tick reads."""

    reviewed: str = ""
    """What was reviewed: see `review_token`."""
    reviewed_at: datetime | None = None
    recheck_at: datetime | None = None
    rows_version: str = ""
    """Changes when the loaded deliveries do."""
    audit_version: str = ""
    newest_entry: int = 0
    """The last ledger entry that was loaded."""
    refused: dict[str, str] = {}
    held: dict[str, str] = {}
    """The held files that wait for a person, with the cause."""
    blocked: str | None = None
    """Why the source's tables must stay as they are."""

    def problems(self, source: str) -> list[str]:
        held = [f"{source}/{file} is held: {cause}" for file, cause in (self.held | self.refused).items()]
        return [self.blocked, *held] if self.blocked else held


class Details(CacheFile):
    definition: str = ""
    files: list[FileState] = []
    facts: dict[str, Facts] = {}
    loaded: list[str] = []
    changed_at: datetime | None = None
    """When the loaded deliveries last changed."""


def summary_file(project: Project, source: Source) -> Path:
    return project.cache / "sources" / source.name / "summary.json"


def details_file(project: Project, source: Source) -> Path:
    return project.cache / "sources" / source.name / "details.json"


def review_token(project: Project, source: Source, ledger: Ledger) -> str:
    last = [records[-1].model_dump() for records in (ledger.entries, ledger.decisions) if records]
    return fingerprint(read_definition(source), source.spec.max_shrink, len(ledger.decisions), last, project.typed_url)
