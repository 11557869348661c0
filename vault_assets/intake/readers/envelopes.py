"""Debezium's flattened events and MongoDB's, rewritten as its usual envelope, which is all that the feed knows."""

from dataclasses import replace
from functools import cache

from vault_assets.intake.readers.json import first_document
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.model.feeds import DEBEZIUM_SOURCE_FIELDS

FLATTENED = {"__op": "op", "__ts_ms": "ts_ms", "__source_ts_ms": "source.ts_ms"}
FLATTENED |= {prefix + name: f"source.{name}" for name in DEBEZIUM_SOURCE_FIELDS for prefix in ("__", "__source_")}
"""The fields that `add.fields` puts beside the row's own, with their places in the envelope."""


def in_debezium_envelope(raw: RawFile, request: Request) -> RawFile:
    if not raw.is_json:
        return _renamed(raw) if "__op" in raw.headers else raw
    first = first_document(f"({raw.sql})", request)
    is_wrapped = isinstance(first.get("payload"), dict) and first.keys() <= {"schema", "payload"}
    event = first["payload"] if is_wrapped else first
    if not event:
        return raw
    is_envelope = "op" in event and event.keys() & {"after", "before", "source"}
    if not is_envelope or event.keys() & {"__op", "__deleted"}:
        fields = "json_extract(f0, '$.schema.fields')" if is_wrapped else "null"
        envelope = f"from_flattened(_event, {fields})"
    elif isinstance(source := event.get("source"), dict) and source.get("connector") == "mongodb":
        envelope, raw = "from_mongodb(_event)", replace(raw, has_other_parts=True)
    else:
        return raw
    event = "json_extract(keep_long_numbers(f0), '$.payload')::varchar" if is_wrapped else "f0"
    events = f"select *, try({event}) as _event from ({raw.sql})"
    rows = f"select * exclude (_event) replace (coalesce(try({envelope}), f0) as f0) from ({events})"
    return replace(raw, sql=f"from {request.scratch.table(rows)}", lines=None)


def _renamed(raw: RawFile) -> RawFile:
    """Flattened events in columns, as Kafka Connect writes them to Parquet."""
    headers = [FLATTENED.get(header, f"after.{header}") for header in raw.headers]
    return replace(raw, headers=headers, numbered=cache(lambda: _renamed(raw.with_lines())) if raw.numbered else None)
