"""What all readers share: the request, the result, the limits, and finding the header and the footer."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import IO

from vault_assets.archive.paths import file_format
from vault_assets.archive.unpacking import BROKEN_PACKING, refuse_unpacked, unpacked
from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb
from vault_assets.model.entities import Column, Source
from vault_assets.model.errors import Unreadable
from vault_assets.model.feeds import DEBEZIUM_SCHEMA
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header

MAX_FILE_COLUMNS = 5000
MAX_TITLE_ROWS = 30
MAX_FOOTER_ROWS = 30
TOO_LONG = f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
TOP = "$"
"""The header of the field that holds the top of a JSON document, beside each of its records."""

# The readers mark things in text with Unicode's noncharacters, which are set aside for a program's own use.
LOST_VALUE = "\ufdd0"
"""Stands for a cell whose value the file does not hold in full."""
STUB = "\ufdd3"
"""The header of a field that is set in the rows of which an erasure has left only a part."""
_CHUNK_CHARACTERS = 1 << 18


def advice(setting: str) -> str:
    """How to settle what a file leaves open. A setting for the whole source would also change its loaded files."""
    return f"set {setting} under `format_by_file`, or under `format` if it holds for all of the source's files"


@dataclass(frozen=True)
class Request:
    """What a reader needs to know. Without `types`, there is no model yet, and every field is wanted."""

    scratch: ScratchDb
    name: str
    format: FormatSpec
    types: Mapping[str, str] = field(default_factory=dict)
    """The declared type for each folded header."""
    in_order: Sequence[Column] = ()
    """The columns of a file that has no header."""
    feed: str | None = None
    may_be_empty: bool = False
    """Whether a file without a single byte is a delivery of no rows, as it is on an increment's quiet day."""

    @classmethod
    def of(cls, scratch: ScratchDb, source: Source, file: str) -> "Request":
        format, feed = source.spec.format_of(file), source.spec.feed
        if feed == "dms" and file_format(file) == "csv" and "null_values" not in format.model_fields_set:
            format = format.model_copy(update={"null_values": ["NULL"]})  # DMS's default for `CsvNullValue`
        own = [each for each in source.read_columns if each.is_delivered and each.name in source.declared.columns]
        return cls(scratch, file, format, wanted_fields(source), own, feed, not source.is_whole)

    @property
    def positions(self) -> list[str]:
        return [column.headers[0] for column in self.in_order]


def wanted_fields(source: Source) -> dict[str, str]:
    """The declared type for each folded header that the source reads."""
    types = {fold_header(name): each.type for each in source.read_columns if each.is_delivered for name in each.headers}
    return types | ({DEBEZIUM_SCHEMA: "text"} if source.spec.feed == "debezium" else {})


def parents_of(headers: Iterable[str]) -> set[str]:
    """The objects that dotted headers reach through."""
    return {header[:index] for header in headers for index, each in enumerate(header) if each == "."}


@dataclass(frozen=True)
class RawFile:
    """A file as rows of text."""

    headers: Sequence[str]
    sql: str
    """Selects the rows that are not empty, in order: a text column for each header (f0, f1, ...), and `_fault`, which
    says why a row's fields cannot be trusted."""
    numbered: Callable[[], "RawFile"] | None = None
    """The same rows by the careful way, which gives `_line` too, copes with ragged rows, and raises Unreadable if the
    file is broken. None if `sql` is that way already. Else `sql` is quicker, and may fail on such a file."""
    usual_point: bool = True
    """Whether 1.234 may be taken for a fraction, as it may in a file that separates by commas."""
    exact: frozenset[int] = frozenset()
    """The columns that the file stores as numbers."""
    stored_types: Mapping[str, str] = field(default_factory=dict)
    """By header, in a format that has types."""
    sparse: frozenset[int] = frozenset()
    """The columns that a row may leave out. For each, `sql` has a flag: has0, has1, ..."""
    nested: Mapping[str, int] = field(default_factory=dict)
    """Each field that was seen inside JSON, wanted or not, by its folded header, with the number of its rows."""
    outer: Sequence[str] = ()
    """The folded names of the fields beside a JSON document's list of records."""
    doubt: str | None = None
    """Why the file might be meant otherwise than it was read, and the setting that says."""
    has_other_parts: bool = False
    """Whether the file may hold more than its rows, such as a title or other sheets."""
    has_lost_values: bool = False
    has_cells: bool = False
    """Whether `sql` has `_cells`: all the fields of a ragged row, also those beyond the last header."""
    positions_from: int | None = None
    """In a file without a header, the field at which the declared columns begin."""
    ends_mid_line: bool = False
    lines: int | None = None
    """How many lines could be rows. It is None unless each could be read without the others."""
    settled: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By column: how text with two meanings was read before rows were erased from the file."""

    @property
    def is_json(self) -> bool:
        """Whether each row is one object, with no fields taken out of it."""
        return [header for header in self.headers if header not in (STUB, TOP)] == [""]

    @property
    def leaves_out_nulls(self) -> bool:
        """Whether its rows are JSON, in which a field that is null may be left out."""
        return bool(self.nested) or self.is_json

    def with_lines(self) -> "RawFile":
        return self.numbered() if self.numbered else self


def by_position(headers: Sequence[str], width: int) -> list[str]:
    return [*headers, *[""] * width][:width]


def header_score(row: Sequence[str], request: Request) -> int:
    """How much a row looks like the header: by the declared names in it, or, with none declared, by its width."""
    names = {fold_header(cell) for cell in row} - {""}
    wanted = request.types.keys() | {header.partition(".")[0] for header in request.types}
    return len(names & wanted if request.types else names)


def without_footer(rows: Sequence[Sequence[str]], width: int, format: FormatSpec) -> int:
    """How many of a file's last rows stay. Words in the first field alone, after an empty row, are a report's text."""

    def is_empty(row: Sequence[str]) -> bool:
        return not "".join(row).replace('"', "").strip()

    end = next((index + 1 for index in reversed(range(len(rows))) if not is_empty(rows[index])), 0)
    if format.footer_lines is not None:
        return max(end - format.footer_lines, 0)
    for start in range(max(end - MAX_FOOTER_ROWS, 1), end) if width > 1 else ():
        tail = [row for row in rows[start:end] if not is_empty(row)]
        is_text = [" " in row[0].strip() and is_empty(row[1:]) for row in tail]
        is_inside_quotes = sum(cell.count('"') for row in tail for cell in row) % 2
        if is_empty(rows[start - 1]) and not is_empty(rows[start]) and is_text[0] and not is_inside_quotes:
            setting = advice(f"`footer_lines: {end - start}`")
            raise Unreadable(f"it ends in text that is not in columns; {setting} (to 0 if those are rows)")
    return end


def doubt_of_footer(rows: Sequence[Sequence[str]], format: FormatSpec) -> str | None:
    """A file's last rows may be a report's text without an empty row before them, if they are unlike the others."""

    def is_text(row: Sequence[str]) -> bool:
        return len(row) > 1 and " " in row[0].strip() and not "".join(row[1:]).replace('"', "").strip()

    count = len(list(takewhile(is_text, reversed(rows))))
    others = [row for row in rows[: len(rows) - count] if "".join(row).strip()]
    if format.footer_lines is not None or not (count and others) or any(map(is_text, others)):
        return None
    has_words = any(" " in row[0].strip() for row in others)
    has_gaps = any(not cell.strip() for row in others for cell in row[: len(rows[-1])])
    if has_words and has_gaps:
        return None
    return f"it ends in text that is not in columns; {advice(f'`footer_lines: {count}`')} (to 0 if those are rows)"


def refuse_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise Unreadable(f"it has more than the limit of {MAX_FILE_COLUMNS:,} columns")


@contextmanager
def open_text(path: Path, request: Request) -> Iterator[IO[str]]:
    """Every kind of line end reads as a line feed."""
    encoding = "utf-8-sig" if request.format.encoding == "utf-8" else request.format.encoding
    try:
        with path.open("rb") as file, io.TextIOWrapper(unpacked(file, request.name), encoding) as text:
            yield text
    except UnicodeError:
        setting = advice("its `encoding` (such as cp1252 or utf-16)")
        raise Unreadable(f"its bytes are not {request.format.encoding}; save it so, or {setting}") from None
    except BROKEN_PACKING:
        raise Unreadable("its compressed data is broken or cut off") from None


def text_chunks(path: Path, request: Request, *, limit_lines: bool = True) -> Iterator[str]:
    """The file's text in pieces of whole lines, within the limits."""
    size, lines, packed_size = 0, 0, path.stat().st_size
    with open_text(path, request) as file:
        while chunk := file.read(_CHUNK_CHARACTERS):
            rest = file.readline(MAX_LINE_BYTES)
            lines += chunk.count("\n")
            if limit_lines and len(chunk.rpartition("\n")[2]) + len(rest) >= MAX_LINE_BYTES:
                raise Unreadable(TOO_LONG, lines + 1)
            lines += rest.endswith("\n")
            refuse_unpacked(size := size + len(chunk) + len(rest), packed_size)
            yield chunk + rest
