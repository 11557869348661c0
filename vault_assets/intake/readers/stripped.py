"""What is left of a file after an erasure: its other rows as text, in Parquet, with their lines."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from vault_assets.intake.readers.raw import STUB, RawFile, Request, by_position
from vault_assets.intake.scratch import ScratchDb, exactly, parquet
from vault_assets.model.sql import sql_literal

_KEPT = ("headers", "usual_point", "has_lost_values", "has_cells", "positions_from", "ends_mid_line", "outer", "doubt")


def write_stripped(
    scratch: ScratchDb, raw: RawFile, rows: str, settled: Mapping[str, Sequence[str]], path: Path
) -> None:
    """The rows that showed how to read 1,234 may be gone, so `settled` has each column's readings."""
    described = json.dumps({key: getattr(raw, key) for key in _KEPT} | {"exact": sorted(raw.exact), "settled": settled})
    options = f"format parquet, compression uncompressed, kv_metadata {{file: {sql_literal(described)}}}"
    scratch.db.execute(f"copy ({rows}) to {sql_literal(path)} ({options})")


def read_stripped(path: Path, request: Request) -> RawFile:
    [text] = request.scratch.row(f"select decode(value) from parquet_kv_metadata({exactly(path)}) where key = 'file'")
    described = json.loads(text)
    if (start := described.get("positions_from")) is not None:
        width = len(headers := described["headers"]) - headers.count(STUB)
        headers[:width] = by_position([*headers[:start], *request.positions], width)
    return RawFile(sql=f"from {parquet([path])}", **described | {"exact": frozenset(described["exact"])})
