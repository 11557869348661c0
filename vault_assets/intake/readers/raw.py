"""What all readers share: the request, the result, the limits, and finding the header and the footer."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import duckdb
from backports import zstd

from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb
from vault_assets.model.entities import Source
from vault_assets.model.feeds import DEBEZIUM_SCHEMA
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header

MAX_FILE_COLUMNS = 5000
MAX_TITLE_ROWS = 30
MAX_FOOTER_ROWS = 30
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 200_000_000
TOO_LONG = f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
BROKEN_PACKING = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)

# The readers mark things in text with Unicode's noncharacters, which are set aside for a program's own use.
LOST_VALUE = "\ufdd0"
"""Stands for a cell whose value the file does not hold in full."""
STUB = "\ufdd3"
"""The header of a field that is set in the rows of which an erasure has left only a part."""
LEAVING = "leaving"
"""Its value where that part is the previous key, so that the row only ends that key."""
_CHUNK_CHARACTERS = 1 << 18


class Unreadable(Exception):
    """The file cannot be loaded as it is. The cause never quotes a row's values."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)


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
    positions: Sequence[str] = ()
    """The headers of a file that has none."""
    feed: str | None = None

    @classmethod
    def of(cls, scratch: ScratchDb, source: Source, file: str) -> "Request":
        delivered = [column for column in source.read_columns if not column.sql]
        types = {fold_header(header): column.type for column in delivered for header in column.headers}
        types |= {DEBEZIUM_SCHEMA: "text"} if source.spec.feed == "debezium" else {}
        positions = [column.headers[0] for column in delivered if column.name in source.declared.columns]
        return cls(scratch, file, source.spec.format_of(file), types, positions, source.spec.feed)


@dataclass(frozen=True)
class RawFile:
    """A file as rows of text."""

    headers: Sequence[str]
    sql: str
    """Selects the rows that are not empty, in order: a text column for each header (f0, f1, ...), and `_fault`, which
    says why a row's fields cannot be trusted."""
    numbered: Callable[[], "RawFile"] | None = None
    """The same rows by a slower way, which gives `_line` too and copes with ragged rows. None if `sql` does."""
    usual_point: bool = True
    """Whether 1.234 may be taken for a fraction, as it may in a file that separates by commas."""
    exact: frozenset[int] = frozenset()
    """The columns that the file stores as numbers."""
    stored_types: Mapping[str, str] = field(default_factory=dict)
    """By header, in a format that has types."""
    sparse: frozenset[int] = frozenset()
    """The columns that a row may leave out. For each, `sql` has a flag: has0, has1, ..."""
    has_lost_values: bool = False
    has_cells: bool = False
    """Whether `sql` has `_cells`: all the fields of a ragged row, also those beyond the last header."""
    positions_from: int | None = None
    """In a file without a header, the field at which the declared columns begin."""
    ends_mid_line: bool = False
    lines: int | None = None
    """In delimited text, how many follow the first; in JSON Lines, how many there are."""
    settled: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By column: how text with two meanings was read before rows were erased from the file."""

    @property
    def is_json(self) -> bool:
        """Whether each row is one object, with no fields taken out of it."""
        return [header for header in self.headers if header != STUB] == [""]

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


def refuse_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise Unreadable(f"it has more than the limit of {MAX_FILE_COLUMNS:,} columns")


def refuse_unpacked(size: int, packed_size: int) -> None:
    if size > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_size):
        raise Unreadable(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size")


def is_fault_of_file(error: duckdb.Error) -> bool:
    """As opposed to the machine's, which must hold no file."""
    is_full = "No space left" in str(error) or "Could not write" in str(error)
    return not (is_full or isinstance(error, duckdb.OutOfMemoryException | duckdb.InterruptException))


def unpacked(file: IO[bytes], name: str) -> IO[bytes]:
    openers: dict[str, Any] = {"gz": gzip.open, "zst": zstd.open}
    opener = openers.get(name.lower().rpartition(".")[2])
    return opener(file) if opener else file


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
