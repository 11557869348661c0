"""Parquet. Its values become text too, so that one set of rules says what fits a type."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from vault_assets.intake.readers.raw import LOST_VALUE, RawFile, Request, refuse_width
from vault_assets.intake.scratch import exactly, is_about_input, parquet
from vault_assets.model.entities import scale_of
from vault_assets.model.errors import Unreadable
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_name

_FRACTIONS = ("FLOAT", "DOUBLE", "DECIMAL")
_DIGITS_OF_A_DOUBLE = 15


def read_parquet(path: Path, request: Request) -> RawFile:
    scratch, scan = request.scratch, parquet([path])
    with _reading():
        relation = scratch.db.sql(f"from {scan}")
    columns = [
        column
        for name, type in zip(relation.columns, relation.types, strict=True)
        for column in _with_members(name, sql_name(name), type)
    ]
    refuse_width(len(columns))
    has_doubles = any(type == "DOUBLE" for _, _, type in columns)
    too_wide = f"select name, scale from parquet_schema({exactly(path)}) where precision > 38"
    scales = dict(scratch.rows(too_wide)) if has_doubles else {}
    texts = []
    for header, sql, type in columns:
        scale = scales.get(header, scales.get(header.rpartition(".")[2])) if type == "DOUBLE" else None
        declared = request.types.get(fold_header(header), "text")
        text = column_as_text(sql, type) if scale is None else _wide_decimal(sql, scale, declared)
        is_binary = f"{sql} is not null and try({text}) is null"
        texts.append(f"if({is_binary}, '{LOST_VALUE}', try({text}))" if type == "BLOB" else text)
    fields = ", ".join(f"{text} as f{index}" for index, text in enumerate(texts))
    is_empty = " and ".join(f"{sql_name(name)} is null" for name in relation.columns)
    rows = f"select {fields}, null as _fault from {scan} where not ({is_empty})"
    raw = RawFile(
        [header for header, _, _ in columns],
        rows,
        exact=frozenset(index for index, (_, _, type) in enumerate(columns) if type.startswith(_FRACTIONS)),
        stored_types={header: type for header, _, type in columns},
        has_lost_values=bool(scales) or any(type == "BLOB" for _, _, type in columns),
    )

    def numbered() -> RawFile:
        with _reading():
            return replace(raw, sql=f"select *, rowid + 1 as _line from {scratch.table(rows)}")

    return replace(raw, numbered=cache(numbered))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if not is_about_input(error):
            raise
        raise Unreadable("not a whole Parquet file; is it cut off?") from None


def _wide_decimal(column: str, scale: int, declared: str) -> str:
    """DuckDB reads a decimal of over 38 digits as a double. A value that may have lost declared digits is marked."""
    if declared == "double":
        return column_as_text(column, "DOUBLE")
    places = min(scale, scale_of(declared)) if declared != "text" else scale
    rounded = f"printf('%.{_DIGITS_OF_A_DOUBLE}g', {column})"
    return f"if(abs({column}) >= 1e{_DIGITS_OF_A_DOUBLE - places}, '{LOST_VALUE}', {rounded})"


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
