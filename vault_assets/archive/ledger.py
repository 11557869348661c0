"""The ledger of one source: what arrived, what the review made of it, and what people decided."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 3


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Copy(Record):
    """An object under files/."""

    sha256: str
    """Of the stored bytes; also the object's name."""
    is_compressed: bool = False
    base: str | None = None
    """The compressed object from which this one holds only the difference."""
    starts: list[int] = []
    """Where the prefix of each of its frames starts in the base."""
    is_stripped: bool = False
    """Whether an erasure has left only the file's other rows, as Parquet."""
    rows_left: bool = True
    """False if it could not be read, and was given up whole."""

    @property
    def objects(self) -> list[str]:
        return [self.sha256, *filter(None, [self.base])]


class Entry(Record):
    """One content of one file."""

    number: int
    batch: int
    """Entries that were taken in together share a batch."""
    file: str
    sha256: str
    size: int
    stored: Copy
    received_at: datetime
    time: datetime | None = None
    """The delivery's time. It has no offset if the path gave none: the source's zone then applies."""
    is_dated: bool = True
    """False if the time is only the file's modification time."""
    unclear: str | None = None
    """Why the path gives no time."""
    modified: datetime | None = None
    unpacked_sha256: str | None = None
    """Of a .gz or .zst file."""
    corrects: str | None = None
    """The path of the file that this one stands in for, where that was moved or compressed."""
    replaces: list[int] = []
    """Held entries that this one puts right."""
    copy_of: int | None = None
    """An entry with the same content, if this undated file may be a mere copy of it."""
    continues: int | None = None
    """The entry with which this undated file's bytes begin, if that was written a short while before."""
    is_history: bool = False
    """Whether it is the read of the source's `history`."""
    whole_of: str | None = None
    """A marker's folder, of which the entries of this batch and time are all the files, whatever came before."""

    @property
    def content(self) -> str:
        return self.unpacked_sha256 or self.sha256

    @property
    def slot(self) -> str:
        """Within a delivery, a later entry takes the place of an earlier one with the same slot."""
        return self.corrects or self.file


class Move(Record):
    """An archived content that was seen under another path."""

    file: str
    sha256: str
    entry: int


class Decision(Record):
    action: Literal["accept", "withdraw", "restore", "date"]
    entry: int
    at: datetime
    time: datetime | None = None
    """The delivery's time, as `date` gives it."""
    reason: str | None = None
    """Why, in the person's words."""


class Verdict(Record):
    status: Literal["loaded", "held", "ignored"]
    entries: list[int]
    at: datetime
    cause: str | None = None
    is_suspect: bool = False
    """Whether it was held for what its rows show."""
    replaces: list[int] = []
    """The entries that turned out to be only the beginning of this one."""


class Conclusion(Record):
    """What one file left open, and other files or a person have settled.

    day_order   `value` says whether the entry's dates are read day first or month first
    clock       in the paths of the series `value`, the number after the date is a time of day
    restart     the source's log started again with the entry's rows, at the time `value`
    same_log    the entry's positions are right, though they look like a restart
    """

    kind: Literal["day_order", "clock", "restart", "same_log"]
    entry: int
    value: str
    at: datetime


class Reading(Record):
    """The source's settings, under which its loaded deliveries are read from this time on."""

    at: datetime
    settings: dict[str, Any] | None
    """None once a person has confirmed that the source is gone."""
    tables: list[str] = []
    """The hubs, links and satellites that the source feeds."""


class Stripped(Record):
    """One search of the source's files for erased people."""

    at: datetime
    version: str
    rows: int = 0
    files: int = 0
    """How many were changed."""
    suspects: list[int] = []
    """The entries that were held for what their rows showed. With fewer rows, they might pass."""
    unread: dict[int, str] = {}
    """The entries that could not be searched, with the cause."""
    is_finished: bool = False
    """Whether the old copies and the cache are gone too."""


class Ledger(Record):
    """The lists are only ever added to. Only an erasure changes an entry, by giving it another copy."""

    format: int = FORMAT
    entries: list[Entry] = []
    moves: list[Move] = []
    decisions: list[Decision] = []
    verdicts: list[Verdict] = []
    conclusions: list[Conclusion] = []
    readings: list[Reading] = []
    stripped: list[Stripped] = []
    markers: dict[str, float] = {}
    """The modification time of each marker file, when it was last seen."""

    def entry(self, number: int) -> Entry:
        return self.entries[number - 1]

    def latest(self) -> dict[str, Entry]:
        return {entry.file: entry for entry in self.entries}

    def next_batch(self) -> int:
        return self.entries[-1].batch + 1 if self.entries else 1

    def add(self, **fields: Any) -> Entry:
        self.entries.append(Entry(number=len(self.entries) + 1, received_at=datetime.now(UTC), **fields))
        return self.entries[-1]

    def decide(self, action: Any, entries: Iterable[int], **fields: Any) -> None:
        now = datetime.now(UTC)
        self.decisions += [Decision(action=action, entry=entry, at=now, **fields) for entry in entries]

    def judge(self, status: Any, entries: Iterable[int], **fields: Any) -> Verdict:
        self.verdicts.append(Verdict(status=status, entries=list(entries), at=datetime.now(UTC), **fields))
        return self.verdicts[-1]

    def conclude(self, kind: Any, entry: Entry, value: str, at: datetime | None = None) -> None:
        self.conclusions.append(Conclusion(kind=kind, entry=entry.number, value=value, at=at or datetime.now(UTC)))

    def concluded(self, kind: str) -> dict[int, str]:
        """The last conclusion of that kind for each entry."""
        return {each.entry: each.value for each in self.conclusions if each.kind == kind}

    def restarts(self) -> list[datetime]:
        """When the source's log started again, in UTC without an offset. Withdrawing a file takes its restart back."""
        withdrawn, restarts = self.withdrawn(), (each for each in self.conclusions if each.kind == "restart")
        return sorted({datetime.fromisoformat(each.value) for each in restarts if each.entry not in withdrawn})

    def withdrawn(self) -> set[int]:
        last = {each.entry: each.action for each in self.decisions if each.action in ("withdraw", "restore")}
        return {entry for entry, action in last.items() if action == "withdraw"}

    def accepted(self) -> set[int]:
        return {each.entry for each in self.decisions if each.action == "accept"}

    def given_times(self) -> dict[int, datetime]:
        return {each.entry: each.time for each in self.decisions if each.time}

    def last_verdicts(self) -> dict[int, Verdict]:
        """By entry. One that a person gave another time is a new delivery, so its earlier verdicts do not count."""
        dated_at = {each.entry: each.at for each in self.decisions if each.time}
        last = {entry: verdict for verdict in self.verdicts for entry in verdict.entries}
        return {entry: verdict for entry, verdict in last.items() if verdict.at >= dated_at.get(entry, verdict.at)}

    def as_known_at(self, time: datetime) -> "Ledger":
        known = {
            "entries": [each for each in self.entries if each.received_at <= time],
            "decisions": [each for each in self.decisions if each.at <= time],
            "verdicts": [each for each in self.verdicts if each.at <= time],
            "conclusions": [each for each in self.conclusions if each.at <= time],
        }
        return self.model_copy(update=known)

    def version(self) -> list[object]:
        """Changes with everything that the review depends on."""
        lists = (self.entries, self.decisions, self.verdicts, self.conclusions, self.readings, self.stripped)
        return [self.format, *((len(records), records and records[-1].model_dump()) for records in lists)]
