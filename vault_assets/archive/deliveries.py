"""A source's deliveries, as its ledger alone gives them: which entries belong together, and which are loaded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import groupby
from typing import Literal

from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.archive.paths import Unmatched, delivery_time, natural_order, number_after_date
from vault_assets.model.entities import Source
from vault_assets.model.patterns import compile_pattern
from vault_assets.model.zones import to_utc

CLOCK_SKEW = timedelta(minutes=10)
HISTORY_TIME = datetime(1900, 1, 2, tzinfo=UTC)
"""Where a source's `history` stands among its deliveries: before all of them."""
UNMATCHED = "it matches no pattern of `files`"

Status = Literal["loaded", "held", "replaced", "withdrawn", "ignored", "new"]


@dataclass(frozen=True)
class Revision:
    """A delivery as it stood after one batch: one entry for each of its files, in the order of their paths."""

    time: datetime
    entries: tuple[Entry, ...]

    @property
    def is_history(self) -> bool:
        return self.entries[0].is_history

    @cached_property
    def numbers(self) -> frozenset[int]:
        return frozenset(entry.number for entry in self.entries)


class Deliveries:
    def __init__(self, source: Source, ledger: Ledger) -> None:
        self.source, self.ledger = source, ledger
        self.withdrawn, self.verdicts, self.given = ledger.withdrawn(), ledger.last_verdicts(), ledger.given_times()
        self.times: dict[int, datetime] = {}
        """In UTC, by entry."""
        self.undated: set[int] = set()
        """The entries that have only a modification time."""
        self.unclear: dict[int, str] = {}
        self.unmatched: set[int] = set()
        self.series_with_clock = set(ledger.concluded("clock").values())
        for entry in ledger.entries:
            self._find_time(entry)
        if source.spec.feed == "dms":
            self._put_full_load_first()
        live = [entry for entry in ledger.entries if entry.number not in self.withdrawn]
        self.replaced = {number for entry in live for number in entry.replaces}
        for verdict in (each for each in ledger.verdicts if each.replaces):
            self.replaced.update(() if self.withdrawn.intersection(verdict.entries) else verdict.replaces)
        by_time = defaultdict[datetime, list[Entry]](list)
        for entry in live:
            if entry.number in self.times and entry.number not in self.replaced:
                by_time[self.times[entry.number]].append(entry)
        self.by_time = dict(sorted(by_time.items()))

    def revisions(self, time: datetime) -> Iterator[Revision]:
        """The newest first."""
        batches = [list(batch) for _, batch in groupby(self.by_time[time], key=lambda entry: entry.batch)]
        for count in range(len(batches), 0, -1):
            yield Revision(time, _files_after(batches[:count]))

    def is_loaded(self, revision: Revision) -> bool:
        return all(self.verdict_on(entry) == "loaded" for entry in revision.entries)

    def verdict_on(self, entry: Entry) -> str | None:
        verdict = self.verdicts.get(entry.number)
        return verdict.status if verdict else None

    @cached_property
    def latest(self) -> dict[datetime, Revision]:
        return {time: next(self.revisions(time)) for time in self.by_time}

    @cached_property
    def loaded(self) -> dict[datetime, Revision]:
        """Of each delivery, the newest revision whose entries were all judged fit, in the order of time."""
        standing = {
            time: latest if self.is_loaded(latest) else next(filter(self.is_loaded, self.revisions(time)), None)
            for time, latest in self.latest.items()
        }
        return {time: revision for time, revision in standing.items() if revision}

    @cached_property
    def statuses(self) -> dict[int, Status]:
        statuses: dict[int, Status] = {entry.number: "replaced" for entry in self.ledger.entries}
        statuses |= dict.fromkeys(self.unclear.keys() - self.replaced, "held")
        statuses |= dict.fromkeys(self.unmatched, "ignored")
        for entry in (entry for revision in self.latest.values() for entry in revision.entries):
            verdict = self.verdicts.get(entry.number)
            statuses[entry.number] = "new" if not verdict else "ignored" if verdict.status == "ignored" else "held"
        statuses |= {number: "loaded" for revision in self.loaded.values() for number in revision.numbers}
        return statuses | dict.fromkeys(self.withdrawn, "withdrawn")

    def cause(self, entry: Entry) -> str | None:
        """Why it is held or ignored."""
        if self.statuses[entry.number] not in ("held", "ignored"):
            return None
        if entry.number in self.unmatched:
            return UNMATCHED
        verdict = self.verdicts.get(entry.number)
        return (verdict and verdict.cause) or self.unclear.get(entry.number) or "another part of its delivery is held"

    def holds(self) -> tuple[dict[str, str], dict[str, str]]:
        """The causes by file: of the holds that wait for a person, and of those that a later snapshot has overtaken."""
        waiting, overtaken = dict[str, str](), dict[str, str]()
        for entry in self.ledger.entries:
            if self.statuses[entry.number] == "held":
                causes = overtaken if self._is_overtaken(entry) else waiting
                causes[entry.file] = ". Also: ".join(filter(None, (causes.get(entry.file), self.cause(entry))))
        return waiting, overtaken

    def _is_overtaken(self, entry: Entry) -> bool:
        """Whether it is a snapshot, and one that is later and came later is loaded."""
        if self.source.kind != "snapshot" or not (time := self.times.get(entry.number)):
            return False
        time = min(time, entry.received_at) if entry.number in self.undated else time
        later = (revision for other, revision in reversed(self.loaded.items()) if other > time)
        return any(each.batch > entry.batch for revision in later for each in revision.entries)

    def _find_time(self, entry: Entry) -> None:
        spec, number = self.source.spec, entry.number
        time, is_dated, unclear = entry.time, entry.is_dated, entry.unclear
        if number in self.given:
            time, is_dated = self.given[number], True
        elif spec.files and not entry.is_history:
            try:
                matched = delivery_time(spec, entry.file if self._matches(entry.file) else entry.slot)
                time, is_dated = matched or (entry.modified or time if is_dated else time), bool(matched)
            except Unmatched:
                self.unmatched.add(number)
                return
            except ValueError as error:
                time, unclear = None, str(error)
        elif time and self.series_with_clock:
            found = number_after_date(entry.slot)
            if found and found.clock and found.series in self.series_with_clock:
                time = datetime.combine(time, found.clock, time.tzinfo)
        if not time:
            self.unclear[number] = unclear or "its path gives no time"
            return
        self.times[number] = to_utc(time, spec.timezone)
        if not is_dated:
            self.undated.add(number)

    def _matches(self, path: str) -> bool:
        return any(compile_pattern(pattern).fullmatch(path) for pattern in self.source.spec.files)

    def _put_full_load_first(self) -> None:
        """DMS's full load has no time in its name, and all change files follow it. One that is done again is held."""
        first_change = min(
            (time for number, time in self.times.items() if number not in self.undated and time > HISTORY_TIME),
            default=None,
        )
        firsts = {entry.slot: entry.number for entry in self.ledger.entries[::-1] if entry.number in self.undated}
        for slot, number in firsts.items():
            if slot.rpartition("/")[2].startswith("LOAD"):
                self.undated.remove(number)
                if first_change:
                    self.times[number] = min(self.times[number], first_change - timedelta.resolution)


def _files_after(batches: Sequence[Sequence[Entry]]) -> tuple[Entry, ...]:
    files: dict[str, Entry] = {}
    for batch in batches:
        if folders := tuple({entry.whole_of for entry in batch if entry.whole_of is not None}):
            files = {slot: entry for slot, entry in files.items() if not slot.startswith(folders)}
        files |= {entry.slot: entry for entry in batch}
    return tuple(files[slot] for slot in (sorted(files, key=natural_order) if len(files) > 1 else files))
