"""Write one file's typed rows as Parquet, with its rejected rows in a second file, and gather its facts."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.columns import joined_key, keep_flags, sortable
from vault_assets.intake.typing.facts import Facts
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.rows import BLANK_KEY, UNREADABLE_KEY, TypedRows
from vault_assets.model.entities import Column, Source
from vault_assets.model.feeds import IS_FIRST_READ, IS_NEW, OPENS_STREAM
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import any_of, sql_name, sql_names, sql_time

DIFFERING_ROWS = "the snapshot has different rows for this key"
FIRST_REJECT = "arg_min(concat('line ', _line, ': ', _reason), _row)"


class Part(NamedTuple):
    """One of several files that were typed as one."""

    number: int
    time: datetime
    stem: Path
    rows: int


def write_typed_file(scratch: ScratchDb, typed: TypedRows, number: int, time: datetime, stem: Path) -> Facts:
    """Write <stem>.rows.parquet, and <stem>.rejects.parquet if rows are rejected. `number` is the file's entry.

    With `within`, <stem>.covered.parquet has the values for which the file is whole: those of its good rows.
    """
    source = typed.fields.source
    rows, kept = _marked(scratch, typed, typed.sql, f"{number} as _entry, {sql_time(time)} as _delivered_at,")
    scratch.save(_typed_file(source, rows, kept), stem.with_suffix(".rows.parquet"))
    if source.within:
        covered = (
            f"select distinct {joined_key(source.within)} as _within, _delivered_at from {rows} where _reason is null"
        )
        scratch.save(covered, stem.with_suffix(".covered.parquet"))
    facts = _measure(scratch, typed, rows, kept)
    if facts.rejected:
        rejected = f"""
            select _entry, _row, _reason, _is_ragged, {sql_name(source.key_column)}
            from {rows} where _reason is not null"""
        table = scratch.table(with_originals(rejected, typed.fields))
        scratch.save(f"from {table}", stem.with_suffix(".rejects.parquet"))
        facts.first_reject, facts.unreadable_key = scratch.row(
            f"select {FIRST_REJECT}, {FIRST_REJECT} filter (starts_with(_reason, '{UNREADABLE_KEY}')) from {table}"
        )
    return facts


def write_typed_parts(scratch: ScratchDb, typed: TypedRows, parts: Sequence[Part]) -> list[Facts] | None:
    """The same for each of the files whose rows `typed` has, in turn. None unless all of the rows are plain."""
    source, starts = typed.fields.source, accumulate((part.rows for part in parts), initial=0)
    values = ", ".join(
        f"({part.number}, {sql_time(part.time)}, {start})" for part, start in zip(parts, starts, strict=False)
    )
    own = "_row - _start as _row" + ("" if source.time else ", _delivered_at as _ldts")
    table = scratch.table(f"""
        select * exclude (_start) replace ({own})
        from {typed.sql} as _all asof join (values {values}) as _parts (_entry, _delivered_at, _start) on _row >= _start
        order by _all._row""")
    rows, kept = _marked(scratch, typed, table)
    whole = _measure(scratch, typed, rows, kept)
    if not (whole.is_plain and whole.is_in_order and whole.rows == sum(part.rows for part in parts)):
        return None
    paths = {part.number: part.stem.with_suffix(".rows.parquet") for part in parts}
    scratch.save_apart(_typed_file(source, rows, kept), "_entry", paths)
    counted = _count(scratch, typed, rows, kept, by="_entry")
    return [counted[part.number].model_copy(update={"is_plain": True}) for part in parts]


def _marked(scratch: ScratchDb, typed: TypedRows, rows: str, columns: str = "") -> tuple[str, str]:
    """The rows with the columns that the typed file adds, and the condition for those that go into it."""
    source, kept = typed.fields.source, "not _is_passed_over and _reason is null"
    if source.kind == "snapshot":  # a rejected row stays, marked, so that its key is not taken as deleted
        has_key = f"_reason <> '{BLANK_KEY}' and not starts_with(_reason, '{UNREADABLE_KEY}')"
        has_key += f" and {sql_name(source.key_column)} is not null"
        rows = _one_row_per_key(scratch, source, rows)
        kept = f"_stands and not _is_passed_over and if(_reason is null, not _is_deleted, {has_key})"
    rows = f"(select *, {columns} {_added_columns(typed)} from {rows})"
    # Several queries need a position, and it is slow to work out.
    return scratch.table(f"from {rows}") if source.position else rows, kept


def _typed_file(source: Source, rows: str, kept: str) -> str:
    return " union all by name ".join(_selects(source, f"(from {rows} where {kept})"))


def with_originals(rejected: str, fields: Fields) -> str:
    """A query for one file's rejected rows, by `_row`, with their `_line` and their declared fields as `_text`."""
    shown = ", ".join(fields.as_delivered(column) for column in fields.delivered if column.store)
    originals = f"select row_number() over () - 1 as _row, _line, as_csv([{shown}]) as _text"
    return f"from ({rejected}) join ({originals} from ({fields.raw.with_lines().sql})) using (_row) order by _row"


def _has_new_key(source: Source) -> str:
    previous = source.previous_key
    is_filled = any_of(f"{sql_name(column.name)} is not null" for column in previous)
    return f"({is_filled} and {joined_key(previous)} is distinct from {joined_key(source.key)})"


def _lacking(typed: TypedRows) -> list[Column]:
    return [column for column in typed.fields.delivered if column not in typed.fields.found]


def _added_columns(typed: TypedRows) -> str:
    """`_is_rename` marks a row that changes its key and keeps values, which then come from the previous key."""
    source = typed.fields.source
    is_debezium = source.spec.feed == "debezium"
    has_new_key = _has_new_key(source) if source.previous_key else IS_NEW if is_debezium else "false"
    keeps = any_of(f"_keeps_{source.read_columns.index(each)}" for each in source.compared if source.spec.keep_when)
    columns = {
        "_position": sortable(source.position, _lacking(typed)) if source.position else "null::varchar",
        "_is_rename": f"coalesce({has_new_key} and {keeps} and not _is_deleted, false)",
        "_opens_stream": any_of([OPENS_STREAM] if is_debezium and source.position else []),
    }
    return ", ".join(f"{value} as {name}" for name, value in columns.items())


def _selects(source: Source, rows: str) -> Iterator[str]:
    """The typed file's rows. A row with a previous key is also the deletion of that key."""
    stored = sql_names([*source.by_name, source.key_column])
    marks = ["_delivered_at", "_entry", "_row", "_ldts", "0 as _part", "_is_in_repeated_hour"]
    marks += ["null::varchar as _rsrc"] if source.has_record_source else []
    if source.kind == "snapshot":
        yield f"""
            select {stored}, {", ".join(marks)}, _reason is not null as _is_rejected, _is_ragged, _is_deleted
            from {rows}"""
        return
    marks += ["_is_truncation", *(["_position", "_ldts as _stamped_at", "_opens_stream"] if source.position else [])]
    marks += (f"{sql_name(each.name)} as {sql_name(f'_sequence_{each.name}')}" for each in source.sequence)
    numbers = {column.name: number for number, column in enumerate(source.read_columns)}
    marks += (f"_keeps_{numbers[name]} as {sql_name(flag)}" for name, flag in keep_flags(source).items())
    has_key = any_of(["_is_truncation", *(f"{sql_name(column.name)} is not null" for column in source.key)])
    yield f"select {stored}, {', '.join(marks)}, _is_rename, _is_deleted from {rows} where {has_key}"
    if previous := source.previous_key:
        key = {new.name: sql_name(old.name) for new, old in zip(source.key, previous, strict=True)}
        key[source.key_column] = joined_key(previous)
        selected = ", ".join([*(f"{value} as {sql_name(name)}" for name, value in key.items()), *marks])
        yield f"""
            select {selected}, false as _is_rename, true as _is_deleted
            from (from {rows} where {_has_new_key(source)})"""


def _one_row_per_key(scratch: ScratchDb, source: Source, rows: str) -> str:
    """Of a snapshot's equal rows with one key the first stands; rows that differ are all rejected.

    A ragged row is rejected already, and says nothing against a whole row with the same key.
    """
    key = sql_name(source.key_column)
    repeated = scratch.table(
        f"select {key} as _repeated from {rows} where not _is_passed_over group by all having count(*) > 1"
    )
    if not scratch.has_rows(f"from {repeated}"):
        return f"(select *, true as _stands from {rows})"
    values = ", ".join(["_reason", "_is_deleted", *(sql_name(column.name) for column in source.compared)])
    compared = scratch.table(f"""
        select _repeated, count(distinct ({values})) filter (not _is_ragged) > 1 as _differs,
            arg_min(_row, (_is_ragged, _row)) as _first
        from {rows} join {repeated} on {key} = _repeated where not _is_passed_over group by all""")
    return f"""(
        select * replace (coalesce(_reason, case when _differs then '{DIFFERING_ROWS}' end) as _reason),
            coalesce(_first = _row, true) as _stands
        from {rows} left join {compared} on {key} = _repeated and not _is_passed_over)"""


def _count(scratch: ScratchDb, typed: TypedRows, rows: str, kept: str, by: str = "0") -> dict[int, Facts]:
    """The facts that one pass over the rows gives, for each value of `by`."""
    source, raw, is_good = typed.fields.source, typed.fields.raw, "_reason is null and not _is_passed_over"
    spanned = f"({kept} or _reason is null)" if source.within else kept
    measures = {
        "rows": "count(*)",
        "rows_with_values": "count_if(_has_values)",
        "rejected": "count(_reason)",
        "passed_over": "count_if(_is_passed_over)",
        "keys": f"count_if({kept})",
        "ragged": "count_if(_is_ragged)",
        "truncations": f"count_if(_is_truncation and {kept})",
        "renames": f"count_if(_is_rename and {kept})",
        "in_repeated_hour": "count_if(_is_in_repeated_hour and not _is_passed_over)",
        "opens_stream": f"bool_or(_opens_stream and {kept})",
        "first_ldts": f"min(_ldts) filter ({spanned})",
        "last_ldts": f"max(_ldts) filter ({spanned})",
    }
    if place := "_position" if source.position else source.within and sortable(source.within):
        measures |= {
            "first_place": f"min({place}) filter ({spanned})",
            "last_place": f"max({place}) filter ({spanned})",
        }
    if source.kind == "events":
        text = f"coalesce({sql_name(source.key_column)}::varchar, '')"
        least, greatest = (f"{end}((strlen({text}), {text})) filter ({kept})" for end in ("min", "max"))
        measures["key_range"] = f"case when count_if({kept}) > 0 then ({least}, {greatest}) end"
    filled = [f"count_if({sql_name(column.name)} is not null and {is_good})" for column in source.compared]
    counted = {}
    for group, *found in scratch.rows(
        f"select {by}, {', '.join([*measures.values(), *filled])} from {rows} group by all"
    ):
        facts = Facts(**{name: value for name, value in zip(measures, found, strict=False) if value is not None})
        counts = zip(source.compared, found[len(measures) :], strict=True)
        facts.filled = {column.name: count for column, count in counts if count}
        facts.fields = {fold_header(header): facts.rows for header in raw.headers if header and facts.rows}
        counted[group] = facts
    return counted


def _measure(scratch: ScratchDb, typed: TypedRows, rows: str, kept: str) -> Facts:
    source, raw = typed.fields.source, typed.fields.raw
    facts = _count(scratch, typed, rows, kept).get(0, Facts())
    facts.fields |= raw.nested
    facts.shown, facts.ends_mid_line, facts.doubt = sorted(typed.shown), raw.ends_mid_line, typed.fields.doubt
    if source.position or source.follows_delivery_order:
        _measure_log(scratch, source, f"(from {rows} where {kept})", facts)
    if source.kind == "events" and not source.spec.feed and len(source.columns) == len(source.key):
        facts.has_equal_events = _has_key_twice(scratch, source, f"{rows} where {kept}")
    if facts.in_repeated_hour:
        facts.has_key_twice_in_that_hour = _has_key_twice(scratch, source, f"{rows} where _is_in_repeated_hour")
    needs_other_rows = typed.readings or facts.in_repeated_hour or any(column.occurrence for column in source.key)
    is_flawed = facts.rejected or facts.doubt or facts.ends_mid_line or facts.has_equal_events
    facts.is_plain = raw.lines == facts.rows == facts.keys and not (needs_other_rows or is_flawed or source.spec.feed)
    return facts


def _measure_log(scratch: ScratchDb, source: Source, rows: str, facts: Facts) -> None:
    goes_back = "_ldts < lag(_ldts) over () or _position < lag(_position) over ()"
    facts.is_in_order = not scratch.has_rows(f"select 1 from {rows} qualify {goes_back}")
    if source.spec.feed == "debezium" and source.position:
        facts.first_reads = dict(
            scratch.rows(f"select _position, min(_ldts) from {rows} where {IS_FIRST_READ} group by all")
        )


def _has_key_twice(scratch: ScratchDb, source: Source, rows: str) -> bool:
    return scratch.has_rows(f"select 1 from {rows} group by {sql_name(source.key_column)} having count(*) > 1")
