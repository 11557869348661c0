"""Parquet. Its values become text too, so that one set of rules says what fits a type."""

from collections.abc import Iterator
from pathlib import Path

import duckdb

from vault_assets.intake.readers.raw import RawFile, Request, Unreadable, refuse_width
from vault_assets.intake.scratch import exactly
from vault_assets.model.sql import sql_name

_FRACTIONS = ("FLOAT", "DOUBLE", "DECIMAL")


def read_parquet(path: Path, request: Request) -> RawFile:
    scratch, scan = request.scratch, f"read_parquet({exactly(path)}, hive_partitioning = false)"
    try:
        types = {column: type for column, type, *_ in scratch.rows(f"describe from {scan}")}
    except duckdb.Error:
        raise Unreadable("not a whole Parquet file; is it cut off?") from None
    refuse_width(len(types))
    fields = ", ".join(f"{_as_text(sql_name(column), types[column])} as f{index}" for index, column in enumerate(types))
    rows = f"{scan} as _row where not ({' and '.join(f'{sql_name(column)} is null' for column in types)})"

    def originals() -> Iterator[tuple[int, str]]:
        with scratch.db.cursor() as cursor:
            cursor.execute(f"select cast(to_json(_row) as varchar) from {rows}")
            batches = iter(lambda: cursor.fetchmany(10_000), [])
            yield from enumerate((text for batch in batches for (text,) in batch), start=1)

    exact = frozenset(index for index, type in enumerate(types.values()) if type.startswith(_FRACTIONS))
    return RawFile(list(types), f"select {fields} from {rows}", originals, exact=exact)


def _as_text(column: str, type: str) -> str:
    if type in ("FLOAT", "DOUBLE"):  # pandas writes whole numbers with gaps as doubles
        return rf"regexp_replace(cast({column} as varchar), '\.0$', '')"
    if type == "TIMESTAMP WITH TIME ZONE":
        return f"cast(timezone('UTC', {column}) as varchar) || 'Z'"
    if type.startswith(("STRUCT", "MAP")) or type.endswith("]"):
        return f"cast(to_json({column}) as varchar)"
    return f"decode({column})" if type == "BLOB" else f"cast({column} as varchar)"
