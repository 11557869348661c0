"""The ledger: what arrived for one source, and what people decided about it. It is only ever added to."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Entry(Record):
    """One content of one file."""

    number: int
    batch: int
    """Entries that were taken in together share a batch."""
    file: str
    sha256: str
    size: int
    time: datetime
    """The delivery's time. It has no offset if the path gave none: the source's zone then applies."""
    received_at: datetime

    def delivered_at(self, zone: str) -> datetime:
        return (self.time if self.time.tzinfo else self.time.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)


class Decision(Record):
    action: Literal["accept", "withdraw"]
    entry: int
    at: datetime


class Ledger(Record):
    format: int = 1
    entries: list[Entry] = []
    decisions: list[Decision] = []

    def latest(self) -> dict[str, Entry]:
        return {entry.file: entry for entry in self.entries}

    def next_batch(self) -> int:
        return self.entries[-1].batch + 1 if self.entries else 1

    def add(self, files: Mapping[str, tuple[str, int]], time: datetime, batch: int, now: datetime) -> None:
        """Enter one delivery's files, each with its checksum and size."""
        for file, (sha256, size) in files.items():
            number = len(self.entries) + 1
            entry = Entry(number=number, batch=batch, file=file, sha256=sha256, size=size, time=time, received_at=now)
            self.entries.append(entry)

    def decided(self, action: str) -> set[int]:
        """The entries on which the last word was this action."""
        last = {decision.entry: decision.action for decision in self.decisions}
        return {entry for entry, taken in last.items() if taken == action}
