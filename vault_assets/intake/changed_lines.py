"""The quick way through a large snapshot: compare its lines with the last one's, and type only those that differ.

It applies where a file's lines are its rows and each can be read alone. Whatever depends on the rest of a file, such
as a reject, a repeated key or a number with two readings, leaves the file to be read in full, with the same result.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from vault_assets.intake.readers.raw import is_fault_of_file
from vault_assets.intake.scratch import MAX_LINE_BYTES, ScratchDb, exactly
from vault_assets.intake.typing.totals import LABEL
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_literal

_MOST_CHANGED = 0.4
_SAMPLE_BYTES = 1 << 20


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


def changed_lines(scratch: ScratchDb, earlier: Path, later: Path, name: str, earlier_rows: int) -> ChangedLines | None:
    """`earlier_rows` is the number of rows that the earlier file was found to have, each with a key of its own."""
    header = _header(earlier, name)
    if header is None or header != _header(later, name) or not _ends_plainly(later):
        return None
    try:
        scratch.db.execute(f"""
            create or replace table lines as
            select
                case when later.line is null then earlier.line end as removed,
                case when earlier.line is null then later.line end as added,
                earlier.line is null and later.line is null as is_blank,
                count(*) as times
            from {_lines(later, bool(header))} as later
            full join {_lines(earlier, bool(header))} as earlier on later.line = earlier.line
            group by all""")
    except duckdb.Error as error:
        if not is_fault_of_file(error):
            raise
        return None
    same, removed, added, is_odd = scratch.row("""
        select coalesce(sum(times) filter (removed is null and added is null), 0), count(removed), count(added),
            bool_or(is_blank or times > 1 and coalesce(removed, added) is not null)
        from lines""")
    if is_odd or same + removed != earlier_rows or removed + added > 2 * _MOST_CHANGED * earlier_rows:
        return None
    paths = [scratch.folder / f"{side}.txt" for side in ("removed", "added")]
    for path in paths:
        rows = f"select {path.stem} from lines where {path.stem} is not null"
        first = f"select {sql_literal(header)} union all " if header else ""
        scratch.db.execute(
            f"copy ({first}{rows}) to {sql_literal(path)} (format csv, header false, quote '', escape '')"
        )
    return ChangedLines(paths[0], paths[1], removed, added)


def _lines(path: Path, has_header: bool) -> str:
    return f"""read_csv(
        {exactly(path)}, auto_detect = false, header = {has_header}, columns = {{line: 'varchar'}}, delim = '\ufdd1',
        quote = '', escape = '', max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false)"""


def _header(path: Path, name: str) -> str | None:
    """Empty for JSON Lines. None for one that is typed as `a, b`, where the first rows decide what a space means."""
    if "json" in name.lower().rpartition(".")[2]:
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(_SAMPLE_BYTES).removesuffix("\n")
    return None if not header.strip() or re.search(r"[^\w\"] |\ufffd|\0", header) else header


def _ends_plainly(path: Path) -> bool:
    """With a line end, and not with what may be a row of totals."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _SAMPLE_BYTES, 0))
        *_, last, rest = ["", *file.read().decode(errors="replace").split("\n")]
    return not rest and not re.search(rf"\b({LABEL.pattern})\b", last, re.IGNORECASE)
