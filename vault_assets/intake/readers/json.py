"""JSON Lines, arrays and documents, as rows of one JSON text each. `nested` takes the fields out."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from vault_assets.archive.unpacking import refuse_unpacked
from vault_assets.intake.readers.nested import json_pointer
from vault_assets.intake.readers.raw import (
    LOST_VALUE,
    TOO_LONG,
    TOP,
    RawFile,
    Request,
    advice,
    header_score,
    text_chunks,
)
from vault_assets.intake.scratch import MAX_LINE_BYTES, exactly, is_about_input, text_lines
from vault_assets.model.errors import Unreadable
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal

MAX_DOCUMENT_BYTES = 100_000_000
_MAX_RECORDS_DEPTH = 3
_GROWTH_BY_NAMES = 4
"""JSON names each field in each row, so rows may take more room in it than the limit on unpacking allows."""
_NOT_WHOLE = "it is not valid JSON; is the file cut off?"
_TOMBSTONE = r"""\s*(null|\{\s*"schema"\s*:\s*null\s*,\s*"payload"\s*:\s*null\s*\})\s*"""
"""Kafka follows a delete with a message that has no content."""

Document = dict[str, Any]


def read_json(path: Path, request: Request) -> RawFile:
    """The column with the rows has the empty header."""
    try:
        documents, lines = _read_documents(path, request)
    except duckdb.Error as error:
        if not is_about_input(error):
            raise
        if "maximum_object_size" in str(error):
            raise Unreadable(f"a JSON document is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes") from None
        raise Unreadable(TOO_LONG if "Maximum line size" in str(error) else _NOT_WHOLE) from None
    first = first_document(documents, request)
    if records := request.format.records or _only_list_of_rows(first, request):
        return _with_records(documents, records, first, request)
    rows = f"select f0, _line, null as _fault from {documents} where not regexp_full_match(f0, '{_TOMBSTONE}')"
    return RawFile([""], rows, lines=lines)


def json_rows(records: Iterable[Document], path: Path, request: Request, top: Document | None = None) -> RawFile:
    """For the readers whose library gives Python objects. `top` has the fields that `$.` may ask for."""
    scratch, size, packed_size = request.scratch, 0, path.stat().st_size
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_text).encode
    with (copy := scratch.file(".json")).open("wb") as file:
        for number, record in enumerate(records, start=1):
            if len(line := encode(record).encode() + b"\n") >= MAX_LINE_BYTES:
                raise Unreadable(f"record {number:,} is larger than the limit of {MAX_LINE_BYTES:,} bytes")
            refuse_unpacked((size := size + file.write(line)) // _GROWTH_BY_NAMES, packed_size)
    table = scratch.table(f"select line as f0 from {text_lines(copy)}")
    rows = f"select f0, rowid + 1 as _line, null as _fault from {table}"
    wanted = {
        ".".join(header.split(".")[1 : length + 1])
        for header in request.types
        for length in (1, 2)
        if header.startswith(f"{TOP}.")
    }
    if top is None or not wanted:
        return RawFile([""], rows, outer=list(map(fold_header, top or ())), has_other_parts=True)
    shown = sql_literal(encode({name: value for name, value in top.items() if fold_header(name) in wanted}))
    return RawFile(["", TOP], f"select *, {shown} as f1 from ({rows})", has_other_parts=True)


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return LOST_VALUE
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _read_documents(path: Path, request: Request) -> tuple[str, int | None]:
    """A relation with each top-level value, or each member of a top-level array, and its line or number.

    If the file is JSON Lines, the number of its lines comes with it.
    """
    scratch, first, last = request.scratch, "", ""
    with (copy := scratch.file(".json")).open("w", encoding="utf-8", newline="") as file:
        for chunk in text_chunks(path, request, limit_lines=False):
            first, last = first or chunk.lstrip(), chunk.rstrip()[-1:] or last
            file.write(chunk)
    is_array, (first_line, _, _) = first.startswith("["), first.partition("\n")
    if is_array and last != "]":  # DuckDB lets an array end after a comma
        raise Unreadable("its JSON array is not closed; is the file cut off?")
    is_one_object = len(first_line) < MAX_LINE_BYTES and re.fullmatch(r"(\{.*\}|null)\s*", first_line)
    if is_lines := not first or (is_one_object and _is_json(first_line, request)):
        table = scratch.table(f"select line as f0 from {text_lines(copy)}")
    else:
        size = 1 << 24 if is_array else min(max(copy.stat().st_size, 1 << 24), MAX_DOCUMENT_BYTES)
        table = scratch.table(f"""
            select json::varchar as f0 from read_json_objects(
                {exactly(copy)}, format = '{"array" if is_array else "unstructured"}', hive_partitioning = false,
                maximum_object_size = {size})""")
    lines = scratch.value(f"select count(*) from {table}") if is_lines else None
    return f"(select f0, rowid + 1 as _line from {table} where tidy(f0) is not null)", lines


def _is_json(text: str, request: Request) -> bool:
    return bool(request.scratch.db.execute("select json_valid(?)", [text]).fetchall()[0][0])


def first_document(documents: str, request: Request) -> Document:
    """Empty unless it is an object."""
    with suppress(ValueError, RecursionError, IndexError):
        document = json.loads(request.scratch.value(f"select f0 from {documents} limit 1"))
        return document if isinstance(document, dict) else {}
    return {}


def lists_of_objects(document: Document, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each list that could hold records, with its path. An empty one could."""
    for key, value in document.items():
        if isinstance(value, list) and all(isinstance(each, dict) for each in value[:1]):
            yield prefix + key, value
        elif isinstance(value, dict) and prefix.count(".") + 1 < _MAX_RECORDS_DEPTH:
            yield from lists_of_objects(value, f"{prefix}{key}.")


def _only_list_of_rows(document: Document, request: Request) -> str | None:
    """The path to the rows, if the first document is no row itself and has one list that holds the columns."""
    if request.feed or not request.types:
        return None
    lists, own_score = dict(lists_of_objects(document)), header_score(list(document), request)
    scores = {path: header_score(list(rows[0]), request) for path, rows in lists.items() if rows}
    if own_score >= max(
        scores.values(), default=0
    ):  # a quiet day's document has an empty list, and none of the columns
        return None if own_score else next((path for path, rows in lists.items() if not rows), None)
    if len(found := [path for path, score in scores.items() if score]) > 1:
        raise Unreadable(f"the lists {', '.join(found[:5])} could each hold the rows; {advice('`records`')}")
    return found[0]


def _with_records(documents: str, records: str, first: Document, request: Request) -> RawFile:
    """Beside each record stand those fields of its document's top that a header with `$.` asks for."""
    scratch, pointer = request.scratch, sql_literal(json_pointer(records.split(".")))
    is_list = f"try(json_type(f0, {pointer})) is not distinct from 'ARRAY'"
    if line := scratch.value(f"select min(_line) from {documents} where not {is_list}"):
        raise Unreadable(f"it has no list at {records!r}; if the file is whole, {advice('`records`')}", line)
    wanted = [sql_literal(header.split(".")[1]) for header in request.types if header.startswith(f"{TOP}.")]
    top = f"only_members(_json, [{', '.join(wanted)}])" if wanted else "null::varchar"
    table = scratch.table(f"""
        select cast(unnest(json_extract(json_extract(_json, {pointer}), '$[*]')) as varchar) as f0, {top} as f1
        from (select keep_long_numbers(f0) as _json from {documents})""")
    rows = f"select f0, {'f1, ' if wanted else ''}rowid + 1 as _line, null as _fault from {table}"
    outer = [fold_header(key) for key in first]
    return RawFile(["", TOP] if wanted else [""], rows, outer=outer, has_other_parts=True)
