"""JSON Lines, also gzipped. Python parses it, because DuckDB would round a long number to a double."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from vault_assets.intake.readers.cells import stage_cells
from vault_assets.intake.readers.delimited import bounded_lines
from vault_assets.intake.readers.raw import (
    RawFile,
    Request,
    Unreadable,
    as_exact_number,
    open_text,
    refuse_unpacked,
    refuse_width,
)
from vault_assets.model.sources import fold_header


class _Number(float):
    """A number with its digits as they were written."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


class _Object(dict[str, Any]):
    """An object that remembers whether a name was repeated in it."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def read_json_lines(path: Path, request: Request) -> RawFile:
    headers: list[str] = []
    positions: dict[str, int] = {}
    decoder = json.JSONDecoder(parse_float=_Number, object_pairs_hook=_Object)
    fold = cache(fold_header)

    def lines() -> Iterator[tuple[int, str]]:
        size = 0
        with open_text(path, request) as file:
            for number, line in enumerate(bounded_lines(file), start=1):
                refuse_unpacked(size := size + len(line), path)
                if line.strip():
                    yield number, line.rstrip("\n")

    def cells(number: int, line: str) -> list[str]:
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, _Object):
            raise Unreadable("not one whole JSON object; is the file cut off, or not JSON Lines?", number)
        row = {}
        for key, value in record.pairs:
            if (header := fold(key)) not in positions:
                positions[header] = len(headers)
                headers.append(key)
                refuse_width(len(headers))
            if positions[header] in row and header in request.types:
                raise Unreadable(f"column {header!r} is there twice", number)
            row[positions[header]] = _as_text(value, request.types.get(header, "text"))
        return [row.get(position, "") for position in range(max(len(headers), 1))]

    sql = stage_cells(((number, cells(number, line)) for number, line in lines()), headers, request)
    if not headers:  # with no rows, no column can be missing
        headers += request.types
        sql = f"select {', '.join(f'null::varchar as f{index}' for index in range(len(headers) or 1))} where false"
    return RawFile(headers, sql, lines)


def _as_text(value: Any, type: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, _Number):
        return as_exact_number(value.digits, type)
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
