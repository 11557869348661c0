"""What all readers share: the request, the result, the limits, and finding the header."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.sources import fold_header
from vault_assets.model.spec import FormatSpec

MAX_FILE_COLUMNS = 5000
MAX_TITLE_ROWS = 30
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 200_000_000


class Unreadable(Exception):
    """The file cannot be loaded as it is. The cause never quotes a row's values."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)


def advice(setting: str) -> str:
    """How to settle what a file leaves open. A setting for the whole source would also change its loaded files."""
    return f"set {setting} under `format_by_file`, or under `format` if it holds for all of the source's files"


@dataclass(frozen=True)
class Request:
    scratch: ScratchDb
    name: str
    format: FormatSpec
    types: Mapping[str, str]
    """The declared type for each folded header; empty when there is no model yet."""


@dataclass(frozen=True)
class RawFile:
    headers: Sequence[str]
    sql: str
    """Selects the rows that are not empty, in order, with one text column for each header: f0, f1, ..."""
    originals: Callable[[], Iterator[tuple[int, str]]]
    """The line and text of each of those rows."""
    check: Callable[[], None] = lambda: None
    """Raises Unreadable if the scan of `sql` met a broken row."""
    usual_point: bool = True
    """Whether 1.234 may be taken for a fraction, as it may in a file that separates by commas."""
    exact: frozenset[int] = field(default_factory=frozenset)
    """The columns that the file stores as numbers."""


def header_score(row: Sequence[str], request: Request) -> int:
    """How much a row looks like the header: by the declared names in it, or, with none declared, by its width."""
    names = {fold_header(cell) for cell in row} - {""}
    return len(names & request.types.keys() if request.types else names)


def refuse_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise Unreadable(f"it has more than the limit of {MAX_FILE_COLUMNS:,} columns")


def refuse_unpacked(size: int, path: Path) -> None:
    if size > ALWAYS_UNPACKED_BYTES and size > MAX_PACKING_RATIO * path.stat().st_size:
        raise Unreadable(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size")


def as_exact_number(number: str, type: str) -> str:
    """A number that a file stores as such, in a spelling that no decimal mark can change."""
    is_numeric = type in ("integer", "double") or type.startswith("decimal")
    return f"{number}e0" if is_numeric and "." in number and "e" not in number.lower() else number


@contextmanager
def open_text(path: Path, request: Request) -> Iterator[IO[str]]:
    encoding = "utf-8-sig" if request.format.encoding == "utf-8" else request.format.encoding
    opener = gzip.open if request.name.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield file
    except UnicodeError as error:
        raise Unreadable(
            f"its bytes are not {request.format.encoding}; save it so, or {advice('its `encoding` (such as cp1252)')}",
            _first_undecodable_line(opener, path, encoding) if isinstance(error, UnicodeDecodeError) else None,
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Unreadable("its gzip data is broken or cut off") from None


def _first_undecodable_line(opener: Callable[..., IO[str]], path: Path, encoding: str) -> int:
    line = 1
    with opener(path, "rt", encoding=encoding, errors="replace") as file:
        while chunk := file.read(4096):
            before, found, _ = chunk.partition("\ufffd")
            line += before.count("\n")
            if found:
                break
    return line
