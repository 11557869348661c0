"""The rows that were read from a table, as text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from vault_assets.intake.scratch import ScratchDb, exactly, parquet
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_name


@dataclass(frozen=True)
class Fetched:
    """The table's own names stay out of SQL, where they could meet the product's."""

    table: str
    """A scratch table with the columns f0, f1, ..."""
    headers: Sequence[str]

    @classmethod
    def of_rows(cls, scratch: ScratchDb, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> Self:
        """The values are as a database driver gives them."""
        texts = ([value if value.__class__ is str else as_text(value) for value in row] for row in rows)
        return cls(scratch.load({f"f{index}": "varchar" for index in range(len(headers))}, texts), headers)

    @classmethod
    def of_csv(cls, scratch: ScratchDb, headers: Sequence[str], path: Path) -> Self:
        """As PostgreSQL's COPY writes it, after a first field that keeps a row of NULLs from being an empty line."""
        fields = ", ".join(["first: 'varchar'", *(f"f{index}: 'varchar'" for index in range(len(headers)))])
        scan = f"""read_csv(
            {exactly(path)}, columns = {{{fields}}}, auto_detect = false, header = false, quote = '"', escape = '"',
            new_line = '\\n', allow_quoted_nulls = false, max_line_size = {1 << 25}, hive_partitioning = false)"""
        return cls(scratch.table(f"select * exclude (first) from {scan}"), headers)

    @classmethod
    def of_parquet(cls, scratch: ScratchDb, path: Path) -> Self:
        headers = scratch.db.sql(f"from {parquet([path])}").columns
        fields = ", ".join(f"{sql_name(name)}::varchar as f{index}" for index, name in enumerate(headers))
        return cls(scratch.table(f"select {fields} from {parquet([path])}"), headers)

    def field(self, folded_header: str) -> str:
        """NULL if the table lacks that column."""
        indexes = (index for index, header in enumerate(self.headers) if fold_header(header) == folded_header)
        return next((f"f{index}" for index in indexes), "null::varchar")

    @property
    def named(self) -> str:
        """The fields under their headers, for a `select`."""
        return ", ".join(f"f{index} as {sql_name(header)}" for index, header in enumerate(self.headers))


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
