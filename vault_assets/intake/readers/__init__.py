"""The second stage: read. Each reader shows a file as rows of text; none decides what a value means."""

from pathlib import Path

from vault_assets.archive.paths import file_format
from vault_assets.intake.readers.delimited import read_delimited
from vault_assets.intake.readers.json import read_json
from vault_assets.intake.readers.parquet import read_parquet
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.readers.stripped import read_stripped
from vault_assets.intake.readers.workbook import read_workbook

_READERS = {"csv": read_delimited, "json": read_json, "workbook": read_workbook, "parquet": read_parquet}


def read_file(path: Path, request: Request, *, is_stripped: bool = False) -> RawFile:
    """Raises Unreadable. `with_nested_fields` then takes out the fields that lie inside JSON."""
    return (read_stripped if is_stripped else _READERS[file_format(request.name) or "csv"])(path, request)
