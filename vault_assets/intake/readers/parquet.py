"""Parquet. Its values become text too, so that one set of rules says what fits a type."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from vault_assets.intake.readers.raw import RawFile, Request, Unreadable, refuse_width
from vault_assets.intake.scratch import exactly
from vault_assets.model.sql import sql_name

_FRACTIONS = ("FLOAT", "DOUBLE", "DECIMAL")


def read_parquet(path: Path, request: Request) -> RawFile:
    scan = f"read_parquet({exactly(path)}, hive_partitioning = false)"
    try:
        relation = request.scratch.db.sql(f"from {scan}")
    except duckdb.Error:
        raise Unreadable("not a whole Parquet file; is it cut off?") from None
    columns = [
        column
        for name, type in zip(relation.columns, relation.types, strict=True)
        for column in _with_members(name, sql_name(name), type)
    ]
    refuse_width(len(columns))
    fields = ", ".join(f"{column_as_text(sql, type)} as f{index}" for index, (_, sql, type) in enumerate(columns))
    is_empty = " and ".join(f"{sql_name(name)} is null" for name in relation.columns)
    headers = [header for header, _, _ in columns]
    exact = frozenset(index for index, (_, _, type) in enumerate(columns) if type.startswith(_FRACTIONS))
    rows = f"select {fields}, null as _fault from {scan} where not ({is_empty})"
    raw = RawFile(headers, rows, exact=exact, stored_types={header: type for header, _, type in columns})
    return replace(raw, numbered=lambda: replace(raw, sql=f"select *, row_number() over () as _line from ({rows})"))


def _with_members(header: str, sql: str, type: Any) -> Iterator[tuple[str, str, str]]:
    """A column's header, SQL and type; and those of a struct's members."""
    yield header, sql, str(type)
    for name, member in type.children if type.id == "struct" else ():
        yield from _with_members(f"{header}.{name}", f"({sql}).{sql_name(name)}", member)


def column_as_text(column: str, type: str) -> str:
    if type in ("FLOAT", "DOUBLE"):  # pandas writes whole numbers with gaps as doubles
        return rf"regexp_replace(cast({column} as varchar), '\.0$', '')"
    if type == "TIMESTAMP WITH TIME ZONE":
        return f"cast(timezone('UTC', {column}) as varchar) || 'Z'"
    if type.startswith(("STRUCT", "MAP")) or type.endswith("]"):
        return f"cast(to_json({column}) as varchar)"
    return f"decode({column})" if type == "BLOB" else f"cast({column} as varchar)"
