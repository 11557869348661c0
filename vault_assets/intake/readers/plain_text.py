"""The shortcut for a delimited file that DuckDB can parse where it lies, so that Python need not write it anew.

If DuckDB then fails on it, as on a ragged row or a byte that is no UTF-8, the careful way takes over.
"""

from pathlib import Path
from typing import NamedTuple

from vault_assets.archive.storage import CHUNK_BYTES
from vault_assets.intake.readers.layout import Layout
from vault_assets.intake.readers.raw import MAX_FOOTER_ROWS, doubt_of_footer, without_footer

TAIL_LINES = 10 * MAX_FOOTER_ROWS
"""How many of a file's last lines show whether it has a footer."""


class Plain(NamedTuple):
    rows: str
    lines: int
    """Below the header."""
    ends_mid_line: bool


def survey(path: Path, layout: Layout) -> Plain | None:
    """None if the file has anything that the rewriting deals with: another encoding, escapes, a title or a footer."""
    dialect, format, width = layout.dialect, layout.dialect.format, len(layout.headers)
    if format.encoding != "utf-8" or format.escape or dialect.is_spaced or layout.lines_above > 1 or width < 2:
        return None
    lines, has_returns, has_quotes, last = 0, False, False, [b"", b""]
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES // 2):
            may_have_long_line = len(chunk) == CHUNK_BYTES // 2 and b"\n" not in chunk
            if b"\\" in chunk or may_have_long_line:
                return None
            lines, last = lines + chunk.count(b"\n"), [last[1], chunk]
            has_returns, has_quotes = has_returns or b"\r" in chunk, has_quotes or format.quote.encode() in chunk
    end = b"".join(last).decode(errors="replace").replace("\r\n", "\n").rsplit("\n", TAIL_LINES)[1:]
    tail = [line.split(dialect.delimiter) for line in end]
    kept = without_footer(tail, width, format)
    if not kept or "".join(end[kept:]) or doubt_of_footer(tail[:kept], format) or "\r" in "".join(end):
        return None
    values = [f"c{index}" for index in range(width)]
    if has_returns and has_quotes:
        values = [f"replace(replace({each}, chr(13) || chr(10), chr(10)), chr(13), chr(10))" for each in values]
    fields = ", ".join(f"nullif({value}, '') as f{index}" for index, value in enumerate(values))
    scan = dialect.scan(path, width, f", skip = {layout.lines_above}", is_rewritten=False)
    return Plain(f"select {fields}, null as _fault from {scan}", lines - layout.lines_above, kept == len(end))
