"""The deliveries that are loaded so far, as the review goes along."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Mapping
from datetime import datetime

from vault_assets.archive.deliveries import Revision


class Loaded:
    def __init__(self, revisions: Mapping[datetime, Revision]) -> None:
        self.by_time, self.times = dict(revisions), list(revisions)

    def __iter__(self) -> Iterator[Revision]:
        return (self.by_time[time] for time in self.times)

    def add(self, revision: Revision) -> None:
        if revision.time not in self.by_time:
            insort(self.times, revision.time)
        self.by_time[revision.time] = revision

    def remove(self, revision: Revision) -> None:
        del self.by_time[revision.time]
        self.times.remove(revision.time)

    def before(self, time: datetime) -> list[Revision]:
        return [self.by_time[each] for each in self.times[: bisect_left(self.times, time)]]

    def after(self, time: datetime) -> list[Revision]:
        return [self.by_time[each] for each in self.times[bisect_right(self.times, time) :]]

    def beside(self, time: datetime) -> tuple[Revision | None, Revision | None]:
        """The last one before that time, and the first one after it."""
        before, after = bisect_left(self.times, time) - 1, bisect_right(self.times, time)
        return (
            self.by_time[self.times[before]] if before >= 0 else None,
            self.by_time[self.times[after]] if after < len(self.times) else None,
        )
