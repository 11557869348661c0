"""Judge the deliveries that are not loaded, each against the loaded ones around it, and enter the verdicts."""

from collections.abc import Iterator
from datetime import datetime

from vault_assets.archive.deliveries import Deliveries, Revision
from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.intake.review.clocks import Clocks
from vault_assets.intake.review.content import ContentGuards
from vault_assets.intake.review.holds import Hold, Remedies
from vault_assets.intake.review.loaded import Loaded
from vault_assets.intake.review.row_order import OrderGuards
from vault_assets.intake.review.timing import TimeGuards
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.values import DAYS


def review(ledger: Ledger, typed: TypedFiles, now: datetime) -> "Review":
    """A conclusion about the times in paths regroups the deliveries, so the review then starts again."""
    while (done := Review(ledger, typed, now)).conclude_clocks():
        pass
    done.run()
    return done


class Review:
    def __init__(self, ledger: Ledger, typed: TypedFiles, now: datetime) -> None:
        self.ledger, self.typed, self.source = ledger, typed, typed.source
        self.deliveries = deliveries = Deliveries(self.source, ledger)
        self.waiting = [time for time, latest in deliveries.latest.items() if not deliveries.is_loaded(latest)]
        self.accepted, self.loaded, self.remedies = ledger.accepted(), Loaded(deliveries.loaded), Remedies(deliveries)
        self.content, self.clocks = ContentGuards(typed, self.remedies), Clocks(deliveries)
        self.timing = TimeGuards(deliveries, self.loaded, self.content, now)
        self.order = OrderGuards(deliveries, typed, self.remedies)
        self.known_fields: set[str] = set()
        self.day_orders: set[str] = set()
        """What the loaded files have, and have shown."""
        self.holds: dict[int, Hold] = {}
        """By entry."""

    def conclude_clocks(self) -> bool:
        """Returns whether a series of paths was found to have times of day."""
        for revision in map(self.deliveries.latest.__getitem__, self.waiting):
            entry = revision.entries[-1]
            is_readable = not any(facts.unreadable for facts in self.typed.facts_of(revision))
            by_rows = self.clocks.shown_by_rows(revision, self.content) if is_readable else None
            if series := by_rows or self.clocks.shown_by_names(entry):
                self.ledger.conclude("clock", entry, series)
                return True
        return False

    def run(self) -> None:
        deliveries, waiting = self.deliveries, self.waiting
        for revision in self.loaded if waiting else ():
            self._learn_from(revision)
        while waiting:  # one that loads is a new neighbour for those before it that were held
            still_held = [time for time in waiting if not self._review(time)]
            waiting = still_held if len(still_held) < len(waiting) else []
        for number, cause in deliveries.unclear.items():
            if deliveries.statuses[number] == "held":
                command = self.remedies.give_time(self.ledger.entry(number))
                remedy = f"rename it with a date such as 2026-01-05, set `files`, or run {command}"
                self.holds[number] = Hold(f"{cause}; {remedy}", can_accept=False)
        for number, hold in self.holds.items():
            status, last = "ignored" if hold.is_ignored else "held", deliveries.verdicts.get(number)
            if not last or (last.status, last.cause) != (status, hold.cause):
                self.ledger.judge(status, [number], cause=hold.cause, is_suspect=hold.is_suspect)

    def _learn_from(self, revision: Revision) -> None:
        self.order.note_loaded(revision)
        for facts in self.typed.facts_of(revision) if not revision.is_history else ():
            self.known_fields.update(facts.fields)
            self.day_orders.update(each for each in facts.shown if each in DAYS.readings)

    def _review(self, time: datetime) -> bool:
        """Load the newest revision that passes. Returns whether that is the latest."""
        for age, revision in enumerate(self.deliveries.revisions(time)):
            if not (new := [entry for entry in revision.entries if self.deliveries.verdict_on(entry) != "loaded"]):
                return False
            if not (holds := self._load_unless_held(revision, new)):
                return age == 0
            if age == 0:
                self.holds |= holds
        return False

    def _load_unless_held(self, revision: Revision, new: list[Entry]) -> dict[int, Hold]:
        """Returns a hold for each new entry, or none."""
        if holds := self._unreadable(revision, new):
            return holds
        beginnings = [
            each.continues for each in new if each.continues and self._was_unfinished(each.continues, revision)
        ]
        unfinished = [self.loaded.by_time[time] for time in self._times_of(beginnings) if time in self.loaded.by_time]
        for each in unfinished:
            self.loaded.remove(each)
        if hold := next(filter(None, self._doubts(revision, new)), None):
            for each in unfinished:
                self.loaded.add(each)
            return {entry.number: hold for entry in new}
        verdict = self.ledger.judge("loaded", [entry.number for entry in new], replaces=beginnings)
        for entry in new:
            self.deliveries.verdicts[entry.number] = verdict
            self.holds.pop(entry.number, None)
        self.loaded.add(revision)
        self._learn_from(revision)
        return {}

    def _unreadable(self, revision: Revision, new: list[Entry]) -> dict[int, Hold]:
        typed, time, causes, numbers = self.typed, revision.time, {}, {entry.number for entry in new}
        for entry in new:
            if typed.facts(entry, time).has_unclear_days and len(self.day_orders) == 1:
                typed.settle_days(entry, time, *self.day_orders)
        for entry in revision.entries:
            facts = typed.facts(entry, time)
            # No setting can change how a file is read once an erasure has rewritten it, so there a person may decide.
            if cause := facts.unreadable or (entry.number in numbers and not entry.stored.is_stripped and facts.doubt):
                causes[entry.number] = self.remedies.unreadable(entry, cause)
        if not causes:
            return {}
        other = Hold(f"{self.ledger.entry(min(causes)).file!r} of the same delivery is unreadable", can_accept=False)
        return {entry.number: causes.get(entry.number, other) for entry in new}

    def _times_of(self, numbers: list[int]) -> set[datetime]:
        return {self.deliveries.times[number] for number in numbers}

    def _was_unfinished(self, number: int, revision: Revision) -> bool:
        """Whether the entry with which a longer file begins was taken in while its writer paused.

        A file that grows by new rows begins with its earlier content too, but that lacked no key that returns.
        """
        time = self.deliveries.times.get(number)
        if not time or number in self.accepted or number in self.deliveries.withdrawn or time == revision.time:
            return False
        if not (beginning := self.loaded.by_time.get(time)):
            return True
        was_cut, is_cut = (self.typed.facts_of(each)[-1].ends_mid_line for each in (beginning, revision))
        if len(beginning.entries) > 1 or (was_cut and not is_cut):
            return len(beginning.entries) == 1
        before = self.loaded.beside(time)[0] if self.source.kind == "snapshot" else None
        return bool(before and self.content.count_keys(revision, also_in=[before], not_in=[beginning]))

    def _doubts(self, revision: Revision, new: list[Entry]) -> Iterator[Hold | None]:
        """First those that a plain `vault accept` does not answer."""
        entry = new[-1]
        yield self.clocks.counter_or_clock(entry)
        yield self.content.shared_keys(revision, entry)
        if not self.accepted.issuperset(each.number for each in new):
            yield from self._suspicions(revision, entry)
            yield self._held_before_erasure(new)
        if entry.number not in self.ledger.concluded("same_log"):
            yield self.order.restarted_log(revision, entry, self.loaded)

    def _suspicions(self, revision: Revision, entry: Entry) -> Iterator[Hold | None]:
        content, time = self.content, revision.time
        (before, after), replaced = self.loaded.beside(time), self.loaded.by_time.get(time)
        yield self.timing.future(time, entry)
        yield self.timing.copy(revision, entry)
        if doubt := self.typed.facts(entry, time).doubt:
            yield self.remedies.suspect(doubt, entry)
        yield content.unsound(revision, entry)
        if revision.is_history:
            return
        yield content.left_out_columns(revision, entry, self.known_fields)
        yield self.order.repeated_hour(revision, entry)
        yield content.equal_events(revision, entry)
        yield from self.timing.unclear_order(revision, entry)
        if self.source.kind == "snapshot":
            yield from self._of_snapshot(revision, entry, before, after, replaced)
        elif replaced:
            yield content.correction(replaced, revision, entry)
        if previous := before or replaced:
            yield content.emptied_column(previous, revision, entry)

    def _of_snapshot(
        self,
        revision: Revision,
        entry: Entry,
        before: Revision | None,
        after: Revision | None,
        replaced: Revision | None,
    ) -> Iterator[Hold | None]:
        """`replaced` is the loaded revision that this one would correct."""
        content, is_whole = self.content, self.source.is_whole
        candidates = [*filter(None, [before])] if is_whole else self.loaded.before(revision.time)
        if earlier := content.snapshots.bearing_on(revision, candidates):
            yield content.deletions(earlier, revision, entry, after)
        elif replaced and not after:
            yield content.deletions([replaced], revision, entry, None)
        elif replaced:
            yield content.cut_off(replaced, revision, content.dropped_keys(replaced, revision)[0], entry)
        if after and is_whole:
            yield content.deletions_after(before, revision, after, entry)

    def _held_before_erasure(self, new: list[Entry]) -> Hold | None:
        suspects = {number for each in self.ledger.stripped for number in each.suspects}
        if not suspects.issuperset(entry.number for entry in new):
            return None
        return self.remedies.suspect("it was held before an erasure took away rows that it was judged by", new[-1])
