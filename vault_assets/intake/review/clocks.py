"""A number after a path's date, such as 0005 or 01, may count a delivery's parts or be a time of day.

It counts parts until the folder shows otherwise. That is then entered in the ledger, and holds for all such paths.
"""

from collections import defaultdict

from vault_assets.archive.deliveries import Deliveries, Revision
from vault_assets.archive.ledger import Entry
from vault_assets.archive.paths import NumberAfterDate, number_after_date
from vault_assets.intake.review.content import ContentGuards
from vault_assets.intake.review.holds import Hold

_FIRST_HOUR = 60
_TAKEN_FOR_A_COUNTER = range(1, 10)


class Clocks:
    def __init__(self, deliveries: Deliveries) -> None:
        self.deliveries = deliveries
        self.numbers: dict[int, NumberAfterDate] = {}
        """By entry, of those whose time is open to doubt."""
        self.by_series = defaultdict[str, set[NumberAfterDate]](set)
        self.by_day = defaultdict[object, set[int]](set)
        for time, entries in deliveries.by_time.items() if not deliveries.source.spec.files else ():
            for entry in (each for each in entries if each.is_dated and each.number not in deliveries.given):
                if (found := number_after_date(entry.slot)) and found.series not in deliveries.series_with_clock:
                    self.numbers[entry.number] = found
                    self.by_series[found.series].add(found)
                    self.by_day[found.series, (entry.time or time).date()].add(int(found.digits))

    def shown_by_names(self, entry: Entry) -> str | None:
        """The entry's series, if its numbers go in steps of five or jump from the first hour to another."""
        if not (own := self.numbers.get(entry.number)) or len(own.digits) == 2:
            return None
        found = self.by_series[own.series]
        numbers = {int(each.digits) for each in found} - {0}
        if numbers.isdisjoint(_TAKEN_FOR_A_COUNTER) or len(numbers) < 2 or any(each.clock is None for each in found):
            return None
        return own.series if max(numbers) > _FIRST_HOUR or all(number % 5 == 0 for number in numbers) else None

    def shown_by_rows(self, revision: Revision, guards: ContentGuards) -> str | None:
        """The series of a snapshot's files, if each of them has most of the keys, as no part of one snapshot would."""
        found = [self.numbers.get(entry.number) for entry in revision.entries]
        clocks = {each.clock for each in found if each and each.clock is not None}
        series = {each.series for each in found if each}
        if not (guards.source.is_whole and len(clocks) == len(found) > 1 and len(series) == 1):
            return None
        fewest = min(facts.keys for facts in guards.typed.facts_of(revision))
        return series.pop() if fewest and fewest > guards.count_keys(revision) / 2 else None

    def counter_or_clock(self, entry: Entry) -> Hold | None:
        """Counted parts reach 0010, which by itself would be taken for ten past midnight."""
        if not (own := self.numbers.get(entry.number)) or len(own.digits) == 2 or not entry.time:
            return None
        numbers = self.by_day[own.series, entry.time.date()]
        has_both = not numbers.isdisjoint(_TAKEN_FOR_A_COUNTER) and not numbers.isdisjoint(range(10, _FIRST_HOUR))
        if not has_both or int(own.digits) >= _FIRST_HOUR:
            return None
        return Hold(
            "the number after its date could count parts or be a time of day. Set `files`, to a pattern such as "
            '"{year}-{month}-{day}_*.csv" for parts or "{year}-{month}-{day}_{hour}{minute}.csv" for times',
            can_accept=False,
        )
