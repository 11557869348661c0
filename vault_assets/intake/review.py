"""Judge the deliveries that are not loaded, each against the loaded ones around it, and enter the verdicts."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from datetime import datetime

from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.intake.deliveries import CLOCK_SKEW, Deliveries, Revision
from vault_assets.intake.guards import Guards, Hold
from vault_assets.intake.large_snapshots import read_changes
from vault_assets.intake.parts import Parts


class Review:
    def __init__(self, ledger: Ledger, parts: Parts, now: datetime) -> None:
        self.ledger, self.parts, self.source, self.now = ledger, parts, parts.source, now
        self.deliveries = Deliveries(self.source, ledger)
        self.guards, self.accepted = Guards(self.deliveries, parts), ledger.accepted()
        self.loaded, self.all_times = dict(self.deliveries.loaded), list(self.deliveries.latest)
        self.loaded_times = list(self.loaded)
        self.holds: dict[int, Hold] = {}
        """By entry."""
        self.recheck_at: datetime | None = None
        """When a delivery that is dated ahead comes due."""

    def run(self) -> None:
        deliveries = self.deliveries
        waiting = [time for time, latest in deliveries.latest.items() if not deliveries.is_loaded(latest)]
        while waiting:  # one that loads is a new neighbour for those before it that were held
            still_held = [time for time in waiting if not self._review(time)]
            waiting = still_held if len(still_held) < len(waiting) else []
        for number, cause in deliveries.unclear.items():
            if deliveries.statuses[number] == "held":
                command = self.guards.give_time(self.ledger.entry(number))
                remedy = f"rename it with a date such as 2026-01-05, set `files`, or run {command}"
                self.holds[number] = Hold(f"{cause}; {remedy}", can_accept=False)
        for number, hold in self.holds.items():
            status, last = "ignored" if hold.is_ignored else "held", deliveries.verdicts.get(number)
            if not last or (last.status, last.cause) != (status, hold.cause):
                self.ledger.judge(status, [number], hold.cause, hold.is_suspect)

    def _review(self, time: datetime) -> bool:
        """Load the newest revision that passes. Returns whether that is the latest."""
        for age, revision in enumerate(self.deliveries.revisions(time)):
            if not (new := [entry for entry in revision.entries if self.deliveries.verdict_on(entry) != "loaded"]):
                return False
            if not (holds := self._judge(revision, new)):
                self._load(revision, new)
                return age == 0
            if age == 0:
                self.holds |= holds
        return False

    def _load(self, revision: Revision, new: list[Entry]) -> None:
        self.ledger.judge("loaded", [entry.number for entry in new])
        for entry in new:
            self.deliveries.verdicts[entry.number] = self.ledger.verdicts[-1]
            self.holds.pop(entry.number, None)
        if revision.time not in self.loaded:
            insort(self.loaded_times, revision.time)
        self.loaded[revision.time] = revision

    def _judge(self, revision: Revision, new: list[Entry]) -> dict[int, Hold]:
        """A hold for each new entry, or none."""
        read_changes(self.parts, self._loaded_beside(revision.time)[0], revision)
        guards, causes = (
            self.guards,
            {entry.number: self.parts.facts(entry, revision.time).unreadable for entry in revision.entries},
        )
        if broken := next((entry for entry in revision.entries if causes[entry.number]), None):
            other = Hold(f"{broken.file!r} of the same delivery is unreadable", can_accept=False)
            return {e.number: guards.unreadable(e, cause) if (cause := causes[e.number]) else other for e in new}
        hold = guards.counter_or_clock(new[-1]) or guards.shared_keys(revision, new[-1])
        if not hold and not self.accepted.issuperset(entry.number for entry in new):
            hold = next(filter(None, self._suspicions(revision, new[-1])), None) or self._held_before_erasure(new)
        return {entry.number: hold for entry in new} if hold else {}

    def _suspicions(self, revision: Revision, entry: Entry) -> Iterator[Hold | None]:
        guards, time, replaced = self.guards, revision.time, self.loaded.get(revision.time)
        before, after = self._loaded_beside(time)
        is_undated = entry.number in self.deliveries.undated
        yield self._future(time, entry)
        if is_undated and entry.copy_of:
            yield self._copy(revision, entry, entry.copy_of)
        yield guards.content(revision, entry)
        if revision.is_history:
            return
        if self.source.spec.is_folder and not self.source.spec.files:
            yield (
                self._undated_among_dated(revision, entry)
                if is_undated
                else self._dated_before_undated(revision, entry)
            )
        if self.source.kind != "snapshot":
            yield guards.correction(replaced, revision, entry) if replaced else None
            return
        if is_undated and entry.whole_of is None:
            yield guards.loose_part(revision, [*self._neighbours(time), *filter(None, [before])])
        if previous := before or (None if after else replaced):
            yield guards.deletions(previous, revision, entry)
        elif replaced:
            yield guards.cut_off(replaced, revision, guards.lacking_keys(replaced, revision)[0], entry)
        if after:
            yield guards.deletions_after(before, revision, after, entry)

    def _held_before_erasure(self, new: list[Entry]) -> Hold | None:
        suspects = {number for each in self.ledger.stripped for number in each.suspects}
        if not suspects.issuperset(entry.number for entry in new):
            return None
        return self.guards.suspect("it was held before an erasure took away rows that it was judged by", new[-1])

    def _loaded_beside(self, time: datetime) -> tuple[Revision | None, Revision | None]:
        times = self.loaded_times
        before, after = times[: bisect_left(times, time)][-1:], times[bisect_right(times, time) :][:1]
        return self.loaded[before[0]] if before else None, self.loaded[after[0]] if after else None

    def _neighbours(self, time: datetime) -> list[Revision]:
        """Loaded or not."""
        index = bisect_left(self.all_times, time)
        return [self.deliveries.latest[each] for each in self.all_times[max(index - 1, 0) : index + 2] if each != time]

    def _future(self, time: datetime, entry: Entry) -> Hold | None:
        # An undated file with a wrong clock must not come back over the contents that followed it.
        is_followed = entry.number in self.deliveries.undated and self.guards.latest[entry.file] is not entry
        if (due := time - CLOCK_SKEW) <= (self.guards.latest[entry.file].received_at if is_followed else self.now):
            return None
        if not is_followed:
            self.recheck_at = min(due, self.recheck_at or due)
        return self.guards.future(time, entry)

    def _copy(self, revision: Revision, entry: Entry, number: int) -> Hold:
        """Archived bytes under another name and modification time."""
        original, time = self.ledger.entry(number), revision.time
        same = [each for each, other in self.loaded.items() if any(e.content == entry.content for e in other.entries)]
        if same:
            nearest = max((each for each in same if each < time), default=min(same))
            between = [other for each, other in self.loaded.items() if min(nearest, time) < each < max(nearest, time)]
            if not self.guards.order_matters(revision, between):
                return Hold(f"it has the content of {original.file!r}, and would change nothing", is_ignored=True)
        cause = f"it has the content of {original.file!r}, so it is a copy, or the source has gone back to those values"
        accept, withdraw = (self.guards.command(action, entry) for action in ("accept", "withdraw"))
        return Hold(f"{cause}. For a copy, run {withdraw}; to load it, run {accept}")

    def _is_undated(self, revision: Revision) -> bool:
        return revision.entries[0].number in self.deliveries.undated

    def _undated_among_dated(self, revision: Revision, entry: Entry) -> Hold | None:
        """A modification time only says that the content is no newer, so it could belong before a dated delivery."""
        dated = []
        for index in reversed(range(bisect_left(self.all_times, revision.time))):
            other = self.deliveries.latest[time := self.all_times[index]]
            if not (self._is_undated(other) or other.is_history):
                dated.append(other)
            elif time in self.loaded:
                break
        if not self.guards.order_matters(revision, dated):
            return None
        return Hold(
            f"it has no time in its path, and it matters whether it comes before or after "
            f"{dated[0].entries[0].file!r}. Run {self.guards.give_time(entry)}, or rename it with a date"
        )

    def _dated_before_undated(self, revision: Revision, entry: Entry) -> Hold | None:
        later = (self.loaded[time] for time in self.loaded_times[bisect_right(self.loaded_times, revision.time) :])
        undated = [each for each in later if self._is_undated(each) and each.entries[0].number not in self.accepted]
        if not self.guards.order_matters(revision, undated):
            return None
        other = undated[0].entries[0]
        return Hold(
            f"it would come before {other.file!r}, which has only a modification time ({undated[0].time:%F %R} UTC). "
            f"If that is so, run {self.guards.command('accept', entry)}; if not, run {self.guards.give_time(other)}"
        )
