"""One reader for each file format. Each shows a file as rows of text; none decides what a value means."""

from pathlib import Path

from vault_assets.deliveries.paths import file_format
from vault_assets.deliveries.readers.delimited import read_delimited
from vault_assets.deliveries.readers.excel import read_excel
from vault_assets.deliveries.readers.json_lines import read_json_lines
from vault_assets.deliveries.readers.parquet import read_parquet
from vault_assets.deliveries.readers.raw import RawFile, Request

_READERS = {"csv": read_delimited, "jsonl": read_json_lines, "excel": read_excel, "parquet": read_parquet}


def read_file(path: Path, request: Request) -> RawFile:
    return _READERS[file_format(request.name) or "csv"](path, request)
