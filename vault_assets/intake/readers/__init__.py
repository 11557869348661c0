"""One reader for each file format. Each shows a file as rows of text; none decides what a value means."""

from pathlib import Path

from vault_assets.intake.readers.delimited import read_delimited
from vault_assets.intake.readers.json import read_json
from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.parquet import read_parquet
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.readers.stripped import read_stripped
from vault_assets.intake.readers.workbook import read_workbook
from vault_assets.intake.sources.paths import file_format

_READERS = {"csv": read_delimited, "json": read_json, "workbook": read_workbook, "parquet": read_parquet}


def read_file(path: Path, request: Request, *, is_stripped: bool = False) -> RawFile:
    return with_nested_fields(read_columns(path, request, is_stripped=is_stripped), request)


def read_columns(path: Path, request: Request, *, is_stripped: bool) -> RawFile:
    """Without the fields inside JSON."""
    return (read_stripped if is_stripped else _READERS[file_format(request.name) or "csv"])(path, request)
