"""What the rest of the product learns of a source without reading its files. Both are kept in the source's cache."""

from datetime import datetime

from pydantic import BaseModel

from vault_assets.model.fingerprint import fingerprint


class FileState(BaseModel):
    """One row of the table `deliveries`."""

    file: str
    entry: int
    delivered_at: datetime | None
    received_at: datetime
    status: str
    sha256: str
    cause: str | None = None
    reason: str | None = None
    row_count: int | None = None
    rejected_count: int | None = None
    passed_over: int = 0
    is_history: bool = False
    first_reject: str | None = None
    """Its line and reason, unless a person has acknowledged the file's rejected rows."""
    drift: str | None = None
    """How the file is unlike the source's others, unless a person has acknowledged that."""
    delivery: str | None = None
    """The name of the exported file that holds its rows."""
    last_ldts: datetime | None = None


class Summary(BaseModel):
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
    drift: dict[str, str] = {}
    refused: dict[str, str] = {}
    held: dict[str, str] = {}
    """The held files that wait for a person, with the cause."""
    overtaken: dict[str, str] = {}
    stopped: str | None = None
    """Why the source's tables must stay as they are."""

    def describe(self, files: list[FileState], definition: str, is_private: bool) -> None:
        """Sum up an export."""
        loaded = [file for file in files if file.status == "loaded"]
        self.last_received_at = max((file.received_at for file in loaded), default=None)
        self.rejected = {
            each.file: (each.rejected_count or 0, each.first_reject) for each in loaded if each.first_reject
        }
        self.drift = {each.file: each.drift for each in loaded if each.drift}
        self.rows_version = fingerprint(definition, sorted({file.delivery for file in files if file.delivery}))
        listing = [file.model_dump_json(exclude={"first_reject", "drift"}) for file in files]
        self.audit_version = fingerprint(self.rows_version, listing, is_private)

    def problems(self, source: str) -> list[str]:
        held = [f"{source}/{file} is held: {cause}" for file, cause in (self.held | self.refused).items()]
        return [self.stopped, *held] if self.stopped else held


class Details(BaseModel):
    files: list[FileState] = []
