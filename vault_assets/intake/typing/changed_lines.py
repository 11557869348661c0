"""Find the lines by which a large snapshot differs from the one before.

It applies where a file's lines are its rows and each can be read alone. Whatever depends on the rest of a file, such
as a reject, a repeated key or a number with two readings, leaves the file to be read in full, with the same result.
"""

import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import duckdb

from vault_assets.archive.packing import segments_of
from vault_assets.intake.readers.plain_text import TAIL_LINES
from vault_assets.intake.readers.raw import MAX_TITLE_ROWS
from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb, is_about_input, text_lines
from vault_assets.intake.typing.totals import LABEL
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_literal

_MOST_CHANGED = 0.4


def has_a_line_for_each_row(name: str, format: FormatSpec) -> bool:
    is_text = name.lower().endswith((".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson"))
    return is_text and format.header and format.encoding == "utf-8" and not (format.escape or format.records)


def changed_lines(
    scratch: ScratchDb, earlier: Iterator[bytes], later: Iterator[bytes], name: str, earlier_rows: int
) -> list[tuple[Path, int]]:
    """Three files in the snapshots' own format, each with its number of rows; or none, if this way does not apply.

    They hold the removed lines, the added lines, and the later file's first and last lines, which decide how a file is
    read. The earlier file was found to have `earlier_rows` rows, each on a line and with a key of its own.
    """
    from vault_assets.intake.typing.common_lines import drop_common_lines  # no other command waits for NumPy's import

    old, new = _Text(earlier, name), _Text(later, name)
    if (header := old.header) is None or header != new.header:
        return []
    old_rest, new_rest = scratch.file(), scratch.file()
    with old_rest.open("wb") as old_file, new_rest.open("wb") as new_file:
        drop_common_lines(old.body(), new.body(), (old_file, new_file))
    if not (ends := new.ends()):
        return []
    try:
        lines = scratch.table(f"""
            select
                case when later.line is null then earlier.line end as removed,
                case when earlier.line is null then later.line end as added,
                earlier.line is null and later.line is null as is_blank,
                count(*) as times
            from {text_lines(new_rest)} as later
            full join {text_lines(old_rest)} as earlier on later.line = earlier.line
            group by all""")
    except duckdb.Error as error:
        if not is_about_input(error):
            raise
        return []
    same, removed, added, is_odd = scratch.row(f"""
        select coalesce(sum(times) filter (removed is null and added is null), 0), count(removed), count(added),
            bool_or(is_blank or times > 1 and coalesce(removed, added) is not null)
        from {lines}""")
    with old_rest.open("rb") as file:
        is_repeated = same + removed != sum(segment.count(b"\n") for segment in segments_of(file))
    if is_odd or is_repeated or removed + added > 2 * _MOST_CHANGED * earlier_rows:
        return []
    samples = [(scratch.file(), count) for count in (removed, added, len(ends))]
    for side, (path, _) in zip(("removed", "added"), samples, strict=False):
        rows = f"select {side} from {lines} where {side} is not null"
        first = f"select {sql_literal(header)} union all " if header else ""
        options = "format csv, header false, quote '', escape ''"
        scratch.db.execute(f"copy ({first}{rows}) to {sql_literal(path)} ({options})")
    samples[-1][0].write_bytes(b"".join(line + b"\n" for line in [header.encode(), *ends][not header :]))
    return samples


class _Text:
    """A file that is read once, in segments."""

    def __init__(self, segments: Iterator[bytes], name: str) -> None:
        self.segments, self.start = segments, next(segments, b"").removeprefix(BOM_UTF8)
        self.last: deque[bytes] = deque(maxlen=2)
        """A segment is longer than any line, so these hold the last one."""
        self.header: str | None = ""
        """Empty for JSON Lines. None for one typed as `a, b`, where the first rows decide what a space means."""
        if "json" not in name.lower().rpartition(".")[2]:
            line, _, self.start = self.start.partition(b"\n")
            header = line.removesuffix(b"\r").decode(errors="replace")
            self.header = None if not header.strip() or re.search(r"[^\w\"] |[\ufffd\0\r]", header) else header

    def body(self) -> Iterator[bytes]:
        for segment in filter(None, chain([self.start], self.segments)):
            self.last.append(segment)
            yield segment

    def ends(self) -> list[bytes]:
        """Its first and last lines. There are none unless it ends with a line end, and with no row of totals."""
        *head, _ = self.start[:MAX_LINE_BYTES].split(b"\n", MAX_TITLE_ROWS)
        _, *tail, rest = (b"\n" + b"".join(self.last)[-MAX_LINE_BYTES:]).rsplit(b"\n", TAIL_LINES + 1)
        if rest or not tail or re.search(rf"\b({LABEL.pattern})\b", tail[-1].decode(errors="replace"), re.IGNORECASE):
            return []
        return list(dict.fromkeys([*head, *tail]))
