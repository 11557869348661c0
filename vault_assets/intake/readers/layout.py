"""What the top of a delimited file shows: its delimiter, its header, and where its rows begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vault_assets.intake.readers.dialect import Dialect
from vault_assets.intake.readers.raw import (
    MAX_TITLE_ROWS,
    Request,
    advice,
    by_position,
    header_score,
    refuse_width,
)
from vault_assets.model.errors import Unreadable

DELIMITERS = ",;\t|"
_DMS_OPERATION = re.compile("[IUD]")
_DMS_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")


class _Record(NamedTuple):
    cells: list[str]
    last_line: int


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    headers: list[str]
    """Blank where rows end in a delimiter, or have fields that no column is declared for."""
    least_width: int
    lines_above: int
    """Up to the header's end."""
    positions_from: int | None = None


def find_layout(top: Sequence[str], request: Request) -> Layout:
    """`top` are the file's first lines."""
    if not "".join(top).strip():
        if request.format.header and request.feed != "dms" and not request.may_be_empty:
            raise Unreadable("the file is empty")
        return Layout(Dialect(",", request.format), list(request.types) or [""], 0, 0)
    if "\0" in top[0]:
        raise Unreadable(f"it is not UTF-8 text; for UTF-16, {advice('`encoding: utf-16`')}", 1)
    announced = top[0][4:5].strip("\n") if top[0].lower().startswith("sep=") else ""
    text = "".join(["\n", *top[1:]] if announced else top)
    delimiters = request.format.delimiter or announced or [each for each in DELIMITERS if each in text] or ","
    parsed = {each: _records(text, Dialect(each, request.format), request) for each in delimiters}
    if request.format.header:
        candidates = [(delimiter, record) for delimiter, records in parsed.items() for record in records]
        scores = [(header_score(record.cells, request), -record.last_line) for _, record in candidates]
        least = len(request.positions) // 2 if request.feed == "dms" else 0
        if scores and max(scores)[0] > least:
            delimiter, header = candidates[scores.index(max(scores))]
            return _below_header(header, parsed[delimiter], top, Dialect(delimiter, request.format))
        if request.feed != "dms":
            raise Unreadable(
                f"no header with the columns {', '.join(request.positions)} is in its first {MAX_TITLE_ROWS} lines; "
                f"{advice('`header: false` if it has none, or an unusual `delimiter`,')}",
                1,
            )
    return _without_header(parsed, request, lines_above=int(bool(announced)))


def _records(text: str, dialect: Dialect, request: Request) -> list[_Record]:
    """Those that are not empty."""
    width = 1 + max(line.count(dialect.delimiter) for line in text.split("\n"))
    path = request.scratch.file(".csv")
    cleaned = "".join(dialect.cleaned([text.removesuffix("\n") + "\n"]))
    path.write_text(dialect.marked(cleaned), "utf-8", newline="")
    refuse_width(width if width <= len(re.sub(r'"[^"]*"', "", text).split(dialect.delimiter)) else 0)
    cells = f"list_transform(cells[:_width], lambda cell: coalesce({dialect.value('cell')}, ''))"
    records = dialect.records(path, min(2 * width, 6000), strict=False)
    rows = request.scratch.rows(f"select {cells}, _line + lines - 1 from ({records}) where _width is not null")
    return [_Record(*row) for row in rows if "".join(row[0]).strip()]


def _below_header(header: _Record, records: list[_Record], top: Sequence[str], dialect: Dialect) -> Layout:
    headers, rows = header.cells, [record.cells for record in records if record.last_line > header.last_line]
    named = max(index for index, cell in enumerate(headers, start=1) if cell.strip())
    if rows and all(len(row) > len(headers) and not "".join(row[len(headers) :]).strip() for row in rows):
        headers = headers + [""] * (min(map(len, rows)) - len(headers))
    is_spaced = _is_spaced("".join(top[header.last_line - 1 :]), dialect.delimiter)
    return Layout(replace(dialect, is_spaced=is_spaced), headers, named, header.last_line)


def _is_spaced(text: str, delimiter: str) -> bool:
    """Whether the header and the first rows are all typed as `a, b,"c"`."""
    bare, mark = re.sub(r'"[^"]*("|$)', '"', text), re.escape(delimiter)
    return f"{delimiter} " in bare.partition("\n")[0] and not re.search(rf'{mark}[^ "\n{mark}]', bare)


def _without_header(parsed: dict[str, list[_Record]], request: Request, lines_above: int) -> Layout:
    """The delimiter is the one that gives most rows one width, and enough fields."""
    usual = {
        delimiter: max(Counter(len(record.cells) for record in records).items(), key=lambda each: each[::-1])
        for delimiter, records in parsed.items()
        if records
    }
    if not usual:
        raise Unreadable("a quote is not closed; is the file cut off?", 1)
    enough = max(_least_columns(request), 2)
    delimiter = max(usual, key=lambda each: (usual[each][0] >= enough, usual[each][1], usual[each][0]))
    width, headers = usual[delimiter][0], list(request.positions)
    if request.feed == "dms":
        envelope = _dms_fields([record.cells for record in parsed[delimiter]], width, request)
        least_width = len(envelope) + _least_columns(request)
        dialect = Dialect(delimiter, request.format)
        return Layout(dialect, [*envelope, *headers], least_width, lines_above, len(envelope))
    if not headers:
        headers = [f"column_{number}" for number in range(1, width + 1)]
    return Layout(Dialect(delimiter, request.format), by_position(headers, width), width, lines_above, 0)


def _least_columns(request: Request) -> int:
    """A table may have gained its last columns since the file was written, if they are optional."""
    return max((number for number, column in enumerate(request.in_order, start=1) if not column.optional), default=0)


def _dms_fields(records: list[list[str]], width: int, request: Request) -> list[str]:
    """Before the table's own fields, DMS may put the operation and then a timestamp."""
    rows, least, most = [row for row in records if len(row) == width], _least_columns(request), len(request.in_order)
    is_full_load = request.name.rpartition("/")[2].startswith("LOAD")
    first_type = request.in_order[0].type
    fields: list[str] = []

    def could_follow(pattern: re.Pattern[str], *, could_be_own: bool) -> bool:
        rest = width - len(fields)
        has_room = rest > (most if could_be_own else least)
        return has_room and all(pattern.fullmatch(row[len(fields)]) for row in rows)

    if could_follow(_DMS_OPERATION, could_be_own=is_full_load and first_type == "text"):
        fields.append("Op")
    if could_follow(_DMS_TIMESTAMP, could_be_own=first_type == "timestamp"):
        fields.append("dms_timestamp")
    # With `CdcInsertsOnly`, change files have no operation. One that has it must not pass for the first column.
    lacks_a_field = not (fields or is_full_load) and all(_DMS_OPERATION.fullmatch(row[0]) for row in rows)
    if lacks_a_field or not least <= width - len(fields) <= most:
        raise Unreadable(
            f"its rows have {width} fields, which do not fit the {most} declared columns; DMS writes no header, so "
            "declare all of the table's columns, in their order, and those that it gained later as `optional`"
        )
    return fields
