"""The columns of a typed file. A user's names start with a letter, and all of the product's with an underscore."""

from collections.abc import Collection, Sequence

from vault_assets.model.entities import Column, Source, sql_type
from vault_assets.model.sql import sql_name

DELIVERY_ORDER = ["_delivered_at", "_part", "_row"]


def typed_columns(source: Source) -> dict[str, str]:
    """Those that the change list reads, with their types in SQL."""
    columns = {column.name: sql_type(column.type) for column in source.columns}
    columns |= {source.key_column: columns.get(source.key_column, "varchar"), "_delivered_at": "timestamp(6)"}
    columns |= {"_is_deleted": "boolean"} | ({"_rsrc": "varchar"} if source.has_record_source else {})
    columns |= {"_ldts": "timestamp(6)", "_part": "integer", "_row": "bigint"}
    return columns | tie_breakers(source) | dict.fromkeys(keep_flags(source).values(), "boolean")


def tie_breakers(source: Source) -> dict[str, str]:
    """The columns that order the rows of one `_ldts`, with their types. `_stamped_at` is the row's own time."""
    of_log = {"_position": "varchar", "_stamped_at": "timestamp(6)"} if source.position else {}
    return of_log | {f"_sequence_{column.name}": sql_type(column.type) for column in source.sequence}


def keep_flags(source: Source) -> dict[str, str]:
    """For each column that may keep its previous value, the name of the flag that says so."""
    return {column.name: f"_keeps_{column.name}" for column in source.compared if source.spec.keep_when}


def row_order(source: Source) -> list[str]:
    """The columns by which exported rows apply."""
    return ["_ldts", *tie_breakers(source), *DELIVERY_ORDER]


def ascending(names: Sequence[str]) -> str:
    return ", ".join(f"{sql_name(name)} nulls first" for name in names)


def joined_key(columns: Sequence[Column]) -> str:
    """One value for a key of several parts, which may be NULL."""
    if len(columns) == 1:
        return sql_name(columns[0].name)
    parts = [f"cast({sql_name(column.name)} as varchar)" for column in columns]
    return " || ',' || ".join(f"coalesce(length({part}) || ':' || {part}, '')" for part in parts)


def sortable(columns: Sequence[Column], always_null: Collection[Column] = ()) -> str:
    """One text that sorts as these columns do, with NULL first."""

    def text(column: Column) -> str:
        name = sql_name(column.name)
        if column in always_null:
            return "''"
        if column.type == "integer":
            return f"lpad(({name}::hugeint + {2**63})::varchar, 20, '0')"
        if column.type in ("date", "timestamp"):
            return f"strftime({name}, '%Y%m%d%H%M%S%f')"
        return f"sortable({name}::varchar)"

    return f"""concat({", ' ', ".join(map(text, columns))})"""
