"""The guards that ask whether a key's rows would apply in the right order."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from vault_assets.archive.deliveries import Deliveries, Revision
from vault_assets.archive.ledger import Entry
from vault_assets.archive.paths import natural_order
from vault_assets.intake.review.holds import Hold, Remedies
from vault_assets.intake.typing.columns import DELIVERY_ORDER, ascending, tie_breakers
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.spans import Place, Span, Spans

LONGEST_WAIT = timedelta(hours=1)
"""A lock or a snapshot can put a row behind one that is this much older, without any doubt about the log."""


class OrderGuards:
    def __init__(self, deliveries: Deliveries, typed: TypedFiles, remedies: Remedies) -> None:
        self.deliveries, self.typed, self.remedies = deliveries, typed, remedies
        self.source, self.key, self.spans = typed.source, typed.key, Spans(typed)
        self.head: tuple[Place, datetime] = (0, ""), datetime.min
        """No loaded row has a greater place, or a later time."""
        self.in_repeated_hour: list[Revision] = []

    def note_loaded(self, revision: Revision) -> None:
        if self.source.position and not revision.is_history and (span := self.spans.of(revision)):
            self.head = max(self.head[0], span.last), max(self.head[1], span.until)
        if any(facts.in_repeated_hour for facts in self.typed.facts_of(revision)) and not revision.is_history:
            self.in_repeated_hour.append(revision)

    def restarted_log(self, revision: Revision, entry: Entry, loaded: Iterable[Revision]) -> Hold | None:
        if not (restart := self.find_restart(revision, loaded)):
            return None
        accept, same_log = (self.remedies.command("accept", entry, option) for option in ("", " --same-log"))
        return Hold(
            f"from {restart:%F %T} UTC on, changes have a lower `position` than much older ones, and would be "
            f"overwritten by them. If the source's log started again, as after a failover or a restore, run {accept}; "
            f"if the positions are right, run {same_log}",
            restart=restart,
        )

    def find_restart(self, revision: Revision, loaded: Iterable[Revision]) -> datetime | None:
        """The time of the first row that seems to belong to a new log."""
        if not self.source.position or revision.is_history or not (own := self.spans.of(revision)):
            return None
        is_at_head = own.first >= self.head[0] and self.head[1] - own.since <= LONGEST_WAIT
        others = [] if is_at_head else [each for each in loaded if self._disagrees(each, revision, own)]
        facts = self.typed.facts_of(revision)
        if not others and len(facts) == 1 and facts[0].is_in_order:
            return None
        with self.typed.scratch.tidying():
            restart: datetime | None = self.typed.scratch.value(self._restart_query(revision, others))
        return restart

    def _disagrees(self, other: Revision, revision: Revision, own: Span) -> bool:
        """Whether one of the two may have a row that is earlier in the log, and later by the clock."""
        if other.is_history or other.time == revision.time or not (span := self.spans.of(other)):
            return False
        return (own.first < span.last and own.until > span.since) or (span.first < own.last and span.until > own.since)

    def _restart_query(self, revision: Revision, others: Sequence[Revision]) -> str:
        """A row of a new log is `_behind` in the log, though it was stamped and delivered after a row of its key.

        A lock wait does that too, so it must also be behind some row that is much older. All rows of a snapshot read
        have one position, which counts as reached with the first of them.
        """
        ranks = self._ranks([revision, *others])
        rows = f"""
            select {self.key} as _key, {self.spans.generation} as _log, _position, _ldts, _is_truncation, _is_own,
                (_rank, _row) as _arrival, _rank
            from {self.typed.rows(revision, *others)} join {ranks} using (_entry) where not _opens_stream"""
        return f"""
            with _rows as ({rows}),
            _positions as (
                select _log, _position, min(_ldts) as _reached from _rows group by 1, 2
                qualify _reached
                    - min(_reached) over (partition by _log order by _position desc rows unbounded preceding)
                    > interval '{LONGEST_WAIT.total_seconds()} seconds'
            ),
            _behind as (from _rows join _positions using (_log, _position)),
            _ahead as (
                from _rows qualify row_number() over (partition by _log, _key, _rank order by _position desc) = 1)
            select min(_reached) from (
                {self._overtaken("_behind._key = _ahead._key")} union all {self._overtaken("_behind._is_truncation")}
            )"""

    def _overtaken(self, pairing: str) -> str:
        return f"""
            select _reached from _behind semi join _ahead
            on {pairing} and _behind._log = _ahead._log and (_behind._is_own or _ahead._is_own)
                and _behind._position < _ahead._position and _reached > _ahead._ldts
                and _behind._arrival > _ahead._arrival"""

    def _ranks(self, revisions: Sequence[Revision]) -> str:
        """The order in which the files were written. Undated ones go by their names, as their times may be a copy's."""
        undated = self.deliveries.undated
        files = [(each.time, entry, each is revisions[0]) for each in revisions for entry in each.entries]
        if any(entry.number in undated for _, entry, _ in files):
            files.sort(key=lambda file: (natural_order(file[1].file), file[0]))
        else:
            files.sort(key=lambda file: (file[0], natural_order(file[1].file)))
        rows = ((entry.number, rank, is_own) for rank, (_, entry, is_own) in enumerate(files))
        return self.typed.scratch.load({"_entry": "bigint", "_rank": "integer", "_is_own": "boolean"}, rows)

    def repeated_hour(self, revision: Revision, entry: Entry) -> Hold | None:
        """When the clocks go back, an hour's local times come twice. Each is read as the first."""
        facts, source = self.typed.facts_of(revision), self.source
        if not any(each.in_repeated_hour for each in facts):
            return None
        others = [each for each in self.in_repeated_hour if each.time != revision.time]
        cause = "it has local times from the hour that the clocks repeat"
        is_keyed_by_time = any(each.type == "timestamp" for each in source.key)
        if is_keyed_by_time and not any(each.occurrence for each in source.key):
            is_twice = any(each.has_key_twice_in_that_hour for each in facts)
            if is_twice or (source.kind != "snapshot" and self._has_row_after(revision, others, "true")):
                remedy = "send the times with their offsets, or add a column with `occurrence: true` to the `key`"
                return self.remedies.suspect(f"{cause}, and two rows would be taken for one", entry, remedy)
        follows_clock = source.kind == "changes" and not (source.position or source.follows_delivery_order)
        if follows_clock and self._has_row_after(revision, others, "_before - _ldts between '1 us' and '1 hour'"):
            order = ", ".join(column.name for column in source.sequence) or "COLUMN"
            remedy = f"set `position: [{order}]` to say the order, or send the times with their offsets"
            return self.remedies.suspect(f"{cause}, and a key's later row would apply first", entry, remedy)
        return None

    def _has_row_after(self, revision: Revision, others: Sequence[Revision], condition: str) -> bool:
        """Whether a row of that hour follows another of its key and meets the condition. One must be of this file."""
        order = ascending([*tie_breakers(self.source), *DELIVERY_ORDER])
        is_own = f"_entry in ({', '.join(map(str, revision.numbers))})"
        return self.typed.scratch.has_rows(f"""
            select lag(_ldts) over _of_key as _before from {self.typed.rows(revision, *others)}
            where _is_in_repeated_hour
            window _of_key as (partition by {self.key} order by {order})
            qualify _before is not null and ({is_own} or lag({is_own}) over _of_key) and {condition}""")
