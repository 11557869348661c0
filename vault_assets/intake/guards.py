"""The reasons to hold a delivery. Each says what happened, and what to do about it."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from vault_assets.archive.ledger import Entry
from vault_assets.intake.deliveries import Deliveries, Revision
from vault_assets.intake.history import history_changes
from vault_assets.intake.large_snapshots import known_difference
from vault_assets.intake.parts import Parts
from vault_assets.intake.sources.paths import counter_or_clock, series_of

MIN_KEYS_TO_SHRINK = 20


@dataclass(frozen=True)
class Hold:
    cause: str
    can_accept: bool = True
    is_suspect: bool = False
    """For what its rows show."""
    is_ignored: bool = False
    """The delivery would change nothing, so nobody needs to look at it."""


class Guards:
    def __init__(self, deliveries: Deliveries, parts: Parts) -> None:
        self.deliveries, self.parts, self.source, self.key = deliveries, parts, parts.source, parts.key
        self.latest = deliveries.ledger.latest()
        self.resend = "send it again" if self.source.spec.is_folder else "put the table right"

    def command(self, action: str, entry: Entry, options: str = "", *, by_number: bool = False) -> str:
        which = f" --entry {entry.number}" if by_number or self.latest[entry.file] is not entry else ""
        return f"`vault {action} {shlex.quote(f'{self.source.name}/{entry.file}')}{which}{options}`"

    def give_time(self, entry: Entry) -> str:
        return self.command("accept", entry, " --at TIME")

    def unreadable(self, entry: Entry, cause: str) -> Hold:
        if entry.number in self.deliveries.undated and self.source.kind != "snapshot":
            remedy = (
                f"If the file is wrong, send its rows again, and run {self.command('withdraw', entry, by_number=True)}"
            )
        else:
            remedy = f"If the file is wrong, send it again under its name, or run {self.command('withdraw', entry)}"
        return Hold(f"{cause}{'' if cause.endswith('?') else '.'} {remedy}", can_accept=False)

    def suspect(self, cause: str, entry: Entry, otherwise: str | None = None) -> Hold:
        command, otherwise = self.command("accept", entry), otherwise or self.resend
        end = "" if cause.endswith("?") else "."
        return Hold(f"{cause}{end} If it is right, run {command}; if not, {otherwise}", is_suspect=True)

    # What a delivery shows by itself.

    def content(self, revision: Revision, entry: Entry) -> Hold | None:
        facts = self.parts.facts_of(revision)
        rows, rejected = sum(each.rows - each.passed_over for each in facts), sum(each.rejected for each in facts)
        if rejected > rows / 2:
            first = next(filter(None, (each.first_reject for each in facts)))
            cause = f"most of its rows are rejected ({rejected:,} of {rows:,}); {first}"
            return self.suspect(cause, entry, f"mend the column's type or {self.resend}")
        if self.source.kind != "snapshot":
            return None
        if unreadable := next(filter(None, (each.unreadable_key for each in facts)), None):
            return self.suspect(f"{unreadable}, so that key would be taken as deleted", entry)
        if not any(each.keys for each in facts) and not any(each.stored.is_stripped for each in revision.entries):
            return self.suspect("the snapshot is empty, so every key would be taken as deleted", entry)
        return None

    def shared_keys(self, revision: Revision, entry: Entry) -> Hold | None:
        if self.source.kind != "snapshot" or not (shared := count_shared_keys(self.parts, revision)):
            return None
        others = ", ".join(repr(each.file) for each in revision.entries if each is not entry)[:300]
        return Hold(
            f"it has the same time as {others}, and they share {shared:,} key(s), so they are not parts of one "
            f"snapshot. If the export was done again, run `vault withdraw` on the old files; if these are snapshots of "
            f"different times, run {self.give_time(entry)}, or set `files`",
            can_accept=False,
        )

    def counter_or_clock(self, entry: Entry) -> Hold | None:
        found = counter_or_clock(entry.file)
        numbers = self._numbers_in_first_hour.get(found[0], set()) if found and not self._has_clear_time(entry) else ()
        if not (any(0 < number < 10 for number in numbers) and any(10 <= number < 60 for number in numbers)):
            return None
        return Hold(
            "the number after its date could count parts or be a time of day. Set `files`, to a pattern such as "
            '"{year}-{month}-{day}_*.csv" for parts or "{year}-{month}-{day}_{hour}{minute}.csv" for times',
            can_accept=False,
        )

    @cached_property
    def _numbers_in_first_hour(self) -> dict[str, set[int]]:
        numbers = defaultdict[str, set[int]](set)
        for entries in self.deliveries.by_time.values():
            for rest, number in filter(None, (counter_or_clock(entry.file) for entry in entries)):
                numbers[rest].add(number)
        return numbers

    def _has_clear_time(self, entry: Entry) -> bool:
        is_undated = entry.number in self.deliveries.undated
        return bool(self.source.spec.files) or entry.number in self.deliveries.given or is_undated

    # What a delivery shows beside others.

    def lacking_keys(self, old: Revision, new: Revision, *, unless_in: Revision | None = None) -> tuple[int, int]:
        """How many of the keys of `old` are not in `new`, and how many keys it has."""
        if not unless_in and (compared := known_difference(self.parts, old, new)):
            return compared[0].deleted, self.parts.facts_of(old)[0].keys

        def query() -> str:
            keys = (
                f"select {'' if self.source.kind == 'snapshot' else 'distinct'} {self.key} from {self.parts.rows(old)}"
            )
            if old.is_history:
                changes = history_changes(self.source, self.parts.rows(old), new.time)
                keys = f"select {self.key} from ({changes}) group by all having not arg_max(_is_deleted, _row)"
            lacking = f"({keys}) anti join {self.parts.rows(new)} using ({self.key})"
            if unless_in:
                lacking += f" anti join {self.parts.rows(unless_in)} using ({self.key})"
            return f"select count(*), (select count(*) from ({keys})) from {lacking}"

        lacking, total = self.parts.counted("lacking", filter(None, (old, new, unless_in)), query)
        return lacking, total

    def shares_keys(self, revision: Revision, others: Sequence[Revision]) -> bool:
        def query() -> str:
            shared = f"{self.parts.rows(*others)} semi join {self.parts.rows(revision)} using ({self.key})"
            return f"select count(*) from {shared}"

        return bool(others) and bool(self.parts.counted("shared", [revision, *others], query)[0])

    def deletions(self, before: Revision, revision: Revision, entry: Entry) -> Hold | None:
        """Of a snapshot, against the one before it."""
        deleted, live = self.lacking_keys(before, revision)
        if not deleted:
            return None
        if self._is_too_many(deleted, live):
            cause = f"the snapshot would delete {deleted:,} of {live:,} keys, more than `max_shrink` allows"
            return self.suspect(cause, entry)
        if ragged := sum(facts.ragged for facts in self.parts.facts_of(revision)):

            def query() -> str:
                rows = f"(from {self.parts.rows(revision)} where _is_ragged)"
                return f"select count(*) from {rows} semi join {self.parts.rows(before)} using ({self.key})"

            if self.parts.counted("ragged", [before, revision], query)[0] < ragged:
                cause = "a row has more or fewer fields than the others, and its key may be among those that would go"
                return self.suspect(cause, entry)
        return self.cut_off(before, revision, deleted, entry)

    def deletions_after(
        self, before: Revision | None, revision: Revision, after: Revision, entry: Entry
    ) -> Hold | None:
        """Of a late snapshot: the keys that it brings, and that the next one would then delete."""
        deleted, live = self.lacking_keys(revision, after, unless_in=before)
        if not self._is_too_many(deleted, live):
            return None
        cause = f"the next snapshot, {after.entries[0].file!r}, would then delete {deleted:,} of its {live:,} keys"
        return self.suspect(f"{cause}, more than `max_shrink` allows", entry, f"run {self.command('withdraw', entry)}")

    def _is_too_many(self, deleted: int, live: int) -> bool:
        return live >= MIN_KEYS_TO_SHRINK and deleted / live > self.source.spec.max_shrink

    def cut_off(self, before: Revision, revision: Revision, lacking: int, entry: Entry) -> Hold | None:
        was, now = (any(facts.ends_mid_line for facts in self.parts.facts_of(each)) for each in (before, revision))
        if not lacking or was or not now or self._reaches_end(before, revision):
            return None
        cause = f"it ends in mid-line, as the file before did not, and lacks {lacking:,} key(s); is it cut off?"
        return self.suspect(cause, entry)

    def _reaches_end(self, before: Revision, revision: Revision) -> bool:
        """Whether it has no fewer rows than the one before, and goes on to that one's last key or to new keys."""
        was, now = (sum(facts.keys for facts in self.parts.facts_of(each)) for each in (before, revision))

        def lacks_last_key(other: Revision, of: Revision) -> bool:
            def query() -> str:
                last = f"select arg_max({self.key}, _row) as {self.key} from {self.parts.rows(of)} group by _entry"
                return f"select count(*) from ({last}) anti join {self.parts.rows(other)} using ({self.key})"

            return bool(self.parts.counted("last", [of, other], query)[0])

        return now >= was and (not lacks_last_key(revision, of=before) or lacks_last_key(before, of=revision))

    def correction(self, old: Revision, new: Revision, entry: Entry) -> Hold | None:
        """Of an increment, against the files that it replaces."""
        if not (replaced := tuple(each for each in old.entries if each.number not in new.numbers)):
            return None
        dropped, total = self.lacking_keys(Revision(old.time, replaced), new)
        if dropped <= total / 2:
            return self.cut_off(old, new, dropped, entry)
        cause = f"as a correction it drops {dropped:,} of the {total:,} keys that it replaces"
        return self.suspect(cause, entry, f"it is a second increment: rename it, or run {self.give_time(entry)}")

    def loose_part(self, revision: Revision, neighbours: Sequence[Revision]) -> Hold | None:
        """An undated snapshot that no marker ties to others."""
        [entry, *_] = revision.entries
        folder = entry.file.rpartition("/")[0]
        for other in neighbours:
            siblings = [each for each in other.entries if each.slot != entry.slot and not each.is_dated]
            siblings = [each for each in siblings if each.file.rpartition("/")[0] == folder]
            if any(each.batch == entry.batch or series_of(each.file) == series_of(entry.file) for each in siblings):
                files = Revision(other.time, tuple(siblings))
                if all(facts.keys for facts in self.parts.facts_of(files)) and not self.shares_keys(revision, [files]):
                    return Hold(
                        f"it shares no key with {siblings[0].file!r}, so they may be parts of one snapshot. If so, set "
                        f"`complete_when` and write that marker, or give all parts one time, as with "
                        f"{self.give_time(entry)}; if it is a whole snapshot, run {self.command('accept', entry)}"
                    )
        return None

    def order_matters(self, revision: Revision, others: Sequence[Revision]) -> bool:
        if self.source.kind == "snapshot":
            return bool(others)
        has_own_times = self.source.kind == "events" or (self.source.time and self.source.spec.feed != "dms")
        readable = [other for other in others if not any(facts.unreadable for facts in self.parts.facts_of(other))]
        return not has_own_times and self.shares_keys(revision, readable)

    def future(self, time: datetime, entry: Entry) -> Hold:
        remedy = f"wait, set the source's `timezone`, or run {self.give_time(entry)}"
        return Hold(f"it is dated in the future ({time:%F %R} UTC); {remedy}")


def count_shared_keys(parts: Parts, revision: Revision) -> int:
    """Among the parts of a snapshot."""
    if len(revision.entries) == 1:
        return 0

    def query() -> str:
        return f"select count(*) from (select {parts.key} from {parts.rows(revision)} group by all having count(*) > 1)"

    return parts.counted("repeated", [revision], query)[0]
