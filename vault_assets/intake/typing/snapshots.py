"""Compare a snapshot with what came before it. The review counts the result, and the export hands it to dbt."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vault_assets.archive.deliveries import Revision
from vault_assets.intake.history import history_state
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typing.columns import joined_key, typed_columns
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.spans import Spans
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import any_of, sql_name, sql_names, sql_time


class Deletions(NamedTuple):
    deleted: int
    live: int
    """The keys that the snapshot could have deleted."""


def difference_query(source: Source, earlier: str, later: str, time: datetime) -> str:
    """The later snapshot's rows that differ, and the deletion of the keys that went. A rejected row says nothing."""
    key, keys = sql_name(source.key_column), {source.key_column, *(column.name for column in source.key)}
    values = {name: f"_later.{sql_name(name)}" for name in typed_columns(source)}
    values |= {name: f"coalesce(_later.{sql_name(name)}, _earlier.{sql_name(name)})" for name in keys}
    values |= dict.fromkeys(("_ldts", "_delivered_at"), sql_time(time))
    values |= {"_is_deleted": f"_later.{key} is null", "_part": "0", "_row": "coalesce(_later._row, 0)"}
    names = (sql_name(column.name) for column in source.compared)
    differs = any_of(f"_later.{name} is distinct from _earlier.{name}" for name in names)
    return f"""
        select {", ".join(f"{value} as {sql_name(name)}" for name, value in values.items())}
        from ({later}) as _later full join ({earlier}) as _earlier on _later.{key} = _earlier.{key}
        where _later.{key} is null
            or not _later._is_rejected and (_earlier.{key} is null or _earlier._is_rejected or {differs})"""


class Snapshots:
    """`earlier` is always the deliveries that bear on a snapshot, in the order of time; see `bearing_on`."""

    def __init__(self, typed: TypedFiles) -> None:
        self.typed, self.source, self.key = typed, typed.source, typed.key
        self.spans = Spans(typed)

    def bearing_on(self, revision: Revision, before: Sequence[Revision]) -> list[Revision]:
        """Of the deliveries before it: the last, or with `within` all that may have its keys or its values."""
        if not self.source.within:
            return list(before[-1:])
        if not set(self.source.within) <= set(self.source.key):  # a key can move from one value to another
            return list(before)
        if not (own := self.spans.of(revision)):
            return []
        # A history counts up to the first delivery, so the two stay together.
        start = 2 if before and before[0].is_history else 0
        spans = ((each, self.spans.of(each)) for each in before[start:])
        overlapping = (each for each, span in spans if span and span.first <= own.last and own.first <= span.last)
        return [*before[:start], *overlapping]

    def path(self, earlier: Sequence[Revision], revision: Revision) -> Path:
        name = fingerprint(self.typed.ids_of(*earlier), self.typed.ids_of(revision))
        return self.typed.folder / f"{name}.difference.parquet"

    def difference(self, earlier: Sequence[Revision], revision: Revision) -> Path:
        """What the snapshot says anew, as an increment."""
        typed, path = self.typed, self.path(earlier, revision)
        if not earlier and len(revision.entries) == 1 and not typed.facts_of(revision)[0].rejected:
            return typed.file(revision.entries[0], revision.time)
        if not path.exists():
            later = self.rows(revision)
            before = self.alive_before(earlier, revision) if earlier else f"from ({later}) limit 0"
            typed.scratch.save(difference_query(self.source, before, later, revision.time), path)
        return path

    def deletions(self, earlier: Sequence[Revision], revision: Revision) -> Deletions:
        def query() -> str:
            live = f"select count(*) from ({self.alive_before(earlier, revision)})" if is_worked_out else known
            return f"select count_if(_is_deleted), ({live}) from {parquet([self.difference(earlier, revision)])}"

        is_worked_out = self.source.within or earlier[-1].is_history
        known = sum(facts.keys for facts in self.typed.facts_of(earlier[-1]))
        return Deletions(*self.typed.counted("deleted", [*earlier, revision], query))

    def alive_before(self, earlier: Sequence[Revision], revision: Revision) -> str:
        """A query for the rows that the snapshot is to be compared with."""
        source, first = self.source, earlier[0]
        history_end = [*earlier, revision][1].time
        history = history_state(source, self.typed.rows(first), history_end) if first.is_history else None
        if not source.within:
            return history or self.rows(first)
        names, within = sql_names([*source.by_name, source.key_column]), joined_key(source.within)
        columns, seen, covered = f"{names}, _is_rejected, {within} as _within", list[str](), list[str]()
        if history:
            seen.append(f"select {columns}, {sql_time(first.time)} as _delivered_at from ({history})")
        if delivered := earlier[bool(history) :]:
            seen.append(f"select {columns}, _delivered_at from {self.typed.rows(*delivered)}")
            covered.append(f"from {self.typed.rows(*delivered, kind='covered')}")
        # A key is alive unless a later delivery than its last one was whole for its value.
        return f"""
            with _now as (from {self.typed.rows(revision, kind="covered")}),
            _covered as ({" union all ".join([*covered, "from _now where false"])}),
            _last as (
                from ({" union all ".join(seen)})
                qualify _delivered_at = max(_delivered_at) over (partition by {self.key})
            )
            from _last anti join _covered
                on _last._within is not distinct from _covered._within and _last._delivered_at < _covered._delivered_at
            where {self.key} in (select {self.key} from {self.typed.rows(revision)})
                or exists (from _now where _now._within is not distinct from _last._within)"""

    def count_shared_keys(self, revision: Revision) -> int:
        """Among the parts of one snapshot."""

        def query() -> str:
            keys = f"select {self.key} from {self.typed.rows(revision)} group by all having count(*) > 1"
            return f"select count(*) from ({keys})"

        return self.typed.counted("repeated", [revision], query)[0] if len(revision.entries) > 1 else 0

    def rows(self, revision: Revision) -> str:
        """One row for each key. The review loads no parts that share keys, but a new `key` can make them do so."""
        if not self.count_shared_keys(revision):
            return f"from {self.typed.rows(revision)}"
        return f"""
            select * exclude (_differs) replace (_differs or _is_rejected as _is_rejected)
            from {self.compared(revision)}
            qualify row_number() over (partition by {self.key} order by _entry) = 1"""

    def compared(self, revision: Revision) -> str:
        """The rows of all its parts, with `_differs` where two parts have different rows for the key."""
        values = ", ".join(["0", "_is_rejected", *(sql_name(column.name) for column in self.source.compared)])
        differs = f"count(distinct ({values})) over (partition by {self.key}) > 1"
        return f"(select *, {differs} as _differs from {self.typed.rows(revision)})"
