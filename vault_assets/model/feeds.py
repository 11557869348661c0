"""What `feed:` stands for: a tool's envelope, as the general keys of a source. What the user sets goes first.

The envelope's fields become columns with `store: false`. Their names start with `_feed_`. A user's names start with a
letter, and the product's other names never start with `_feed_`, so the three cannot collide.
"""

import json
from collections.abc import Callable
from typing import Any

from vault_assets.model.source_spec import ColumnSpec, ConditionSpec, KeepWhenSpec, SourceSpec
from vault_assets.model.sql import sql_literal

PREFIX = "_feed_"
IS_ALTERED = "_feed_is_altered"
"""Whether the tool has nulled or cut a value that the source reads."""
IS_MESSAGE = "_feed_is_message"
"""Whether the row is a note in the log, and no change to the table."""
IS_NEW = "_feed_is_new"
"""Whether the row creates its key. If it keeps values all the same, the key was changed from another one."""
IS_FIRST_READ = "_feed_is_first_read"
"""Whether the row belongs to the snapshot with which a connector starts."""
OPENS_STREAM = "_feed_opens_stream"
"""Whether the row belongs to the first transaction after that snapshot, which may have begun before it."""
TABLE_POSITION = "\ufdd4"
"""The header under which a read of a table gives each row's position. No table's column has this name."""

OWN_FIELD = {
    "debezium": r"(?i)(?:payload\.)?after\.((?!__)[^.]+)",
    "airbyte": r"(?i)(?:_airbyte_data\.)?((?!_airbyte_|_ab_).+)",
    "dms": r"(?i)((?!(?:op|dms_timestamp)$).+)",
}
"""For each feed, the headers of the table's own fields. The group is the field's name."""

DEBEZIUM_SCHEMA = "schema.fields"
DEBEZIUM_MARKER = "__debezium_unavailable_value"
"""Stands for a large value that an update left as it was."""
_MARKER_IN_BASE64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
_MARKER_AS_UUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
_MARKER_COLLECTIONS = (
    [DEBEZIUM_MARKER],
    [_MARKER_IN_BASE64],
    [_MARKER_AS_UUID],
    list(DEBEZIUM_MARKER.encode()),
    {DEBEZIUM_MARKER: DEBEZIUM_MARKER},
)
"""The marker in arrays of text, bytes, UUIDs and integers, and in an hstore."""
MARKER_FORMS = [
    DEBEZIUM_MARKER,
    _MARKER_IN_BASE64,
    *(json.dumps(each, separators=(",", ":")) for each in _MARKER_COLLECTIONS),
]

_DEBEZIUM_POSITIONS = {
    "file": "text",  # MySQL and MariaDB
    "pos": "integer",
    "row": "integer",
    "commit_lsn": "text",  # SQL Server and Db2
    "change_lsn": "text",
    "event_serial_no": "integer",
    "scn": "decimal(38,0)",  # Oracle
}
DEBEZIUM_SOURCE_FIELDS = _DEBEZIUM_POSITIONS | {"lsn": "integer", "sequence": "text"}
# MySQL's log has whole seconds. Its snapshot reads are cut to those too, so that later changes keep their own times.
_DEBEZIUM_TIME = """epoch_ms(
    coalesce(nullif(_feed_source_ms, 0), _feed_envelope_ms)
    - if(_feed_op = 'r' and _feed_file is not null, coalesce(nullif(_feed_source_ms, 0), _feed_envelope_ms) % 1000, 0)
)"""
# PostgreSQL sends transactions in the order of their commits, and `lsn` only says where a change was first written.
# `sequence` is a list of the last commit before the change, and of `lsn`. The greater one is the place in the stream.
_DEBEZIUM_STREAM = r"""greatest(
    _feed_lsn, list_max(regexp_extract_all(_feed_sequence, '\d{1,18}')::bigint[])
)"""

Keys = dict[str, Any]


def expand_feed(spec: SourceSpec) -> SourceSpec:
    if spec.feed:
        columns, keys = _FEEDS[spec.feed](spec)
    elif not spec.is_folder and spec.kind == "changes" and spec.time:
        columns, keys = _table(spec)
    else:
        return spec
    if spec.kind != "changes":
        keys = {"time": keys["time"]} if spec.kind == "events" else {"deleted_when": keys["deleted_when"]}
    if spec.feed and spec.sequence:  # the user's own order stands in for the log's
        keys.pop("position", None)
    unset = {key: value for key, value in keys.items() if key not in spec.model_fields_set}
    return spec.model_copy(update={"columns": columns} | unset)


def _field(type: str, *headers: str, optional: bool = True, **settings: Any) -> ColumnSpec:
    return ColumnSpec(type=type, header=list(headers), optional=optional, store=False, **settings)


def _inside(spec: SourceSpec, prefixes: Callable[[str], list[str]]) -> dict[str, ColumnSpec]:
    """The table's own columns, found under these prefixes."""
    return {
        name: column.model_copy(
            update={"header": [prefix + header for prefix in prefixes(name) for header in column.header or [name]]}
        )
        for name, column in spec.columns.items()
    }


def _debezium(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    def wrapped(*paths: str) -> list[str]:
        return [wrapper + path for path in paths for wrapper in ("", "payload.")]

    # A delete has only `before`, in which all but the key may be placeholders.
    columns = _inside(spec, lambda name: wrapped("after.", "before.") if name in spec.key else wrapped("after."))
    columns |= {
        PREFIX + name: _field(type, *wrapped(f"source.{name}")) for name, type in DEBEZIUM_SOURCE_FIELDS.items()
    }
    places = ["_feed_stream", *(PREFIX + name for name in _DEBEZIUM_POSITIONS)]
    has_place = " or ".join(f"{name} is not null" for name in places)
    has_no_commit_before = "starts_with(_feed_sequence, '[null,\"')"
    columns |= {
        "_feed_op": _field("text", *wrapped("op"), optional=False),
        "_feed_source_ms": _field("integer", *wrapped("source.ts_ms")),
        "_feed_envelope_ms": _field("integer", *wrapped("ts_ms")),
        "_feed_time": _field("timestamp", sql=_DEBEZIUM_TIME),
        "_feed_stream": _field("integer", sql=_DEBEZIUM_STREAM),
        "_feed_is_change": _field("integer", sql=f"case when {has_place} then (_feed_op <> 'r')::integer end"),
        IS_MESSAGE: _field("boolean", sql="_feed_op = 'm'"),
        IS_NEW: _field("boolean", sql="_feed_op = 'c'"),
        IS_FIRST_READ: _field("boolean", sql=f"_feed_op = 'r' and {has_no_commit_before}"),
        OPENS_STREAM: _field("boolean", sql=f"_feed_op <> 'r' and {has_no_commit_before}"),
    }
    return columns, {
        "time": "_feed_time",
        "position": [*places, "_feed_is_change", "_feed_lsn"],
        "deleted_when": ConditionSpec(column="_feed_op", values=["d"]),
        "truncated_when": ConditionSpec(column="_feed_op", values=["t"]),
        "keep_when": KeepWhenSpec(values=MARKER_FORMS),
    }


def _airbyte(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    def of_cdc(type: str, name: str) -> ColumnSpec:
        return _field(type, f"_airbyte_data._ab_cdc_{name}", f"_ab_cdc_{name}")

    # Airbyte lists the fields that it has nulled or cut, as it does with values that are too large.
    read = {each.partition(".")[0].lower() for name, column in spec.columns.items() for each in column.header or [name]}
    altered = r"""regexp_extract_all(lower(_feed_meta), '"field"\s*:\s*"([^".\[]*)', 1)"""
    # A first sync can stamp its rows with the start of 1970.
    time = "if(year(_feed_updated_at) > 1970, _feed_updated_at, _feed_extracted_at)"
    # The positions of PostgreSQL and MySQL are numbers, written as doubles. SQL Server's is text of a fixed width.
    offset = "try_cast(coalesce(_feed_lsn, _feed_log_pos) as decimal(38,0))"
    columns = _inside(spec, lambda _: ["_airbyte_data.", ""]) | {
        "_feed_extracted_at": _field(
            "timestamp", "_airbyte_extracted_at", "_airbyte_emitted_at", optional=False, epoch="ms"
        ),
        "_feed_meta": _field("text", "_airbyte_meta"),
        "_feed_updated_at": of_cdc("timestamp", "updated_at"),
        "_feed_cursor": of_cdc("decimal(38,0)", "cursor"),
        **{PREFIX + name: of_cdc("text", name) for name in ("deleted_at", "lsn", "log_file", "log_pos")},
        "_feed_time": _field("timestamp", sql=time),
        "_feed_offset": _field("decimal(38,0)", sql=offset),
        IS_ALTERED: _field("boolean", sql=f"list_has_any({altered}, [{', '.join(map(sql_literal, sorted(read)))}])"),
    }
    return columns, {
        "time": "_feed_time",
        "position": ["_feed_log_file", "_feed_offset", "_feed_lsn"],
        "sequence": ["_feed_cursor", "_feed_extracted_at"],
        "deleted_when": ConditionSpec(column="_feed_deleted_at", not_null=True),
    }


def _dms(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    """The delimited reader gives these two names to the fields that DMS puts before the table's own."""
    columns = spec.columns | {"_feed_op": _field("text", "Op"), "_feed_time": _field("timestamp", "dms_timestamp")}
    return columns, {"time": "_feed_time", "deleted_when": ConditionSpec(column="_feed_op", values=["D"])}


def _table(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    """A row that has overwritten another in the table follows it, even if its own time is the earlier one."""
    return spec.columns | {"_feed_read": _field("integer", TABLE_POSITION)}, {"position": ["_feed_read"]}


_FEEDS = {"debezium": _debezium, "airbyte": _airbyte, "dms": _dms}
