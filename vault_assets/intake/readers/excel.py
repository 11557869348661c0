"""Excel workbooks, through pandas."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from vault_assets.intake.readers.cells import stage_cells
from vault_assets.intake.readers.raw import (
    MAX_TITLE_ROWS,
    RawFile,
    Request,
    Unreadable,
    advice,
    as_exact_number,
    header_score,
    refuse_unpacked,
    refuse_width,
)
from vault_assets.model.errors import hint
from vault_assets.model.sources import fold_header

MAX_CELLS = 50_000_000


def read_excel(path: Path, request: Request) -> RawFile:
    try:
        with zipfile.ZipFile(path) as package:
            refuse_unpacked(sum(member.file_size for member in package.infolist()), path)
        rows = _read_sheet(path, request)
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own
        raise Unreadable(f"not a whole .xlsx workbook ({type(error).__name__})") from None
    above = _header_index(rows, request) + 1
    headers = [_as_text(cell, "text") for cell in rows[above - 1]]
    types = [request.types.get(fold_header(header), "text") for header in headers]

    def body(types: list[str]) -> Iterator[tuple[int, list[str]]]:
        for line, row in enumerate(rows[above:], start=above + 1):
            if "".join(cells := list(map(_as_text, row, types))).strip():
                yield line, cells

    return RawFile(
        headers,
        stage_cells(body(types), headers, request),
        originals=lambda: ((line, "\t".join(cells)) for line, cells in body(["text"] * len(headers))),
        usual_point=False,
    )


def _read_sheet(path: Path, request: Request) -> list[list[Any]]:
    """The sheet that is set, or else the only one with the header."""
    import pandas as pd  # slow to import, and only workbooks need it

    with warnings.catch_warnings(action="ignore"), path.open("rb") as file, pd.ExcelFile(file, "openpyxl") as book:

        def read(sheet: str, rows: int | None = None) -> Any:
            return book.parse(sheet, header=None, dtype=object, na_filter=False, nrows=rows).to_numpy().tolist()

        sheets, wanted = book.sheet_names, request.format.sheet
        if wanted and wanted not in sheets:
            raise Unreadable(f"it has no sheet {wanted!r}, which `format.sheet` names{hint(wanted, sheets)}")
        tops = {sheet: read(sheet, MAX_TITLE_ROWS) for sheet in ([wanted] if wanted else sheets)}
        scores = {sheet: _score(top[_header_index(top, request)], request) for sheet, top in tops.items() if top}
        best = [sheet for sheet, score in scores.items() if score and score == max(scores.values())]
        if not best:
            raise Unreadable(f"no sheet has a header with the columns {', '.join(request.types)}")
        if len(best) > 1:
            raise Unreadable(f"the sheets {best} all have the columns; {advice('`sheet`')}")
        _refuse_size(book.book[best[0]])
        return read(best[0])  # type: ignore[no-any-return]


def _refuse_size(sheet: Any) -> None:
    """One far-off cell makes pandas fill the whole rectangle up to it."""
    width = 0
    for height, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        if any(cell is not None for cell in row):
            width = max(width, max(index for index, cell in enumerate(row, start=1) if cell is not None))
            refuse_width(width)
            if height * width > MAX_CELLS:
                raise Unreadable(f"the sheet spans more than the limit of {MAX_CELLS:,} cells", height)


def _score(row: list[Any], request: Request) -> int:
    return header_score([str(cell) for cell in row], request)


def _header_index(rows: list[list[Any]], request: Request) -> int:
    return max(range(min(len(rows), MAX_TITLE_ROWS)), key=lambda index: _score(rows[index], request))


def _as_text(cell: Any, type: str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        # pandas gives NaN for an error cell. Excel works with 15 digits; those after them are noise.
        return "#N/A" if math.isnan(cell) else as_exact_number(f"{cell:.15g}", type)
    if isinstance(cell, datetime) and cell.time() == time.min:
        return str(cell.date())
    return str(cell)
