"""Excel and OpenDocument workbooks, through python-calamine."""

import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from vault_assets.archive.unpacking import refuse_unpacked
from vault_assets.intake.readers.raw import (
    LOST_VALUE,
    MAX_TITLE_ROWS,
    RawFile,
    Request,
    advice,
    by_position,
    doubt_of_footer,
    header_score,
    refuse_width,
    without_footer,
)
from vault_assets.intake.readers.xlsx import Package
from vault_assets.model.errors import Unreadable, hint
from vault_assets.model.sources import fold_header

_DIGITS = 15
"""A spreadsheet keeps this many. Those after them are noise, or were lost."""

Rows = list[list[Any]]


def read_workbook(path: Path, request: Request) -> RawFile:
    try:
        package = _package(path)
        sheet, rows = _read_sheet(path, request)
        padded = package.restore_cells(sheet, rows) if package else {}
    except (CalamineError, zipfile.BadZipFile, KeyError, SyntaxError, ValueError, OverflowError) as error:
        raise Unreadable(f"not a whole workbook ({type(error).__name__})") from None
    width = len(rows[0])
    refuse_width(width)
    if request.format.header:
        above = _header_index(rows, request) + 1
        headers = [_as_text(cell, "text") for cell in rows[above - 1]]
    else:
        above, headers = 0, by_position(request.positions, width)
    types = [request.types.get(fold_header(header), "text") for header in headers]
    for (row, column), shown in padded.items():
        if types[column] == "text":
            rows[row][column] = shown
    tail = [list(map(str, row)) for row in rows[max(above, len(rows) - 1000) :]]
    kept = without_footer(tail, width, request.format)
    end = len(rows) - len(tail) + kept

    def body() -> Iterator[list[Any]]:
        for line, row in enumerate(rows[above:end], start=above + 1):
            cells = list(map(_as_text, row, types))
            if "".join(cells).strip() and not (above and cells == headers):
                yield [line, *cells]

    cells = request.scratch.load({"_line": "bigint"} | {f"f{index}": "varchar" for index in range(width)}, body())
    return RawFile(
        headers,
        rf"select _line, null as _fault, nullif(replace(columns('^f'), E'\r\n', E'\n'), '') from {cells}",
        usual_point=False,
        has_lost_values=True,
        positions_from=None if above else 0,
        doubt=doubt_of_footer(tail[:kept], request.format),
        has_other_parts=True,
    )


def _package(path: Path) -> Package | None:
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        refuse_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        return Package(archive) if "xl/workbook.xml" in archive.namelist() else None


def _read_sheet(path: Path, request: Request) -> tuple[str, Rows]:
    """The sheet that is set, or else the only one with the header."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if (wanted := request.format.sheet) and wanted not in names:
            raise Unreadable(f"it has no sheet {wanted!r}, which `format.sheet` names{hint(wanted, names)}")
        best: dict[str, Any] = {}
        best_score = 1
        for name in [wanted] if wanted else names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if top := sheet.to_python(skip_empty_area=False, nrows=MAX_TITLE_ROWS):
                score = _score(top[_header_index(top, request)], request) if request.format.header else 1
                if score >= best_score:
                    best, best_score = (best if score == best_score else {}) | {name: sheet}, score
    if not best:
        columns = ", ".join(request.positions)
        raise Unreadable(f"no sheet has a header with the columns {columns}; for none, {advice('`header: false`')}")
    if len(best) > 1:
        raise Unreadable(f"the sheets {list(best)} all have the columns; {advice('`sheet`')}")
    [(name, sheet)] = best.items()
    return name, sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _score(row: list[Any], request: Request) -> int:
    return header_score([str(cell) for cell in row], request)


def _header_index(rows: Rows, request: Request) -> int:
    return max(range(min(len(rows), MAX_TITLE_ROWS)), key=lambda index: _score(rows[index], request))


def _as_text(cell: Any, type: str) -> str:
    if cell.__class__ is str:
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float | int):
        if abs(cell) >= 10**_DIGITS and type != "double":
            return LOST_VALUE
        number = f"{cell:.{_DIGITS}g}"
        is_fraction = type not in ("text", "date", "timestamp") and "." in number and "e" not in number
        return f"{number}e0" if is_fraction else number  # in this spelling, no decimal mark can change it
    if isinstance(cell, datetime) and cell.time() == time.min:
        return str(cell.date())
    return str(cell)
