"""The quick way through a large snapshot: compare its lines with the last one's, and type only those that differ.

It applies where a file's lines are its rows and each can be read alone. Whatever depends on the rest of a file, such
as a reject, a repeated key or a number with two readings, leaves the file to be read in full, with the same result.
"""

import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import duckdb

from vault_assets.archive.packing import segments_of
from vault_assets.intake.readers.raw import is_fault_of_file
from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb, exactly
from vault_assets.intake.typing.totals import LABEL
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_literal

_MOST_CHANGED = 0.4


@dataclass(frozen=True)
class ChangedLines:
    removed: Path
    added: Path
    """Files in the snapshots' own format."""
    removed_rows: int
    added_rows: int


def has_a_line_for_each_row(name: str, format: FormatSpec) -> bool:
    is_text = name.lower().endswith((".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson"))
    return is_text and format.header and format.encoding == "utf-8" and not (format.escape or format.records)


def changed_lines(
    scratch: ScratchDb, earlier: Iterator[bytes], later: Iterator[bytes], name: str, earlier_rows: int
) -> ChangedLines | None:
    """The earlier file was found to have `earlier_rows` rows, each on a line and with a key of its own."""
    from vault_assets.intake.common_lines import drop_common_lines  # no other command waits for NumPy's import

    old, new = _Text(earlier, name), _Text(later, name)
    if (header := old.header) is None or header != new.header:
        return None
    rests = [scratch.folder / f"{side}.rest" for side in ("earlier", "later")]
    with rests[0].open("wb") as old_rest, rests[1].open("wb") as new_rest:
        drop_common_lines(old.body(), new.body(), (old_rest, new_rest))
    if not new.ends_plainly():
        return None
    try:
        scratch.db.execute(f"""
            create or replace table lines as
            select
                case when later.line is null then earlier.line end as removed,
                case when earlier.line is null then later.line end as added,
                earlier.line is null and later.line is null as is_blank,
                count(*) as times
            from {_lines(rests[1])} as later full join {_lines(rests[0])} as earlier on later.line = earlier.line
            group by all""")
    except duckdb.Error as error:
        if not is_fault_of_file(error):
            raise
        return None
    same, removed, added, is_odd = scratch.row("""
        select coalesce(sum(times) filter (removed is null and added is null), 0), count(removed), count(added),
            bool_or(is_blank or times > 1 and coalesce(removed, added) is not null)
        from lines""")
    with rests[0].open("rb") as file:
        is_repeated = same + removed != sum(segment.count(b"\n") for segment in segments_of(file))
    if is_odd or is_repeated or removed + added > 2 * _MOST_CHANGED * earlier_rows:
        return None
    paths = [scratch.folder / f"{side}.txt" for side in ("removed", "added")]
    for path in paths:
        rows = f"select {path.stem} from lines where {path.stem} is not null"
        first = f"select {sql_literal(header)} union all " if header else ""
        scratch.db.execute(
            f"copy ({first}{rows}) to {sql_literal(path)} (format csv, header false, quote '', escape '')"
        )
    return ChangedLines(paths[0], paths[1], removed, added)


def _lines(path: Path) -> str:
    return f"""read_csv(
        {exactly(path)}, auto_detect = false, header = false, columns = {{line: 'varchar'}}, delim = '\ufdd1',
        quote = '', escape = '', max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false)"""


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

    def ends_plainly(self) -> bool:
        """With a line end, and not with what may be a row of totals."""
        *_, last, rest = ["", *b"".join(self.last)[-MAX_LINE_BYTES:].decode(errors="replace").rsplit("\n", 2)]
        return not rest and not re.search(rf"\b({LABEL.pattern})\b", last, re.IGNORECASE)
