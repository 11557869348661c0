"""CSV and TSV. Python decodes the text; DuckDB parses it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

import duckdb

from vault_assets.archive.paths import unpacked_path
from vault_assets.intake.readers.layout import Layout, find_layout
from vault_assets.intake.readers.plain_text import TAIL_LINES, survey
from vault_assets.intake.readers.raw import (
    MAX_TITLE_ROWS,
    TOO_LONG,
    RawFile,
    Request,
    advice,
    doubt_of_footer,
    refuse_width,
    text_chunks,
    without_footer,
)
from vault_assets.intake.scratch import is_about_input
from vault_assets.model.errors import Unreadable
from vault_assets.model.sql import sql_literal

RAGGED = "the row has more or fewer fields than the others"
_SPARE_FIELDS = (8, 500)
"""How many fields too many a row may have, at the first try and at the second."""
_SIGNS_OF_A_DUMP = (re.compile(r"(?m)(^|[\t,;|])\\N($|[\t,;|])"), re.compile(r"\\[\\tnr]"))


def read_delimited(path: Path, request: Request) -> RawFile:
    chunks, start = text_chunks(path, request), ""
    while start.count("\n") < MAX_TITLE_ROWS and (chunk := next(chunks, "")):
        start += chunk
    top = [line + "\n" for line in start.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]]
    layout = find_layout(top, request)
    refuse_width(len(layout.headers))
    body = _Body(request.scratch.file(".csv"), layout, request)

    @cache
    def rewritten() -> RawFile:
        body.write(chain([start[len("".join(top[: layout.lines_above])) :]], chunks))
        return body.regular_rows()

    if request.name == unpacked_path(request.name) and (plain := survey(path, layout)):
        raw = _Body(path, layout, request, ends_mid_line=plain.ends_mid_line, lines=plain.lines).raw(plain.rows)
        return replace(raw, numbered=lambda: rewritten().with_lines(), has_cells=False)
    return rewritten()


@dataclass
class _Body:
    """The lines below the header, as a file in the form that `Dialect` describes."""

    path: Path
    layout: Layout
    request: Request
    has_quotes: bool = False
    ends_mid_line: bool = False
    lines: int = 0
    has_footer: bool = False
    doubt: str | None = None
    signs_of_a_dump: set[re.Pattern[str]] = field(default_factory=set)

    def write(self, chunks: Iterator[str]) -> None:
        dialect, last = self.layout.dialect, ["", ""]
        with self.path.open("w", encoding="utf-8", newline="") as file:
            for chunk in filter(None, dialect.cleaned(chunks)):
                self.has_quotes = self.has_quotes or dialect.format.quote in chunk
                self.lines += chunk.count("\n")
                if "\\" in chunk and "escape" not in dialect.format.model_fields_set:
                    self.signs_of_a_dump |= {sign for sign in _SIGNS_OF_A_DUMP if sign.search(chunk)}
                file.write(dialect.marked(last[0]))
                last = [last[1], chunk]
            lines = "".join(last).rsplit("\n", TAIL_LINES)
            tail = [line.split(dialect.delimiter) for line in lines[-TAIL_LINES:]]
            kept = without_footer(tail, len(self.layout.headers), dialect.format)
            end = len(lines) - len(tail) + kept
            self.has_footer = any(line.strip() for line in lines[end:])
            self.doubt = doubt_of_footer(tail[:kept], dialect.format)
            self.ends_mid_line = end == len(lines)
            file.write(dialect.marked("".join(line + "\n" for line in lines[:end])))
        if self.signs_of_a_dump == set(_SIGNS_OF_A_DUMP):
            setting = advice("""`escape` to "\\\\" if they escape, or to "" if they are text,""")
            self.doubt = f"it writes NULL as \\N, as a database's dump does, and has other backslashes; {setting}"

    def regular_rows(self) -> RawFile:
        """The quick way. Its query fails if a row has another width."""
        dialect, width = self.layout.dialect, len(self.layout.headers)
        values = [dialect.value(f"c{index}", may_span_lines=self.has_quotes) for index in range(width)]
        fields = ", ".join(f"{value} as f{index}" for index, value in enumerate(values))
        rows = f"select {fields}, null as _fault from {dialect.scan(self.path, width + 1)} where c{width} is not null"
        return self.raw(rows, numbered=cache(self._all_rows))

    def _all_rows(self) -> RawFile:
        scratch, layout, width = self.request.scratch, self.layout, len(self.layout.headers)
        records = self._parse()
        fields = [
            f"case when _width > {index} then {layout.dialect.value(f'cells[{index + 1}]')} end as f{index}"
            for index in range(width)
        ]
        has_more = f"tidy(array_to_string(cells[{width + 1}:_width], '')) is not null"
        cells = f"list_transform(cells[:_width], lambda cell: {layout.dialect.value('cell')})"
        raw = self.raw(
            f"""
            select {", ".join(fields)}, (_line + {layout.lines_above})::bigint as _line, {has_more} as _has_more,
                case when _width not between {layout.least_width} and {width} then '{RAGGED}' end as _fault,
                case when _fault is not null then {cells} end as _cells
            from {records}""",
            is_empty="not _has_more",
        )
        line, last_width = scratch.row(f"select max(_line), arg_max_null(_width, _line) from {records}")
        if line and last_width is None:
            raise Unreadable("a quote is not closed; is the file cut off?", line + layout.lines_above)
        if line and self.ends_mid_line and last_width < layout.least_width:
            cause = "the row has fewer fields than the header; is the file cut off?"
            raise Unreadable(cause, line + layout.lines_above)
        return raw

    def _parse(self) -> str:
        for spare in _SPARE_FIELDS:
            records = self.layout.dialect.records(self.path, len(self.layout.headers) + spare, strict=True)
            try:
                return self.request.scratch.table(records)
            except duckdb.Error as error:
                if not is_about_input(error):
                    raise
                message = str(error)
            if "Expected Number of Columns" not in message:
                break
        cause = f"a quote is not closed, or text follows it; if the file is whole, {advice('`quote` or `escape`')}"
        if "Expected Number of Columns" in message:
            cause = f"the row has over {_SPARE_FIELDS[-1]} fields more than the header"
        line = re.search(r"on Line: (\d+)", message)
        cause = TOO_LONG if "Maximum line size" in message else cause
        raise Unreadable(cause, int(line[1]) + self.layout.lines_above if line else None)

    def raw(self, rows: str, is_empty: str = "true", numbered: Callable[[], RawFile] | None = None) -> RawFile:
        """Without empty rows and repeated headers."""
        headers = self.layout.headers
        is_empty += "".join(f" and tidy(f{index}) is null" for index in range(len(headers)))
        is_header = " and ".join(
            f"trim(coalesce(f{index}, ''), ' \ufeff') = {sql_literal(header.strip(' '))}"
            for index, header in enumerate(headers)
        )
        is_header = is_header if self.layout.lines_above else "false"
        # Most rows show by their first field alone that they are neither.
        is_sure = f"ascii(f0) between 33 and 126 and not starts_with(f0, {sql_literal(headers[0].strip(' '))})"
        return RawFile(
            headers,
            f"from ({rows}) where case when {is_sure} then true else not ({is_empty}) and not ({is_header}) end",
            numbered,
            usual_point=self.layout.dialect.delimiter == ",",
            ends_mid_line=self.ends_mid_line,
            lines=None if self.signs_of_a_dump else self.layout.lines_above - 1 + self.lines,
            doubt=self.doubt,
            has_other_parts=self.has_footer or self.layout.lines_above > 1,
            has_cells=not numbered,
            positions_from=self.layout.positions_from,
        )
