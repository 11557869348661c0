"""What `feed:` stands for: a tool's envelope, as the general keys of a source. What the user sets goes first.

The envelope's fields become columns with `store: false`. Their names start with an underscore, as no user's can.
"""

from collections.abc import Callable
from typing import Any

from vault_assets.model.source_spec import ColumnSpec, ConditionSpec, KeepWhenSpec, SourceSpec
from vault_assets.model.sql import sql_literal

AIRBYTE_ALTERED = "_is_altered"
"""The column that says whether Airbyte has changed a value that the source reads."""
DEBEZIUM_SCHEMA = "schema.fields"
DEBEZIUM_MARKER = "__debezium_unavailable_value"
"""Stands for a large value that an update left as it was."""
_MARKER_FORMS = [DEBEZIUM_MARKER, f'["{DEBEZIUM_MARKER}"]', "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]
"""In a text, an array and a binary column."""

_DEBEZIUM_POSITIONS = {
    "lsn": "integer",  # PostgreSQL
    "file": "text",  # MySQL and MariaDB
    "pos": "integer",
    "row": "integer",
    "commit_lsn": "text",  # SQL Server and Db2
    "change_lsn": "text",
    "event_serial_no": "integer",
    "scn": "decimal(38,0)",  # Oracle
}
# MySQL's log has whole seconds. Its snapshot reads are cut to those too, so that no later change sorts before them.
_DEBEZIUM_TIME = """epoch_ms(
    coalesce(nullif(_source_ms, 0), _envelope_ms)
    - if(_op = 'r' and _file is not null, coalesce(nullif(_source_ms, 0), _envelope_ms) % 1000, 0)
) || 'Z'"""
_AIRBYTE_POSITIONS = {"lsn": "text", "log_file": "text", "log_pos": "double", "cursor": "decimal(38,0)"}

Keys = dict[str, Any]


def expand_feed(spec: SourceSpec) -> SourceSpec:
    if not spec.feed:
        return spec
    columns, keys = _FEEDS[spec.feed](spec)
    if spec.kind != "changes":
        keys = {"time": keys["time"]} if spec.kind == "events" else {"deleted_when": keys["deleted_when"]}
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
    columns["_op"] = _field("text", *wrapped("op"), optional=False)
    columns["_source_ms"] = _field("integer", *wrapped("source.ts_ms"))
    columns["_envelope_ms"] = _field("integer", *wrapped("ts_ms"))
    columns |= {f"_{name}": _field(type, *wrapped(f"source.{name}")) for name, type in _DEBEZIUM_POSITIONS.items()}
    columns["_time"] = _field("timestamp", sql=_DEBEZIUM_TIME)
    return columns, {
        "time": "_time",
        "sequence": [f"_{name}" for name in _DEBEZIUM_POSITIONS],
        "deleted_when": ConditionSpec(column="_op", values=["d"]),
        "truncated_when": ConditionSpec(column="_op", values=["t"]),
        "keep_when": KeepWhenSpec(values=_MARKER_FORMS),
    }


def _airbyte(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    def of_cdc(name: str) -> tuple[str, str]:
        return f"_airbyte_data._ab_cdc_{name}", f"_ab_cdc_{name}"

    columns = _inside(spec, lambda _: ["_airbyte_data.", ""])
    extracted = _field("timestamp", "_airbyte_extracted_at", "_airbyte_emitted_at", optional=False, epoch="ms")
    columns |= {"_extracted_at": extracted, "_deleted_at": _field("text", *of_cdc("deleted_at"))}
    # Airbyte lists the fields that it has nulled or cut, as it does with values that are too large.
    read = {each.partition(".")[0].lower() for name, column in spec.columns.items() for each in column.header or [name]}
    altered = r"""regexp_extract_all(lower(_meta), '"field"\s*:\s*"([^".\[]*)', 1)"""
    is_altered = f"list_has_any({altered}, [{', '.join(map(sql_literal, sorted(read)))}])"
    columns |= {"_meta": _field("text", "_airbyte_meta"), AIRBYTE_ALTERED: _field("boolean", sql=is_altered)}
    columns["_updated_at"] = _field("timestamp", *of_cdc("updated_at"))
    columns |= {f"_{name}": _field(type, *of_cdc(name)) for name, type in _AIRBYTE_POSITIONS.items()}
    # PostgreSQL's position is a number, written as a double; SQL Server's is text of a fixed width.
    columns["_lsn_number"] = _field("double", sql="try_cast(_lsn as double)")
    # A first sync can stamp its rows with the start of 1970.
    columns["_time"] = _field("timestamp", sql="if(year(_updated_at) > 1970, _updated_at, _extracted_at) || 'Z'")
    return columns, {
        "time": "_time",
        "sequence": ["_lsn_number", *(f"_{name}" for name in _AIRBYTE_POSITIONS), "_extracted_at"],
        "deleted_when": ConditionSpec(column="_deleted_at", not_null=True),
    }


def _dms(spec: SourceSpec) -> tuple[dict[str, ColumnSpec], Keys]:
    """The delimited reader gives these two names to the fields that DMS puts before the table's own."""
    columns = spec.columns | {"_op": _field("text", "Op"), "_time": _field("timestamp", "dms_timestamp")}
    return columns, {"time": "_time", "deleted_when": ConditionSpec(column="_op", values=["D"])}


_FEEDS = {"debezium": _debezium, "airbyte": _airbyte, "dms": _dms}
