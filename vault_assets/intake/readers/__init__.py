"""One reader for each file format. Each shows a file as rows of text; none decides what a value means."""

from pathlib import Path

from vault_assets.intake.readers.delimited import read_delimited
from vault_assets.intake.readers.excel import read_excel
from vault_assets.intake.readers.json_lines import read_json_lines
from vault_assets.intake.readers.parquet import read_parquet
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.sources.paths import file_format

_READERS = {"csv": read_delimited, "jsonl": read_json_lines, "excel": read_excel, "parquet": read_parquet}


def read_file(path: Path, request: Request) -> RawFile:
    return _READERS[file_format(request.name) or "csv"](path, request)
