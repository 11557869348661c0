"""JSON Lines, arrays and documents, as rows of one JSON text each. `nested` takes the fields out."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

from vault_assets.intake.readers.nested import json_pointer
from vault_assets.intake.readers.raw import (
    TOO_LONG,
    RawFile,
    Request,
    Unreadable,
    advice,
    header_score,
    is_fault_of_file,
    text_chunks,
)
from vault_assets.intake.scratch import MAX_LINE_BYTES, exactly
from vault_assets.model.sql import sql_literal

MAX_DOCUMENT_BYTES = 100_000_000
_MAX_RECORDS_DEPTH = 3
_NOT_WHOLE = "it is not valid JSON; is the file cut off?"


def read_json(path: Path, request: Request) -> RawFile:
    """The one column has the empty header."""
    try:
        lines = _read_documents(path, request)
    except duckdb.Error as error:
        if not is_fault_of_file(error):
            raise
        if "maximum_object_size" in str(error):
            raise Unreadable(f"a JSON document is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes") from None
        raise Unreadable(TOO_LONG if "Maximum line size" in str(error) else _NOT_WHOLE) from None
    if (records := request.format.records or _only_list_of_rows(request)) is not None:
        _take_records(records, request)
        lines = None
    # Kafka follows a delete with a tombstone, which has no content.
    is_tombstone = r"""regexp_full_match(f0, '\s*(null|\{\s*"schema"\s*:\s*null\s*,\s*"payload"\s*:\s*null\s*\})\s*')"""
    return RawFile([""], f"select f0, _line, null as _fault from documents where not {is_tombstone}", lines=lines)


def _read_documents(path: Path, request: Request) -> int | None:
    """Make the table `documents`: each top-level value, or each member of a top-level array, with its line or number.

    Returns the number of lines, if it is JSON Lines.
    """
    copy, first, last = request.scratch.folder / "body.json", "", ""
    with copy.open("w", encoding="utf-8", newline="") as file:
        for chunk in text_chunks(path, request, limit_lines=False):
            first, last = first or chunk.lstrip(), chunk.rstrip()[-1:] or last
            file.write(chunk)
    is_array, (first_line, _, _) = first.startswith("["), first.partition("\n")
    if is_array and last != "]":  # DuckDB lets an array end after a comma
        raise Unreadable("its JSON array is not closed; is the file cut off?")
    is_lines = not first or (len(first_line) < MAX_LINE_BYTES and re.fullmatch(r"(\{.*\}|null)\s*", first_line))
    if is_lines := is_lines and _is_json(first_line or "null", request):
        scan = f"""read_csv(
            {exactly(copy)}, auto_detect = false, header = false, columns = {{json: 'varchar'}}, delim = '\ufdd1',
            quote = '', escape = '', new_line = '\\n', max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false)"""
    else:
        size = min(max(copy.stat().st_size, 1 << 24), MAX_DOCUMENT_BYTES)
        scan = f"""read_json_objects(
            {exactly(copy)}, format = '{"array" if is_array else "unstructured"}', hive_partitioning = false,
            maximum_object_size = {1 << 24 if is_array else size})"""
    [count] = request.scratch.row(f"create or replace table documents as select json::varchar as f0 from {scan}")
    request.scratch.db.execute("""
        create or replace table documents as select f0, rowid + 1 as _line from documents where tidy(f0) is not null""")
    return count if is_lines else None


def _is_json(text: str, request: Request) -> bool:
    return bool(request.scratch.db.execute("select json_valid(?)", [text]).fetchall()[0][0])


def _only_list_of_rows(request: Request) -> str | None:
    """The path to the rows, if the first document is no row itself and has one list that holds the columns."""
    document = None
    with suppress(ValueError, RecursionError, IndexError):
        document = json.loads(request.scratch.row("select f0 from documents limit 1")[0])
    if not isinstance(document, dict) or request.feed or not request.types:
        return None
    lists = {path: header_score(list(rows[0]), request) for path, rows in _lists_of_objects(document, "", 1)}
    if header_score(list(document), request) >= max(lists.values(), default=0):
        return None
    if len(found := [path for path, score in lists.items() if score]) > 1:
        raise Unreadable(f"the lists {', '.join(found[:5])} could each hold the rows; {advice('`records`')}")
    return found[0]


def _lists_of_objects(document: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value
        elif isinstance(value, dict) and depth < _MAX_RECORDS_DEPTH:
            yield from _lists_of_objects(value, f"{prefix}{key}.", depth + 1)


def _take_records(records: str, request: Request) -> None:
    scratch, pointer = request.scratch, sql_literal(json_pointer(records.split(".")))
    [(line,)] = scratch.rows(
        f"select min(_line) from documents where try(json_type(f0, {pointer})) is distinct from 'ARRAY'"
    )
    if line:
        raise Unreadable(f"it has no list at {records!r}; if the file is whole, {advice('`records`')}", line)
    scratch.db.execute(f"""
        create or replace table documents as
        select cast(f0 as varchar) as f0, row_number() over () as _line
        from (select unnest(json_extract(json_extract(keep_long_numbers(f0), {pointer}), '$[*]')) as f0 from documents)
    """)
