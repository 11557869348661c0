"""CSV and TSV, also gzipped."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from vault_assets.intake.readers.raw import (
    MAX_TITLE_ROWS,
    RawFile,
    Request,
    Unreadable,
    advice,
    header_score,
    open_text,
    refuse_unpacked,
    refuse_width,
)
from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb, exactly
from vault_assets.model.sql import sql_literal

_DELIMITERS = ",;\t|"
_MAX_BLANK_LINES = 100_000
_TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"
_FAULTS = {
    "MISSING COLUMNS": "the row has fewer fields than the header; is the file cut off?",
    "TOO MANY COLUMNS": "the row has more fields than the header; is a value with the delimiter in it not quoted?",
    "UNQUOTED VALUE": "a quote is not closed, or text follows it; is the file cut off?",
    "LINE SIZE OVER MAXIMUM": f"the row is {_TOO_LONG}",
}

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


def read_delimited(path: Path, request: Request) -> RawFile:
    """Python decodes the text and finds the header; DuckDB parses the body, from a UTF-8 copy with plain line ends."""
    body = request.scratch.folder / "body.csv"
    with open_text(path, request) as file, body.open("w", encoding="utf-8", newline="") as copy:
        top = list(islice(bounded_lines(file), MAX_TITLE_ROWS))
        delimiter, headers, above = _find_header(top, request)
        refuse_width(len(headers))
        size = copy.write("".join(top[above:]))
        while chunk := file.read(1 << 18):
            size += copy.write(chunk + (rest := file.readline(MAX_LINE_BYTES)))
            if len(chunk.rpartition("\n")[2] + rest) > MAX_LINE_BYTES:
                copy.flush()
                raise Unreadable(f"the line is {_TOO_LONG}", above + _line_at(body, copy.tell() - 1))
            refuse_unpacked(size, path)

    fields = [f"f{index}" for index in range(len(headers))]
    is_empty = " and ".join(f"tidy({field}) is null" for field in fields)
    is_header = " and ".join(
        f"coalesce({f}, '') = {sql_literal(header)}" for f, header in zip(fields, headers, strict=True)
    )
    scanned = _without_spaces(body, delimiter, above) if _has_spaced_delimiter(top[above - 1 :], delimiter) else body
    scan = scan_csv(scanned, len(headers), delimiter, f"store_rejects = true, rejects_limit = {_MAX_BLANK_LINES}")
    request.scratch.db.execute("drop table if exists reject_errors; drop table if exists reject_scans")
    return RawFile(
        headers,
        f"from {scan} where not ({is_empty}) and not ({is_header})",
        originals=lambda: _originals(body, delimiter, headers, above),
        check=lambda: _refuse_broken_rows(request.scratch, scanned, delimiter, above),
        usual_point=delimiter == ",",
    )


def scan_csv(path: Path, width: int, delimiter: str, options: str) -> str:
    columns = ", ".join(f"f{index}: 'varchar'" for index in range(width))
    return (
        f"read_csv({exactly(path)}, auto_detect = false, header = false, columns = {{{columns}}}, "
        f"""delim = {sql_literal(delimiter)}, quote = '"', escape = '"', max_line_size = {MAX_LINE_BYTES}, """
        f"hive_partitioning = false, {options})"
    )


def bounded_lines(file: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise Unreadable(f"the line is {_TOO_LONG}", number)
        yield line


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], int, list[str]]]:
    """Each record's fields, the number of lines before it, and its own lines."""
    own: list[str] = []

    def remembering() -> Iterator[str]:
        for line in lines:
            own.append(line)
            yield line

    reader = csv.reader(remembering(), delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        for fields in reader:
            yield fields, reader.line_num - len(own), own.copy()
            own.clear()
    except csv.Error:
        raise Unreadable(f"a field is {_TOO_LONG}", reader.line_num) from None


def _find_header(top: list[str], request: Request) -> tuple[str, list[str], int]:
    """The delimiter, the header's fields, and the number of lines up to its end."""
    if not any(line.strip() for line in top):
        raise Unreadable("the file is empty")
    if "\0" in top[0]:
        raise Unreadable(f"it is not UTF-8 text; for UTF-16, {advice('`encoding: utf-16`')}", 1)
    announced = top[0][4:5] if top[0].lower().startswith("sep=") else ""
    candidates = (
        (delimiter, fields, before + len(own))
        for delimiter in request.format.delimiter or announced.strip("\n") or _DELIMITERS
        for fields, before, own in _records(top, delimiter)
        if before or not announced
    )
    best = max(candidates, key=lambda each: (header_score(each[1], request), -each[2]), default=None)
    if not best or not header_score(best[1], request):
        raise Unreadable(
            f"no header with the columns {', '.join(request.types)} is in its first {MAX_TITLE_ROWS} lines; "
            f"for an unusual separator, {advice('`delimiter`')}",
            1,
        )
    delimiter, headers, above = best
    while not headers[-1].strip() and not all(
        len(fields) >= len(headers) for fields, _, _ in _records(top[above:], delimiter) if fields
    ):
        headers.pop()  # a stray delimiter at the header's end
    return best


def _has_spaced_delimiter(lines: list[str], delimiter: str) -> bool:
    """Whether the header and the first rows are all typed as `a, b,"c"`. That space is then no part of a value."""
    bare, mark = re.sub(r'"[^"]*("|$)', '"', "".join(lines)), re.escape(delimiter)
    return f"{delimiter} " in bare.partition("\n")[0] and not re.search(rf'{mark}[^ "\n{mark}]', bare)


def _without_spaces(body: Path, delimiter: str, above: int) -> Path:
    """A copy with the same lines. Once DuckDB has parsed a field, a space before its quote is like one inside."""
    plain = body.with_name("plain.csv")
    with body.open(encoding="utf-8", newline="\n") as file, plain.open("w", encoding="utf-8", newline="") as copy:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            csv.writer(copy, delimiter=delimiter, lineterminator="\n").writerows(reader)
        except csv.Error:
            raise Unreadable(_FAULTS["UNQUOTED VALUE"], above + reader.line_num) from None
    return plain


def _originals(body: Path, delimiter: str, headers: list[str], above: int) -> Iterator[tuple[int, str]]:
    with body.open(encoding="utf-8", newline="\n") as file:
        for fields, before, own in _records(file, delimiter):
            if "".join(fields).replace("\ufeff", "").strip() and fields[: len(headers)] != headers:
                yield above + before + 1, "".join(own).removesuffix("\n")


def _refuse_broken_rows(scratch: ScratchDb, body: Path, delimiter: str, above: int) -> None:
    if not scratch.row("select count(*) from reject_errors")[0]:
        return
    is_miscounted = "error_type in ('MISSING COLUMNS', 'TOO MANY COLUMNS') and csv_line <> ''"
    blank = f"coalesce({is_miscounted} and tidy(replace(csv_line, {sql_literal(delimiter)}, '')) is null, false)"
    errors, position, kind = scratch.row(
        f"select count(*), min(line_byte_position) filter (not {blank}), "
        f"arg_min(error_type, line_byte_position) filter (not {blank}) from reject_errors"
    )
    if position is not None:
        raise Unreadable(_FAULTS.get(kind, "the row is not valid CSV"), above + _line_at(body, position))
    if errors >= _MAX_BLANK_LINES:
        raise Unreadable(f"it has more than the limit of {_MAX_BLANK_LINES:,} blank fields on lines of their own")


def _line_at(body: Path, position: int) -> int:
    """The first line with text that goes on past the byte's position."""
    line = 1
    with body.open("rb") as file:
        while (row := file.readline(MAX_LINE_BYTES)) and (file.tell() <= position or not row.strip()):
            line += row.endswith(b"\n")
    return line
