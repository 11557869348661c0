"""Hand rows that Python has parsed over to DuckDB."""

import csv
from collections.abc import Iterable, Sequence

from vault_assets.intake.readers.delimited import scan_csv
from vault_assets.intake.readers.raw import Request, Unreadable
from vault_assets.intake.scratch import MAX_LINE_BYTES


def stage_cells(rows: Iterable[tuple[int, Sequence[str]]], headers: Sequence[str], request: Request) -> str:
    """SQL that selects the rows, which come with their line. `headers` may grow while they are read."""
    path = request.scratch.folder / "cells.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        for line, cells in rows:
            try:
                if writer.writerow(cells) > MAX_LINE_BYTES:
                    raise Unreadable(f"the row is longer than the limit of {MAX_LINE_BYTES:,} bytes", line)
            except UnicodeError:
                raise Unreadable("it holds half of a Unicode character", line) from None
    return f"from {scan_csv(path, max(len(headers), 1), ',', 'null_padding = true, parallel = false')}"
