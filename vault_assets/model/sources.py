"""Resolve a source: its columns, its key and the roles that it carries."""

import unicodedata
from collections.abc import Iterable, Mapping

from vault_assets.model.document import Place
from vault_assets.model.entities import Column, Hub, Role, Source
from vault_assets.model.expressions import check_expressions
from vault_assets.model.spec import PartSpec, RoleSpec, SourceSpec


def fold_header(header: str) -> str:
    """Headers match whatever their case and padding."""
    return " ".join(unicodedata.normalize("NFC", header).replace("\ufeff", "").split()).casefold()


def resolve_source(name: str, spec: SourceSpec, hubs: Mapping[str, Hub], place: Place) -> Source:
    columns = {
        name: Column(name, column.type, column.description, column.header or name, column.optional, column.sql)
        for name, column in spec.columns.items()
    }
    key = (place / "key").find_all("column", spec.key, columns)
    _check_key_types(key, place / "key")
    if all(column.optional for column in key):
        (place / "key").refuse("a key cannot be optional")
    if spec.table and spec.complete_when:
        (place / "complete_when").refuse("a table has no marker file")
    _check_freshness(spec, place / "freshness")
    source = Source(
        name,
        spec.description,
        place,
        spec=spec,
        columns=tuple(columns.values()),
        key=key,
        roles={role: _role(role, parts, columns, hubs, place / "hubs" / role) for role, parts in spec.hubs.items()},
        time=_time(spec, columns, place / "time"),
        deleted_when=_deleted_when(spec, columns, place / "deleted_when"),
    )
    check_expressions(source)
    return source


def _check_key_types(columns: Iterable[Column], place: Place) -> None:
    for column in columns:
        if column.type == "double":
            place.refuse(f"{column.name!r} is a double, too inexact for a key; use integer, decimal or text")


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


def _deleted_when(spec: SourceSpec, columns: Mapping[str, Column], place: Place) -> Column | None:
    if spec.deleted_when is None:
        return None
    if spec.kind == "events":
        place.refuse("events are never deleted; use `kind: changes`")
    column = (place / "column").find("column", spec.deleted_when.column, columns)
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
    _check_key_types(role.columns, place)
    return role


def _part(spec: PartSpec, columns: Mapping[str, Column], place: Place) -> Column | str:
    if spec.column is not None and spec.constant is None:
        return place.find("column", spec.column, columns)
    if spec.column is not None or not spec.constant or not spec.constant.strip():
        place.refuse("a key part is a column's name or {constant: some text}")
    return spec.constant.strip()
