"""Recognise a tool's envelope, and show the rows inside it."""

import re
from dataclasses import replace
from typing import Any

from vault_assets.intake.readers.json import first_document
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.debezium import Debezium
from vault_assets.model.feeds import DEBEZIUM_MARKER, OWN_FIELD
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header


def feed_of(raw: RawFile) -> str | None:
    headers = {fold_header(header).removeprefix("payload.") for header in raw.headers}
    if "op" in headers and any(header.startswith(("after.", "before.")) for header in headers):
        return "debezium"
    return "airbyte" if headers & {"_airbyte_extracted_at", "_airbyte_emitted_at"} else None


def is_rewritten(raw: RawFile, request: Request) -> bool:
    """Whether the rows are Debezium's flattened events or MongoDB's."""
    first = first_document(f"({raw.sql})", request) if raw.is_json else dict.fromkeys(raw.headers)
    event: Any = first["payload"] if isinstance(first.get("payload"), dict) else first
    is_of_mongodb = isinstance(event.get("source"), dict) and event["source"].get("connector") == "mongodb"
    return is_of_mongodb or bool(event.keys() & {"__op", "__deleted"})


def own_rows(scratch: ScratchDb, raw: RawFile, feed: str) -> RawFile:
    """The rows that are no deletions, with the table's own headers. The envelope's become blank."""
    fields = {fold_header(header).rpartition(".")[2]: f"f{index}" for index, header in enumerate(raw.headers)}
    headers = [found[1] if (found := re.fullmatch(OWN_FIELD[feed], header)) else "" for header in raw.headers]
    rows = raw.sql
    if feed == "debezium":
        operation = next(f"f{index}" for index, each in enumerate(raw.headers) if each.lower() in ("op", "payload.op"))
        values = f"nullif(columns('^f\\d+$'), '{DEBEZIUM_MARKER}')"
        rows = f"select {values}, _fault from ({rows}) where {operation} in ('c', 'r', 'u')"
    elif deleted_at := fields.get("_ab_cdc_deleted_at"):
        rows = f"from ({rows}) where {deleted_at} is null"
    elif feed == "dms" and raw.headers[0] == "column_1":
        skipped = 0
        for form in ("I", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}"):
            skipped += bool(scratch.row(f"select bool_and(regexp_full_match(f{skipped}, '{form}')) from ({rows})")[0])
        headers = [""] * skipped + headers[: len(headers) - skipped]
    return replace(raw, headers=headers, sql=rows, numbered=None, usual_point=True)


def types_in_schema(scratch: ScratchDb, raw: RawFile) -> dict[str, str]:
    """By folded header: the types that Debezium encodes, and that the values therefore do not show."""
    schemas = Debezium(scratch, raw, FormatSpec()).schemas.values()
    return {name: each.type for encodings in schemas for name, each in encodings.items() if each.type}
