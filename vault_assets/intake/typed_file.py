"""The Parquet file that one delivered file becomes: its columns, and writing it."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.rows import BLANK_KEY, UNREADABLE_KEY, joined_key
from vault_assets.model.entities import Source, sql_type
from vault_assets.model.sql import sql_name

DIFFERING_ROWS = "the snapshot has different rows for this key"
FIRST_REJECT = "arg_min(concat('line ', line, ': ', _reason), _row)"


def typed_columns(source: Source) -> dict[str, str]:
    """The columns of a published file that the change list reads, with their types in SQL."""
    columns = {column.name: sql_type(column.type) for column in source.columns}
    columns |= {source.key_column: columns.get(source.key_column, "varchar"), "_delivered_at": "timestamp(6)"}
    columns |= {"_is_deleted": "boolean"} | ({"_rsrc": "varchar"} if source.has_record_source else {})
    columns |= {"_ldts": "timestamp(6)", "_part": "integer", "_row": "bigint"}
    columns |= {
        name: sql_type(column.type) for name, column in zip(sequence_names(source), source.sequence, strict=True)
    }
    return columns | dict.fromkeys(keep_flags(source).values(), "boolean")


def sequence_names(source: Source) -> list[str]:
    return [f"_sequence_{column.name.strip('_')}" for column in source.sequence]


def keep_flags(source: Source) -> dict[str, str]:
    """For each column that may keep its previous value, the name of the flag that says so."""
    return {column.name: f"_keeps_{column.name}" for column in source.compared if source.spec.keep_when}


def row_order(source: Source) -> list[str]:
    """The columns by which the rows of increments apply."""
    return ["_ldts", *sequence_names(source), "_delivered_at", "_part", "_row"]


class Facts(BaseModel):
    """What reading a file showed."""

    unreadable: str | None = None
    rows: int = 0
    rejected: int = 0
    passed_over: int = 0
    keys: int = 0
    """The rows in the typed file. For a snapshot that is its keys, those of rejected rows included."""
    ragged: int = 0
    truncations: int = 0
    first_reject: str | None = None
    unreadable_key: str | None = None
    first_ldts: datetime | None = None
    last_ldts: datetime | None = None
    ends_mid_line: bool = False
    plain_width: int | None = None
    """Its number of fields, if each row is a line and a key of its own, and no value needed the others to be read."""
    follows: str | None = None
    deleted: int = 0
    """If only its changed lines were read: the file that it was compared with, and how many of that one's keys went."""


def write_typed_file(scratch: ScratchDb, fields: Fields, number: int, time: datetime, stem: Path) -> Facts:
    """Write the table `typed` to <stem>.rows.parquet, and its rejected rows to <stem>.rejects.parquet."""
    source = fields.source
    rows = f"(select *, {number} as _entry, rowid as _row, true as _stands from typed)"
    kept = "not _is_passed_over and _reason is null"
    if source.kind == "snapshot":  # a rejected row stays, marked, so that its key is not taken as deleted
        has_key = f"_reason <> '{BLANK_KEY}' and not starts_with(_reason, '{UNREADABLE_KEY}')"
        has_key += f" and {sql_name(source.key_column)} is not null"
        rows = _one_row_per_key(scratch, source, rows)
        kept = f"_stands and not _is_passed_over and if(_reason is null, not _is_deleted, {has_key})"
    delivered_at = f"timestamp '{time:%F %T.%f}' as _delivered_at"
    query = " union all by name ".join(_selects(source, f"(select *, {delivered_at} from {rows} where {kept})"))
    scratch.save(query, stem.with_suffix(".rows.parquet"))

    measures = {
        "rows": "count(*)",
        "rejected": "count(_reason)",
        "passed_over": "count(*) filter (_is_passed_over)",
        "keys": f"count(*) filter ({kept})",
        "ragged": "count(*) filter (_is_ragged)",
        "truncations": f"count(*) filter (_is_truncation and {kept})",
        "first_ldts": f"min(_ldts) filter ({kept})",
        "last_ldts": f"max(_ldts) filter ({kept})",
    }
    counts = scratch.row(f"select {', '.join(measures.values())} from {rows}")
    facts = Facts(**dict(zip(measures, counts, strict=True)), ends_mid_line=fields.raw.ends_mid_line)
    if facts.rejected:
        scratch.db.execute(f"""
            create or replace table rejected as
            select _entry, _row, _reason, 0::bigint as line, '' as text from {rows} where _reason is not null""")
        add_originals(scratch, number, fields)
        scratch.save("from rejected", stem.with_suffix(".rejects.parquet"))
        facts.first_reject, facts.unreadable_key = scratch.row(
            f"select {FIRST_REJECT}, {FIRST_REJECT} filter (starts_with(_reason, '{UNREADABLE_KEY}')) from rejected"
        )
    return facts


def _selects(source: Source, rows: str) -> Iterator[str]:
    """The typed file's rows. A row with a previous key is also the deletion of that key."""
    stored = dict.fromkeys([*source.by_name, source.key_column])
    marks = ["_delivered_at", "_entry", "_row", *(["null::varchar as _rsrc"] if source.has_record_source else [])]
    if source.kind == "snapshot":
        marks += ["_reason is not null as _is_rejected", "_is_ragged", "_is_deleted", "_ldts", "0 as _part"]
        yield f"select {', '.join([*map(sql_name, stored), *marks])} from {rows}"
        return
    sequence = zip(source.sequence, sequence_names(source), strict=True)
    marks += ["_ldts", "0 as _part", "_is_truncation"]
    marks += (f"{sql_name(column.name)} as {sql_name(name)}" for column, name in sequence)
    numbers = {column.name: number for number, column in enumerate(source.read_columns)}
    marks += (f"_keeps_{numbers[name]} as {sql_name(flag)}" for name, flag in keep_flags(source).items())
    has_key = " or ".join(["_is_truncation", *(f"{sql_name(column.name)} is not null" for column in source.key)])
    yield f"select {', '.join([*map(sql_name, stored), *marks])}, _is_deleted from {rows} where {has_key}"
    if previous := source.previous_key:
        key = {new.name: sql_name(old.name) for new, old in zip(source.key, previous, strict=True)}
        key[source.key_column] = joined_key(previous)
        is_filled = " or ".join(f"{sql_name(column.name)} is not null" for column in previous)
        selected = ", ".join([*(f"{value} as {sql_name(name)}" for name, value in key.items()), *marks])
        differs = f"{joined_key(previous)} is distinct from {joined_key(source.key)}"
        yield f"select {selected}, true as _is_deleted from {rows} where ({is_filled}) and {differs}"


def _one_row_per_key(scratch: ScratchDb, source: Source, rows: str) -> str:
    """Of a snapshot's equal rows with one key the first stands; rows that differ are all rejected."""
    values = ", ".join(["_reason", "_is_deleted", *(sql_name(column.name) for column in source.compared)])
    scratch.db.execute(f"""
        create or replace table repeated as
        select {sql_name(source.key_column)} as _repeated from typed
        where not _is_passed_over group by all having count(*) > 1""")
    if not scratch.rows("from repeated limit 1"):
        return rows
    scratch.db.execute(f"""
        create or replace table repeated as
        select _repeated, count(distinct ({values}, 0)) > 1 as _differs, min(_row) as _first
        from {rows} join repeated on {sql_name(source.key_column)} = _repeated
        where not _is_passed_over group by all""")
    return f"""(
        select * replace (
            coalesce(_reason, case when _differs then '{DIFFERING_ROWS}' end) as _reason,
            coalesce(_first = _row, true) as _stands
        )
        from {rows} left join repeated on {sql_name(source.key_column)} = _repeated and not _is_passed_over)"""


def add_originals(scratch: ScratchDb, number: int, fields: Fields) -> None:
    """Give one entry's rows in the table `rejected` their line, and their declared fields as text."""
    shown = (fields.as_delivered(column) for column in fields.delivered if column.store)
    scratch.db.execute(f"""
        update rejected set line = originals._line, text = originals.text
        from (
            select row_number() over () - 1 as _row, _line, as_csv([{", ".join(shown)}]) as text
            from ({fields.raw.with_lines().sql})
        ) as originals
        where rejected._entry = {number} and rejected._row = originals._row""")


def difference(source: Source, earlier: str, later: str, time: datetime) -> str:
    """A query for the later snapshot's rows that differ, and for the deletion of the keys that went."""
    key, keys = sql_name(source.key_column), {source.key_column, *(column.name for column in source.key)}
    at = f"timestamp '{time:%F %T.%f}'"
    values = {name: f"later.{sql_name(name)}" for name in typed_columns(source)}
    values |= {name: f"coalesce(later.{sql_name(name)}, earlier.{sql_name(name)})" for name in keys}
    values |= {"_ldts": at, "_delivered_at": at, "_is_deleted": f"later.{key} is null", "_part": "0"}
    values["_row"] = "coalesce(later._row, 0)"
    differs = "".join(
        f" or later.{name} is distinct from earlier.{name}"
        for name in (sql_name(each.name) for each in source.compared)
    )
    return f"""
        select {", ".join(f"{value} as {sql_name(name)}" for name, value in values.items())}
        from ({later}) as later full join ({earlier}) as earlier on later.{key} = earlier.{key}
        where later.{key} is null
            or not later._is_rejected and (earlier.{key} is null or earlier._is_rejected{differs})"""
