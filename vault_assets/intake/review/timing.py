"""The guards that ask whether a delivery stands at the right time."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime

from vault_assets.archive.deliveries import CLOCK_SKEW, Deliveries, Revision
from vault_assets.archive.ledger import Entry
from vault_assets.archive.paths import natural_order, series_of, unpacked_path
from vault_assets.intake.review.content import ContentGuards
from vault_assets.intake.review.holds import Hold
from vault_assets.intake.review.loaded import Loaded


class TimeGuards:
    def __init__(self, deliveries: Deliveries, loaded: Loaded, content: ContentGuards, now: datetime) -> None:
        self.deliveries, self.loaded, self.content, self.now = deliveries, loaded, content, now
        self.source, self.typed, self.remedies = deliveries.source, content.typed, content.remedies
        self.all_times, self.accepted = list(deliveries.latest), deliveries.ledger.accepted()
        self.recheck_at: datetime | None = None
        """When a delivery that is dated ahead comes due."""

    def future(self, time: datetime, entry: Entry) -> Hold | None:
        # An undated file with a wrong clock must not come back over the contents that followed it.
        latest = self.remedies.latest[entry.file]
        is_followed = entry.number in self.deliveries.undated and latest is not entry
        if (due := time - CLOCK_SKEW) <= (latest.received_at if is_followed else self.now):
            return None
        if not is_followed:
            self.recheck_at = min(due, self.recheck_at or due)
        remedy = f"wait, set the source's `timezone`, or run {self.remedies.give_time(entry)}"
        return Hold(f"it is dated in the future ({time:%F %R} UTC); {remedy}")

    def copy(self, revision: Revision, entry: Entry) -> Hold | None:
        """Archived bytes under another name and modification time."""
        if not (entry.copy_of and self._is_undated(revision)):
            return None
        original, time = self.deliveries.ledger.entry(entry.copy_of), revision.time
        same = [each.time for each in self.loaded if any(other.content == entry.content for other in each.entries)]
        if same:
            nearest = max((each for each in same if each < time), default=min(same))
            between = [each for each in self.loaded if min(nearest, time) < each.time < max(nearest, time)]
            if not self._order_matters(revision, between):
                return Hold(f"it has the content of {original.file!r}, and would change nothing", is_ignored=True)
        cause = f"it has the content of {original.file!r}, so it is a copy, or the source has gone back to those values"
        accept, withdraw = (self.remedies.command(action, entry) for action in ("accept", "withdraw"))
        return Hold(f"{cause}. For a copy, run {withdraw}; to load it, run {accept}")

    def unclear_order(self, revision: Revision, entry: Entry) -> Iterator[Hold | None]:
        """A modification time only says that the content is no newer. With `files`, the user vouches for it."""
        if self.source.is_whole and self._is_undated(revision) and entry.whole_of is None:
            yield self._loose_part(revision)
        if self.source.spec.is_folder and not self.source.spec.files:
            if self._is_undated(revision):
                yield self._undated_among_dated(revision, entry)
                yield self._numbered_out_of_turn(revision, entry)
            else:
                yield self._dated_before_undated(revision, entry)

    def _is_undated(self, revision: Revision) -> bool:
        return revision.entries[0].number in self.deliveries.undated

    def _order_matters(self, revision: Revision, others: Sequence[Revision]) -> bool:
        if self.source.is_whole:
            return bool(others)
        has_own_order = self.source.position or (self.source.time and self.source.spec.feed != "dms")
        readable = [each for each in others if not any(facts.unreadable for facts in self.typed.facts_of(each))]
        if self.source.within:
            return bool(self.content.snapshots.bearing_on(revision, readable))
        return not (has_own_order or self.source.kind == "events") and self.content.shares_keys(revision, readable)

    def _undated_among_dated(self, revision: Revision, entry: Entry) -> Hold | None:
        dated = []
        for index in reversed(range(bisect_left(self.all_times, revision.time))):
            other = self.deliveries.latest[time := self.all_times[index]]
            if not (self._is_undated(other) or other.is_history or _precedes(other.entries[0], entry)):
                dated.append(other)
            elif time in self.loaded.by_time:
                break
        if not self._order_matters(revision, dated):
            return None
        return Hold(
            f"it has no time in its path, and it matters whether it comes before or after "
            f"{dated[0].entries[0].file!r}. Run {self.remedies.give_time(entry)}, or rename it with a date"
        )

    def _dated_before_undated(self, revision: Revision, entry: Entry) -> Hold | None:
        def is_in_doubt(other: Revision) -> bool:
            first = other.entries[0]
            return self._is_undated(other) and first.number not in self.accepted and not _precedes(entry, first)

        undated = list(filter(is_in_doubt, self.loaded.after(revision.time))) if self.deliveries.undated else []
        if not self._order_matters(revision, undated):
            return None
        other = undated[0].entries[0]
        return Hold(
            f"it would come before {other.file!r}, which has only a modification time ({undated[0].time:%F %R} UTC). "
            f"If that is so, run {self.remedies.command('accept', entry)}; if not, run {self.remedies.give_time(other)}"
        )

    def _numbered_out_of_turn(self, revision: Revision, entry: Entry) -> Hold | None:
        """Such as week_01 with a later modification time than week_02."""
        before, after = self.loaded.beside(revision.time)
        if before and _precedes(entry, before.entries[0]):
            others = [each for each in self.loaded.before(revision.time) if _precedes(entry, each.entries[0])]
        elif after and _precedes(after.entries[0], entry):
            others = [each for each in self.loaded.after(revision.time) if _precedes(each.entries[0], entry)]
        else:
            return None
        if not self._order_matters(revision, others):
            return None
        other = others[0]
        return Hold(
            f"its number and its modification time disagree on whether it comes before {other.entries[0].file!r} "
            f"({other.time:%F %T} UTC). Give it its time with {self.remedies.give_time(entry)}; if the modification "
            f"time is right, run {self.remedies.command('accept', entry)}, or set `files` to say so for all files"
        )

    def _loose_part(self, revision: Revision) -> Hold | None:
        """An undated snapshot that no marker ties to others."""
        entry, index = revision.entries[0], bisect_left(self.all_times, revision.time)
        times = [each for each in self.all_times[max(index - 1, 0) : index + 2] if each != revision.time]
        neighbours = [
            *map(self.deliveries.latest.__getitem__, times),
            *filter(None, self.loaded.beside(revision.time)[:1]),
        ]
        for other in neighbours:
            siblings = tuple(each for each in other.entries if _is_sibling(each, entry))
            if not any(each.batch == entry.batch or series_of(each.file) == series_of(entry.file) for each in siblings):
                continue
            files = Revision(other.time, siblings)
            if all(facts.keys for facts in self.typed.facts_of(files)) and not self.content.shares_keys(
                revision, [files]
            ):
                return Hold(
                    f"it shares no key with {siblings[0].file!r}, so they may be parts of one snapshot. If so, set "
                    f"`complete_when` and write that marker, or give all parts one time, as with "
                    f"{self.remedies.give_time(entry)}; if it is a whole snapshot, run "
                    f"{self.remedies.command('accept', entry)}"
                )
        return None


def _is_sibling(other: Entry, entry: Entry) -> bool:
    has_same_folder = other.file.rpartition("/")[0] == entry.file.rpartition("/")[0]
    return has_same_folder and other.slot != entry.slot and not other.is_dated


def _precedes(first: Entry, second: Entry) -> bool:
    """Whether two undated paths differ only in their numbers, and those put the first one first."""
    paths = [unpacked_path(each.file) for each in (first, second)]
    is_series = len({re.sub("[0-9]+", "#", path) for path in paths}) == 1 and not (first.is_dated or second.is_dated)
    return is_series and natural_order(paths[0]) < natural_order(paths[1])
