"""The guards that look at a delivery's rows: by themselves, and beside those of its neighbours."""

from collections.abc import Sequence

from vault_assets.archive.deliveries import Revision
from vault_assets.archive.ledger import Entry
from vault_assets.intake.review.holds import Hold, Remedies
from vault_assets.intake.typing.facts import Facts
from vault_assets.intake.typing.fields import advice_on_lacking, undeclared_fields
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.snapshots import Snapshots
from vault_assets.model.entities import Column
from vault_assets.model.errors import some

LEAST_ROWS_TO_JUDGE = 20
"""In a smaller delivery, half of the keys or all of a column's values may well go in the normal course of things."""


class ContentGuards:
    def __init__(self, typed: TypedFiles, remedies: Remedies) -> None:
        self.typed, self.remedies, self.source, self.key = typed, remedies, typed.source, typed.key
        self.snapshots, self.suspect = Snapshots(typed), remedies.suspect

    def unsound(self, revision: Revision, entry: Entry) -> Hold | None:
        facts = self.typed.facts_of(revision)
        rows, rejected = sum(each.rows - each.passed_over for each in facts), sum(each.rejected for each in facts)
        if rejected > rows / 2:
            first = next(filter(None, (each.first_reject for each in facts)))
            cause = f"most of its rows are rejected ({rejected:,} of {rows:,}); {first}"
            return self.suspect(cause, entry, f"mend the column's type or {self.remedies.resend}")
        if self.source.kind != "snapshot":
            return None
        if unreadable := next(filter(None, (each.unreadable_key for each in facts)), None):
            return self.suspect(f"{unreadable}, so that key would be taken as deleted", entry)
        is_empty = not any(each.keys for each in facts)
        if is_empty and self.source.is_whole and not any(each.stored.is_stripped for each in revision.entries):
            return self.suspect("the snapshot is empty, so every key would be taken as deleted", entry)
        return None

    def equal_events(self, revision: Revision, entry: Entry) -> Hold | None:
        if not any(facts.has_equal_events for facts in self.typed.facts_of(revision)):
            return None
        return Hold(
            "it has equal rows, and the `key` is all of their columns, so only one of them would load. If each is an "
            "event of its own, add an integer column with `occurrence: true` to the `key`; if they are one event, run "
            f"{self.remedies.command('accept', entry)}",
            is_suspect=True,
        )

    def left_out_columns(self, revision: Revision, entry: Entry, known_fields: set[str]) -> Hold | None:
        """JSON may leave out a field that is null. But beside a field that no loaded file had, it may be renamed."""
        for facts in self.typed.facts_of(revision):
            lacking = self.lacking_columns(facts)
            if lacking and (new := undeclared_fields(self.source, facts.fields) - known_fields):
                cause = f"it has the new field(s) {some(new)}, and {advice_on_lacking(lacking)}"
                return self.suspect(cause, entry)
        return None

    def lacking_columns(self, facts: Facts) -> list[Column]:
        """Those that a file should have. Airbyte never writes a null, and `keep_when.missing` expects gaps."""
        spec = self.source.spec
        if not facts.rows_with_values or spec.feed == "airbyte" or (spec.keep_when and spec.keep_when.missing):
            return []
        required = (column for column in self.source.read_columns if column.is_delivered and not column.optional)
        return [column for column in required if not facts.has_field(column)]

    def emptied_column(self, before: Revision, revision: Revision, entry: Entry) -> Hold | None:
        """A column that most rows filled is empty in every row of a snapshot, or is left out of an increment."""
        was, now = self.typed.facts_of(before), self.typed.facts_of(revision)
        rows_before, rows = (sum(each.rows_with_values - each.passed_over for each in facts) for facts in (was, now))
        if min(rows_before, rows) < LEAST_ROWS_TO_JUDGE:
            return None
        left_out = {each for facts in now for each in self.lacking_columns(facts)}
        for column in self.source.compared:
            was_filled = sum(each.filled.get(column.name, 0) for each in was) > rows_before / 2
            is_empty = not any(each.filled.get(column.name) for each in now)
            is_sent = self.source.kind == "snapshot" and any(each.has_field(column) for each in now)
            if was_filled and is_empty and (is_sent or column in left_out):
                cause = f"column {column.name!r} was filled in the delivery before, and is empty in every row"
                return self.suspect(cause, entry)
        return None

    def shared_keys(self, revision: Revision, entry: Entry) -> Hold | None:
        if self.source.kind != "snapshot" or not (shared := self.snapshots.count_shared_keys(revision)):
            return None
        others = ", ".join(repr(each.file) for each in revision.entries if each is not entry)[:300]
        return Hold(
            f"it has the same time as {others}, and they share {shared:,} key(s), so they are not parts of one "
            f"snapshot. If the export was done again, run `vault withdraw` on the old files; if these are snapshots of "
            f"different times, run {self.remedies.give_time(entry)}, or set `files`",
            can_accept=False,
        )

    def count_keys(
        self, revision: Revision, *, also_in: Sequence[Revision] = (), not_in: Sequence[Revision] = ()
    ) -> int:
        """The revision's keys that each of `also_in` has, and none of `not_in`."""

        def query() -> str:
            joins = [f"semi join {self.typed.rows(each)} using ({self.key})" for each in also_in]
            joins += [f"anti join {self.typed.rows(each)} using ({self.key})" for each in not_in]
            return f"select count(distinct {self.key}) from {self.typed.rows(revision)} {' '.join(joins)}"

        return self.typed.counted(["keys", len(also_in)], [revision, *also_in, *not_in], query)[0]

    def shares_keys(self, revision: Revision, others: Sequence[Revision]) -> bool:
        def query() -> str:
            shared = f"{self.typed.rows(*others)} semi join {self.typed.rows(revision)} using ({self.key})"
            return f"select count(*) from {shared}"

        return bool(others) and bool(self.typed.counted("shared", [revision, *others], query)[0])

    def deletions(
        self, earlier: Sequence[Revision], revision: Revision, entry: Entry, after: Revision | None
    ) -> Hold | None:
        """Of a snapshot, against those before it. `after` is the next loaded one."""
        deleted, live = self.snapshots.deletions(earlier, revision)
        if not deleted:
            return None
        if self._is_too_many(deleted, live) and not self._is_borne_out(earlier[-1], revision, after):
            cause = f"the snapshot would delete {deleted:,} of {live:,} keys, more than `max_shrink` allows"
            return self.suspect(cause, entry)
        if self._has_ragged_row_of_unknown_key(earlier, revision):
            cause = "a row has more or fewer fields than the others, and its key may be among those that would go"
            return self.suspect(cause, entry)
        return self.cut_off(earlier[-1], revision, deleted, entry)

    def _is_too_many(self, deleted: int, live: int) -> bool:
        return live >= LEAST_ROWS_TO_JUDGE and deleted / live > self.source.spec.max_shrink

    def _is_borne_out(self, before: Revision, revision: Revision, after: Revision | None) -> bool:
        """Whether the next loaded snapshot shows the same drop: few of the keys that go come back in it."""
        if not (after and self.source.is_whole):
            return False
        returning = self.count_keys(before, also_in=[after], not_in=[revision])
        return returning <= self.source.spec.max_shrink * self.count_keys(before, also_in=[after])

    def _has_ragged_row_of_unknown_key(self, earlier: Sequence[Revision], revision: Revision) -> bool:
        """A ragged row with a live key is that key's row. Any other may be a lacking key's, with its fields slipped."""
        if not (ragged := sum(facts.ragged for facts in self.typed.facts_of(revision))):
            return False

        def query() -> str:
            rows = f"{self.typed.rejects(revision)} where _is_ragged"
            return f"select count(*) from {rows} and {self.key} in (select {self.key} from {self.typed.rows(*earlier)})"

        return self.typed.counted("ragged", [*earlier, revision], query)[0] < ragged

    def deletions_after(
        self, before: Revision | None, revision: Revision, after: Revision, entry: Entry
    ) -> Hold | None:
        """Of a late snapshot: the keys that it brings, and that the next one would then delete."""
        deleted = self.count_keys(revision, not_in=[after, *filter(None, [before])])
        live = sum(facts.keys for facts in self.typed.facts_of(revision))
        if not self._is_too_many(deleted, live):
            return None
        cause = f"the next snapshot, {after.entries[0].file!r}, would then delete {deleted:,} of its {live:,} keys"
        withdraw = f"run {self.remedies.command('withdraw', entry)}"
        return self.suspect(f"{cause}, more than `max_shrink` allows", entry, withdraw)

    def cut_off(self, before: Revision, revision: Revision, lacking: int, entry: Entry) -> Hold | None:
        was, now = (any(facts.ends_mid_line for facts in self.typed.facts_of(each)) for each in (before, revision))
        if not lacking or was or not now or self._reaches_end(before, revision):
            return None
        cause = f"it ends in mid-line, as the file before did not, and lacks {lacking:,} key(s); is it cut off?"
        return self.suspect(cause, entry)

    def _reaches_end(self, before: Revision, revision: Revision) -> bool:
        """Whether it has no fewer rows than the one before, and goes on to that one's last key or to new keys."""
        was, now = (sum(facts.keys for facts in self.typed.facts_of(each)) for each in (before, revision))

        def lacks_last_key(other: Revision, of: Revision) -> bool:
            def query() -> str:
                last = f"select arg_max({self.key}, _row) as {self.key} from {self.typed.rows(of)} group by _entry"
                return f"select count(*) from ({last}) anti join {self.typed.rows(other)} using ({self.key})"

            return bool(self.typed.counted("last", [of, other], query)[0])

        return now >= was and (not lacks_last_key(revision, of=before) or lacks_last_key(before, of=revision))

    def dropped_keys(self, old: Revision, new: Revision) -> tuple[int, int]:
        """How many of the keys of the files that a correction replaces it lacks, and how many those have."""
        if not (entries := tuple(each for each in old.entries if each.number not in new.numbers)):
            return 0, 0
        replaced = Revision(old.time, entries)
        return self.count_keys(replaced, not_in=[new]), self.count_keys(replaced)

    def correction(self, old: Revision, new: Revision, entry: Entry) -> Hold | None:
        """Of an increment, against the files that it replaces."""
        dropped, total = self.dropped_keys(old, new)
        if dropped <= total / 2:
            return self.cut_off(old, new, dropped, entry)
        cause = f"as a correction it drops {dropped:,} of the {total:,} keys that it replaces"
        otherwise = f"it is a second increment: rename it, or run {self.remedies.give_time(entry)}"
        return self.suspect(cause, entry, otherwise)
