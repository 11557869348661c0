"""Resolve a source: its columns, its key and the roles that it carries."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from vault_assets.model.document import Place
from vault_assets.model.entities import Column, Hub, Role, Source
from vault_assets.model.expressions import check_expressions
from vault_assets.model.feeds import expand_feed
from vault_assets.model.source_spec import ColumnSpec, ConditionSpec, PartSpec, RoleSpec, SourceSpec


def fold_header(header: str) -> str:
    """Headers match whatever their case and padding."""
    return " ".join(unicodedata.normalize("NFC", header).replace("\ufeff", "").split()).casefold()


_ONLY_FOR = {
    "sequence": ("changes", "events"),
    "position": ("changes", "events"),
    "within": ("snapshot",),
    "previous_key": ("changes",),
    "keep_when": ("changes",),
    "truncated_when": ("changes",),
}
_ONLY_FOR_FILES = ("complete_when", "files", "feed")


def resolve_source(
    name: str, declared: SourceSpec, hubs: Mapping[str, Hub], place: Place, child_keys: Iterable[str] = ()
) -> Source:
    _check_settings(declared, place)
    spec = expand_feed(declared)
    columns = {name: _column(name, column, place / "columns" / name) for name, column in spec.columns.items()}
    key = (place / "key").find_all("column", spec.key, columns)
    check_key_columns(key, place / "key")
    if all(column.optional for column in key):
        (place / "key").refuse("a key cannot be optional")
    _check_freshness(spec, place / "freshness")
    (place / "on_erase" / "keep").find_all("column", spec.on_erase.keep if spec.on_erase else [], columns)
    source = Source(
        name,
        spec.description,
        place,
        spec=spec,
        declared=declared,
        read_columns=tuple(columns.values()),
        key=key,
        roles={role: _role(role, parts, columns, hubs, place / "hubs" / role) for role, parts in spec.hubs.items()},
        time=_time(spec, columns, place / "time"),
        sequence=(place / "sequence").find_all("column", spec.sequence, columns),
        position=_position(spec, columns, place / "position"),
        within=(place / "within").find_all("column", spec.within, columns),
        deleted_when=_marker(spec, spec.deleted_when, columns, place / "deleted_when"),
        truncated_when=_marker(spec, spec.truncated_when, columns, place / "truncated_when"),
        previous_key=_previous_key(spec, key, columns, place / "previous_key"),
        child_keys=frozenset(child_keys),
    )
    check_key_columns(source.within, place / "within")
    _check_occurrence(source)
    if spec.on_erase and all(set(role.columns) <= set(key) for role in source.roles.values()):
        (place / "on_erase").refuse("no row could stay: every hub key of this source is part of its `key`")
    check_expressions(source)
    return source


def _check_settings(spec: SourceSpec, place: Place) -> None:
    for key, kinds in _ONLY_FOR.items():
        if getattr(spec, key) and spec.kind not in kinds:
            (place / key).refuse(f"`{key}` is for sources of kind {' or '.join(kinds)}")
    for key in _ONLY_FOR_FILES:
        if getattr(spec, key) and not spec.is_folder:
            (place / key).refuse(f"`{key}` is for files, and this source reads a table")
    if len(origins := [key for key in ("table", "model", "dbt_source") if getattr(spec, key)]) > 1:
        (place / origins[1]).refuse(f"give either `{origins[0]}` or `{origins[1]}`")
    if spec.dbt_source and not re.fullmatch(r"[^.]+\.[^.]+", spec.dbt_source):
        (place / "dbt_source").refuse("write it as source.table")
    for name, column in spec.columns.items():
        if column.scale is not None and spec.feed != "debezium":
            (place / "columns" / name / "scale").refuse("`scale` is for `feed: debezium`")
    if spec.feed == "debezium" and spec.kind == "snapshot":
        (place / "feed").refuse("Debezium sends changes; use `kind: changes`")
    if spec.keep_when and not (spec.keep_when.values or spec.keep_when.missing or spec.keep_when.nulls):
        (place / "keep_when").refuse("give `values`, `missing: true` or `nulls: true`")


def _column(name: str, spec: ColumnSpec, place: Place) -> Column:
    if spec.epoch and (spec.sql or spec.type not in ("date", "timestamp")):
        (place / "epoch").refuse("`epoch` is for a date or timestamp that is not derived")
    settings = spec.model_dump(exclude={"header"})
    return Column(name, headers=tuple(spec.header) or (name,), **settings)


def _position(spec: SourceSpec, columns: Mapping[str, Column], place: Place) -> tuple[Column, ...]:
    position = place.find_all("column", spec.position, columns)
    for column in position:
        if column.type in ("double", "boolean"):
            place.refuse(f"{column.name!r} is a {column.type}, too inexact for a position; use integer or text")
    return position


def _check_occurrence(source: Source) -> None:
    numbering = [column for column in source.read_columns if column.occurrence]
    for column in numbering:
        place = source.place / "columns" / column.name / "occurrence"
        if column.type != "integer" or column.sql:
            place.refuse("`occurrence` is for an integer column that is not derived")
        if column not in source.key or len(source.key) == 1 or len(numbering) > 1:
            place.refuse("`occurrence` is for one column of the `key`, beside the columns whose repeats it numbers")


def _previous_key(
    spec: SourceSpec, key: Sequence[Column], columns: Mapping[str, Column], place: Place
) -> tuple[Column, ...]:
    previous = place.find_all("column", spec.previous_key, columns)
    if previous and ([each.type for each in previous] != [each.type for each in key] or previous == key):
        place.refuse(f"give a column for each part of the key, of its type: {', '.join(each.type for each in key)}")
    return previous


def check_key_columns(columns: Iterable[Column], place: Place) -> None:
    for column in columns:
        if column.type == "double":
            place.refuse(f"{column.name!r} is a double, too inexact for a key; use integer, decimal or text")
        if not column.store:
            place.refuse(f"{column.name!r} has `store: false`, but a key is stored")


def _check_freshness(spec: SourceSpec, place: Place) -> None:
    if not spec.freshness:
        return
    warn, error = spec.freshness.warn_after, spec.freshness.error_after
    if not (warn or error):
        place.refuse("give warn_after, error_after or both")
    if warn and error and warn.length >= error.length:
        place.refuse("warn_after must be shorter than error_after")


def _time(spec: SourceSpec, columns: Mapping[str, Column], place: Place) -> Column | None:
    if spec.time is None:
        return None
    if spec.kind == "snapshot":
        place.refuse("a snapshot's rows take the delivery's time; `time` is for changes and events")
    column = place.find("column", spec.time, columns)
    if column.type not in ("timestamp", "date"):
        place.refuse(f"{column.name!r} is {column.type}, but must be a timestamp or a date")
    return column


def _marker(spec: SourceSpec, rule: ConditionSpec | None, columns: Mapping[str, Column], place: Place) -> Column | None:
    if rule is None:
        return None
    if spec.kind == "events":
        place.refuse("events are never deleted; use `kind: changes`")
    if bool(rule.values) == rule.not_null:
        place.refuse("give either `values` or `not_null: true`")
    column = (place / "column").find("column", rule.column, columns)
    if column.name in spec.key:
        (place / "column").refuse("a key column cannot mark deletions")
    return column


def _role(name: str, spec: RoleSpec, columns: Mapping[str, Column], hubs: Mapping[str, Hub], place: Place) -> Role:
    hub = (place / "hub").find("hub", spec.hub or name, hubs)
    given = {}
    for label, part in spec.columns.items():
        if isinstance(label, str):
            (place / label).find("key part", label, dict.fromkeys(hub.key))
        given[label] = _part(part, columns, place / label)
    if len(given) != len(hub.key):
        place.refuse(f"hub {hub.name!r} has {len(hub.key)} key part(s) ({', '.join(hub.key)}), not {len(given)}")
    role = Role(name, hub, tuple(given[part if part in given else index] for index, part in enumerate(hub.key)))
    if not role.columns:
        place.refuse("a key needs at least one column beside its constants")
    check_key_columns(role.columns, place)
    return role


def _part(spec: PartSpec, columns: Mapping[str, Column], place: Place) -> Column | str:
    if spec.column is not None and spec.constant is None:
        return place.find("column", spec.column, columns)
    if spec.column is not None or not spec.constant or not spec.constant.strip():
        place.refuse("a key part is a column's name or {constant: some text}")
    return spec.constant.strip()
