"""Resolve a link."""

from collections.abc import Mapping

from vault_assets.model.document import Place
from vault_assets.model.entities import Column, Hub, Link, Source
from vault_assets.model.sources import check_key_columns
from vault_assets.model.spec import LinkSpec


def resolve_link(name: str, spec: LinkSpec, known: Mapping[str, Source], hubs: Mapping[str, Hub], place: Place) -> Link:
    sources = (place / "sources").find_all("source", spec.sources, known)
    if name in hubs or any(name in source.roles for source in sources):
        place.refuse(f"{name!r} also names a hub or a role, so hk_{name} would mean two things")
    members: dict[str, Hub] = {}
    for source in sources:
        for role in (place / "between").find_all(f"role of source {source.name!r}:", spec.between, source.roles):
            if (first := members.setdefault(role.name, role.hub)) is not role.hub:
                (place / "between").refuse(
                    f"role {role.name!r} means hub {first.name!r} in source {sources[0].name!r}, "
                    f"but hub {role.hub.name!r} in source {source.name!r}"
                )
    held = [_held_columns(spec, source, place) for source in sources]
    if len({tuple((column.name, column.type) for column in key + columns) for key, columns in held}) > 1:
        at = place / ("columns" if spec.columns else "child_key")
        at.refuse("the link's sources must agree on the names and types of its columns and their key")
    return Link(name, spec.description, place, members, sources, *held[0])


def _held_columns(spec: LinkSpec, source: Source, place: Place) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """The child key and the values. A non-historised link adds the rest of the event's key, so that each has a row."""
    child_key = (place / "child_key").find_all("column", spec.child_key, source.by_name)
    check_key_columns(child_key, place / "child_key")
    if not spec.columns:
        return child_key, ()
    if source.kind != "events":
        cause = f"source {source.name!r} is not of kind events, so its values may change; put them in a satellite"
        (place / "columns").refuse(cause)
    carried = {*child_key, *(column for role in spec.between for column in source.roles[role].columns)}
    child_key += tuple(column for column in source.key if column not in carried)
    columns = (place / "columns").find_all("column", spec.columns, source.by_name)
    return child_key, tuple(column for column in columns if column not in child_key)
