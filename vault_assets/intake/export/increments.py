"""Turn an increment's typed rows into rows that dbt can apply key by key, in the order of their times.

Three things reach beyond one row, and are worked out here. A truncation becomes the deletion of each key. A row that
changes its key takes the values that it keeps from the previous key. And where the rows follow a log, no row's time is
before that of its key's row before it, so the order of time is the log's.
"""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise

from vault_assets.archive.deliveries import HISTORY_TIME, Revision
from vault_assets.intake.typing.columns import DELIVERY_ORDER, ascending, keep_flags, row_order, typed_columns
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.spans import Span, Spans
from vault_assets.model.sql import sql_literal, sql_name, sql_names, sql_time


class Increments:
    def __init__(self, typed: TypedFiles, loaded: Sequence[Revision]) -> None:
        self.typed, self.source, self.scratch, self.key = typed, typed.source, typed.scratch, typed.key
        self.spans, self.follows_log = Spans(typed), bool(self.source.position or self.source.follows_delivery_order)
        reads = (each for facts in typed.facts_of(*loaded) for each in facts.first_reads.items())
        earliest = dict(sorted(reads, reverse=True))
        self.first_reads = sorted(earliest.items(), key=lambda read: read[1])
        """The position and the time of each snapshot with which a connector started, in the order of time."""
        spans = ((self._span(each), each) for each in loaded)
        self.by_place = sorted(((span, each) for span, each in spans if span), key=lambda pair: pair[0].first)
        self.firsts = [span.first for span, _ in self.by_place]
        self.latest_so_far = list(accumulate((span.until for span, _ in self.by_place), max))

    def bearing_on(self, revision: Revision) -> list[Revision]:
        """The other deliveries that its rows depend on. Mostly there are none."""
        if not (own := self._span(revision)):
            return []
        needs_all = any(facts.truncations or facts.renames for facts in self.typed.facts_of(revision))
        found = []
        for index in reversed(range(bisect_right(self.firsts, own.last))) if needs_all or self.follows_log else ():
            if not needs_all and self.latest_so_far[index] <= own.since:
                break
            span, other = self.by_place[index]
            if other is not revision and (needs_all or (span.until > own.since and not other.is_history)):
                found.append(other)
        return found

    def settings(self, revisions: Sequence[Revision]) -> list[object]:
        """What else the rows of the first revision depend on."""
        until = max(facts.last_ldts or datetime.min for facts in self.typed.facts_of(*revisions))
        return [
            [time for time in self.spans.restarts if time <= until],
            self._opens_stream(revisions) and self.first_reads,
        ]

    def is_ready(self, revision: Revision, others: Sequence[Revision]) -> bool:
        """Whether its one typed file serves as it is."""
        [facts, *more] = self.typed.facts_of(revision)
        return not (others or more or facts.truncations or facts.renames or facts.opens_stream) and facts.is_in_order

    def query(self, revision: Revision, others: Sequence[Revision]) -> str:
        revisions, own = [revision, *others], self.typed.facts_of(revision)
        places = ((entry.number, place) for each in revisions for place, entry in enumerate(each.entries))
        parts = self.scratch.load({"_entry": "bigint", "_place": "integer"}, places)
        is_own = f"_delivered_at = {sql_time(revision.time)}"
        rows = f"""
            select * exclude (_place) replace (_place as _part)
            from {self.typed.rows(*revisions)} join {parts} using (_entry)"""
        if self._opens_stream(revisions):
            rows = self._after_first_reads(rows)
        if any(facts.renames for facts in own):
            rows = self._with_previous_keys_values(rows)
        if any(facts.truncations for facts in self.typed.facts_of(*revisions)):
            since = min((facts.first_ldts for facts in own if facts.first_ldts), default=revision.time)
            rows = self._with_truncations(rows, f"({is_own} or _ldts > {sql_time(since)})")
        if self.follows_log:
            window = f"""
                partition by {self.key}, {self.spans.generation}
                order by {self._log_order()} rows unbounded preceding"""
            rows = f"select * replace (max(_ldts) over ({window}) as _ldts) from ({rows})"
            rows += f" where _delivered_at > {sql_time(HISTORY_TIME)}"  # a history has no place in the log
        return f"select {sql_names(typed_columns(self.source))}, _entry from ({rows}) where {is_own}"

    def _log_order(self) -> str:
        """The order in which rows apply, while `_ldts` is still their own time."""
        if self.source.follows_delivery_order:
            return ascending(DELIVERY_ORDER)
        return ascending(["_position"] * bool(self.source.position) + row_order(self.source))

    def _span(self, revision: Revision) -> Span | None:
        span = self.spans.of(revision)
        if not (span and self._opens_stream([revision])):
            return span
        ends = (span.since, span.until)
        nearest = [min(self.first_reads, key=lambda read: abs(read[1] - time))[0] for time in ends]
        return span._replace(last=max(span.last, (span.last[0], f"{max(nearest)}~")))

    def _opens_stream(self, revisions: Sequence[Revision]) -> bool:
        return bool(self.first_reads) and any(facts.opens_stream for facts in self.typed.facts_of(*revisions))

    def _after_first_reads(self, rows: str) -> str:
        """PostgreSQL's first transaction after a snapshot may have been written before it, so that its position is the
        lower one. It belongs right after the snapshot that is nearest in time."""
        cases = [
            f"when _ldts < {sql_time(time + (next_time - time) / 2)} then {sql_literal(position)}"
            for (position, time), (_, next_time) in pairwise(self.first_reads)
        ]
        snapshot = f"case {' '.join(cases)} when true then {sql_literal(self.first_reads[-1][0])} end"
        position = f"if(_opens_stream and _position < {snapshot}, {snapshot} || _position, _position)"
        return f"select * replace ({position} as _position) from ({rows})"

    def _with_truncations(self, rows: str, matters: str) -> str:
        """Deleting a key that is not alive does nothing, so every key that has been seen is deleted."""
        key = sql_names([*(column.name for column in self.source.key), self.source.key_column])
        marks = sql_names([*row_order(self.source), "_entry"])
        return f"""
            with _rows as ({rows})
            from _rows where not _is_truncation
            union all by name
            select {key}, {marks}, true as _is_deleted
            from (select {marks} from _rows where _is_truncation and {matters})
            cross join (select distinct {key} from _rows where not _is_truncation)"""

    def _with_previous_keys_values(self, rows: str) -> str:
        """A kept value is the last one that the previous key was given, which may itself have come from another key."""
        scratch, key = self.scratch, self.key
        renamed = scratch.table(self._previous_keys(rows))
        order = f"{self.spans.generation}, {self._log_order()}" if self.spans.restarts else self._log_order()
        is_involved = f"({key} in (select _from from {renamed}) or _from is not null) and not _is_deleted"
        joined = f"({rows}) left join {renamed} using (_entry, _row, _is_deleted)"
        table = scratch.table(
            f"select *, row_number() over (order by {order}) as _turn from {joined} where {is_involved}"
        )
        for value, keeps in ((sql_name(name), sql_name(flag)) for name, flag in keep_flags(self.source).items()):
            work = f"select _turn, {key} as _key, {value} as _value, case when {keeps} then _from end as _from"
            work = scratch.table(f"{work} from {table} where _from is not null or {keeps} is not true")
            while scratch.has_rows(f"from {work} where _from is not null"):
                work = scratch.table(f"""
                    select _own._turn, _own._key, if(_own._from is null, _own._value, _last._value) as _value,
                        case when _last._from is not null then _own._from end as _from
                    from {work} as _own
                    asof left join {work} as _last on _own._from = _last._key and _own._turn > _last._turn
                    where _own._from is null or _last._turn is not null""")
            scratch.db.execute(
                f"update {table} set {value} = _value, {keeps} = false from {work} where {table}._turn = {work}._turn"
            )
        return f"""
            select * exclude (_from) from {joined} where not coalesce({is_involved}, false)
            union all by name
            select * exclude (_from, _turn) from {table}"""

    def _previous_keys(self, rows: str) -> str:
        """For each row that changes its key, the key that was deleted with it.

        With `previous_key` that is the same row of the file. Debezium sends a deletion just before the new row, and
        gives both one position, which finds it in another partition's file too.
        """
        step = 0 if self.source.previous_key else 1
        position = "_position" if self.source.position and step else "null::varchar"
        return f"""
            with _rows as (select *, {position} as _place from ({rows})),
            _beside as (
                select _entry, _row + {step} as _row, _ldts, {self.key} as _next_to from _rows where _is_deleted),
            _placed as (
                select _place, _ldts, min({self.key}) as _at_place from _rows where _is_deleted
                group by all having count(distinct {self.key}) = 1
            )
            select _entry, _row, _is_deleted, coalesce(_at_place, _next_to) as _from
            from _rows left join _placed using (_place, _ldts) left join _beside using (_entry, _row, _ldts)
            where _is_rename and coalesce(_at_place, _next_to) is not null"""
