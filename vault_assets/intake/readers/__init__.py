"""The second stage: read. Each reader shows a file as rows of text; none decides what a value means."""

from pathlib import Path

from vault_assets.archive.paths import file_format
from vault_assets.intake.readers.avro import read_avro
from vault_assets.intake.readers.delimited import read_delimited
from vault_assets.intake.readers.envelopes import in_debezium_envelope
from vault_assets.intake.readers.json import read_json
from vault_assets.intake.readers.parquet import read_parquet
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.readers.stripped import read_stripped
from vault_assets.intake.readers.workbook import read_workbook
from vault_assets.intake.readers.xml import read_xml
from vault_assets.intake.readers.zip import read_zip

_READERS = {
    "csv": read_delimited,
    "json": read_json,
    "workbook": read_workbook,
    "parquet": read_parquet,
    "xml": read_xml,
    "avro": read_avro,
}


def read_file(path: Path, request: Request, *, is_stripped: bool = False) -> RawFile:
    """Raises Unreadable. `with_nested_fields` then takes out the fields that lie inside JSON."""
    if is_stripped:
        return read_stripped(path, request)
    if (format := file_format(request.name) or "csv") == "zip":
        return read_zip(path, request, read_file)
    raw = _READERS[format](path, request)
    return in_debezium_envelope(raw, request) if request.feed == "debezium" else raw
