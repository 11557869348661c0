"""What a landed file is to the ledger: known, moved, or a new entry."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from vault_assets.archive.deliveries import CLOCK_SKEW, Deliveries
from vault_assets.archive.ledger import Copy, Entry, Ledger, Move
from vault_assets.archive.paths import Unmatched, delivery_time, number_after_date, series_of, unpacked_path
from vault_assets.archive.storage import Stat
from vault_assets.model.entities import Source

_TICK = timedelta.resolution
_LONGEST_PAUSE = timedelta(hours=12)
"""Of a program that writes a file. After this, a longer content under the same name is another delivery."""


@dataclass
class Landed:
    """A file in the landing folder. Its checksums and its copy are filled in as they become known."""

    path: str
    stat: Stat
    time: datetime | None = None
    unclear: str | None = None
    is_unmatched: bool = False
    sha256: str = ""
    content: str = ""
    """The checksum of what it unpacks to."""
    stored: Copy | None = None
    continues: int | None = None

    @classmethod
    def at(cls, path: str, stat: Stat, source: Source) -> "Landed":
        try:
            return cls(path, stat, time=delivery_time(source.spec, path))
        except Unmatched:
            return cls(path, stat, is_unmatched=True)
        except ValueError as error:
            return cls(path, stat, unclear=str(error))

    @property
    def modified(self) -> datetime:
        return datetime.fromtimestamp(self.stat.modified, UTC)


def _name(path: str) -> str:
    return unpacked_path(path).rpartition("/")[2]


class Arrivals:
    def __init__(self, source: Source, ledger: Ledger, present: Collection[str]) -> None:
        self.source, self.ledger, self.present = source, ledger, present
        self.batch = ledger.next_batch()
        self.latest = ledger.latest()
        self.moves = {move.file: move for move in ledger.moves}
        self.sizes = {entry.size for entry in ledger.entries}
        self.is_indexed = False
        self.by_content, self.by_name = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
        self.last_at, self.slots = dict[datetime | None, Entry](), defaultdict[str, int](int)
        self.held, self.withdrawn, self.taken = set[int](), set[int](), set[datetime]()

    def known_entry(self, path: str, sha256: str) -> Entry | None:
        """The entry that the path was last seen with, if these are its bytes."""
        entry, move = self.latest.get(path), self.moves.get(path)
        if move and move.sha256 == sha256 and (not entry or entry.number == move.entry):
            return self.ledger.entry(move.entry)
        return entry if entry and entry.sha256 == sha256 else None

    def may_be_archived(self, path: str, stat: Stat) -> bool:
        """Whether it is worth reading the file to find out."""
        if stat.size in self.sizes or path in self.moves:
            return True
        self._index()
        is_packed = unpacked_path(path) != path
        return any(is_packed or entry.unpacked_sha256 for entry in self.by_name[_name(path)][-1:])

    def original_of(self, file: Landed) -> Entry | None:
        """The entry of which the file is only a moved, copied, renamed or compressed form."""
        if entry := self.latest.get(file.path):
            return entry if entry.content == file.content else None
        self._index()
        if self._puts_right(file):
            return None
        return next((entry for entry in self.by_content[file.content][::-1] if self._is_move(entry, file)), None)

    def may_continue(self, file: Landed) -> Entry | None:
        """The undated file's earlier content, if its writer may only have paused there."""
        earlier = self.latest.get(file.path)
        if not (earlier and earlier.modified) or earlier.is_dated or earlier.size >= file.stat.size:
            return None
        return earlier if file.modified - earlier.modified <= _LONGEST_PAUSE else None

    def note_move(self, file: Landed, original: Entry) -> None:
        self.moves[file.path] = move = Move(file=file.path, sha256=file.sha256, entry=original.number)
        self.ledger.moves.append(move)

    def enter(self, files: list[Landed], whole_of: str | None = None, not_before: datetime | None = None) -> None:
        """Add the files of one delivery to the ledger."""
        self._index()
        undated_time = None if files[0].time or files[0].unclear else self._undated_time(files, not_before)
        for file in files:
            fields = self._identity(file) | {"time": file.time or undated_time, "is_dated": not undated_time}
            earlier = self._earlier_content(file)
            if earlier and earlier.slot != file.path:
                fields["corrects"] = earlier.slot
            if earlier and earlier.is_dated and earlier.time and not self.source.spec.files:
                fields |= {"time": earlier.time, "is_dated": True, "unclear": None}
            replaced = self._puts_right(file)
            if whole_of is not None:
                replaced += [each for each in self.by_content[file.content] if self.was_held_alone(each)]
            elif undated_time and not earlier and (same := self.by_content[file.content]):
                fields["copy_of"] = same[-1].number
            entry = self.ledger.add(**fields, whole_of=whole_of, replaces=sorted({each.number for each in replaced}))
            self.latest[file.path] = entry
            self._add_to_index(entry)

    def was_held_alone(self, entry: Entry) -> bool:
        self._index()
        return entry.number in self.held and not entry.is_dated and entry.whole_of is None

    def _index(self) -> None:
        """Only where something is new: an idle look does without."""
        if not self.is_indexed:
            self.is_indexed = True
            deliveries = Deliveries(self.source, self.ledger)
            self.held = {number for number, status in deliveries.statuses.items() if status == "held"}
            self.withdrawn, self.taken = deliveries.withdrawn, set(deliveries.times.values())
            for entry in self.ledger.entries:
                self._add_to_index(entry)

    def _add_to_index(self, entry: Entry) -> None:
        self.by_content[entry.content].append(entry)
        self.by_name[_name(entry.file)].append(entry)
        self.last_at[entry.time] = entry
        self.slots[entry.slot] += 1

    def _identity(self, file: Landed) -> dict[str, Any]:
        return {
            "batch": self.batch,
            "file": file.path,
            "sha256": file.sha256,
            "size": file.stat.size,
            "stored": file.stored,
            "modified": file.modified,
            "unclear": file.unclear,
            "continues": file.continues,
            "unpacked_sha256": file.content if file.content != file.sha256 else None,
        }

    def path_time(self, path: str) -> datetime | None:
        return Landed.at(path, Stat(0, 0, 0), self.source).time

    def _is_filed_away(self, entry: Entry, file: Landed) -> bool:
        """Whether the file kept the part of its path that gave its time, whatever date its new folder has."""
        is_below = unpacked_path(file.path).endswith("/" + unpacked_path(entry.file))
        return is_below or (_name(file.path) == _name(entry.file) and bool(self.path_time(_name(file.path))))

    def _is_move(self, entry: Entry, file: Landed) -> bool:
        if file.is_unmatched:
            return True
        if not (entry.is_dated and entry.time and file.time):
            return _name(file.path) == _name(entry.file) or file.modified == (entry.modified or entry.time)
        if self._is_filed_away(entry, file):
            return True
        numbers = [number_after_date(path) for path in (entry.file, file.path)]
        if all(numbers) and len({each.series for each in numbers if each}) == 1 and numbers[0] != numbers[1]:
            return False  # they may be two hours' snapshots
        # In numbered increments, the third may bring back what the first had.
        is_next_part = self.source.kind == "changes" and series_of(file.path) == series_of(entry.file)
        if is_next_part and self.last_at[entry.time].slot != entry.slot and entry.number not in self.withdrawn:
            return False
        return file.time in (entry.time, self.path_time(entry.file))

    def _puts_right(self, file: Landed) -> list[Entry]:
        """The held entries that were renamed to this file, to give them a time or a place of their own."""

        def is_remedy(entry: Entry) -> bool:
            if not (entry.is_dated and entry.time):
                return True
            if (entry.file in self.present and self.latest[entry.file] is entry) or self._is_filed_away(entry, file):
                return False
            is_second_increment = self.source.kind != "snapshot" and self.slots[entry.slot] > 1
            return file.time != entry.time or (is_second_increment and _name(file.path) != _name(entry.file))

        held = [entry for entry in self.by_content[file.content] if entry.number in self.held]
        return list(filter(is_remedy, held)) if file.time else []

    def _earlier_content(self, file: Landed) -> Entry | None:
        """What the file follows: under its own path, under that path packed or unpacked, or before it was moved."""
        for entry in self.by_name[_name(file.path)][::-1]:
            if unpacked_path(entry.file) == unpacked_path(file.path) and entry.batch != self.batch:
                return entry
        original = self.ledger.entry(move.entry) if (move := self.moves.get(file.path)) else None
        is_gone = original and (original.file not in self.present or self.latest[original.file] is not original)
        return original if is_gone else None

    def _undated_time(self, files: list[Landed], not_before: datetime | None) -> datetime:
        """The modification time; but after the files' earlier contents, unless those had a wrong clock."""
        time = max(file.modified for file in files) if files[0].stat.modified else datetime.now(UTC)
        time = max(time, not_before or time)
        for file in files:
            for entry in self.by_name[_name(file.path)][::-1]:
                is_earlier = unpacked_path(entry.file) == unpacked_path(file.path) and not entry.is_dated
                if is_earlier and entry.time and entry.time <= entry.received_at + CLOCK_SKEW:
                    time = max(time, entry.time + _TICK)
                    break
        while time in self.taken:
            time += _TICK
        self.taken.add(time)
        return time
