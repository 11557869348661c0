"""Resolve satellites, those that `effectivity: true` stands for included."""

from collections.abc import Mapping

from vault_assets.model.document import Place
from vault_assets.model.entities import Column, ComputedSatellite, Hub, Link, Satellite, Source, SourceSatellite
from vault_assets.model.errors import hint
from vault_assets.model.spec import AllColumnsSpec, ComputedSatelliteSpec, SatelliteSpec, VaultSpec
from vault_assets.model.tables import wide_keys


def resolve_satellites(
    spec: VaultSpec, sources: Mapping[str, Source], hubs: Mapping[str, Hub], links: Mapping[str, Link], root: Place
) -> dict[str, Satellite]:
    declared = {name: (satellite, root / "satellites" / name) for name, satellite in spec.satellites.items()}
    for link in links.values():
        for source in link.sources if spec.links[link.name].effectivity else ():
            name = f"{link.name}_effectivity" if len(link.sources) == 1 else f"{link.name}_{source.name}_effectivity"
            place = link.place / "effectivity"
            if name in declared:
                place.refuse(f"this stands for satellite {name!r}, which is declared as well")
            declared[name] = SatelliteSpec(parent=link.name, source=source.name, columns=[]), place
    return {
        name: _satellite(name, entry, sources, links, place)
        if isinstance(entry, SatelliteSpec)
        else _computed(name, entry, {**hubs, **links}, place)
        for name, (entry, place) in declared.items()
    }


def _computed(name: str, spec: ComputedSatelliteSpec, parents: Mapping[str, Hub | Link], place: Place) -> Satellite:
    parent = (place / "parent").find("hub or link", spec.parent, parents)
    if len(spec.key) != len(parts := [column.name for column, _, _ in wide_keys(parent)]):
        (place / "key").refuse(f"the key of {parent.name} has {len(parts)} part(s): {', '.join(parts)}")
    columns = {name: Column(name, each.type, each.description) for name, each in spec.columns.items()}
    sub_key = (place / "multi_active").find_all("column", spec.multi_active, columns)
    values = tuple(column for column in columns.values() if column not in sub_key)
    return ComputedSatellite(name, spec.description, place, parent, values, sub_key, spec)


def _satellite(
    name: str, spec: SatelliteSpec, sources: Mapping[str, Source], links: Mapping[str, Link], place: Place
) -> Satellite:
    source = (place / "source").find("source", spec.source, sources)
    parents: dict[str, Hub | Link] = {role.name: role.hub for role in source.roles.values()}
    parents |= {link.name: link for link in links.values() if source in link.sources}
    if spec.parent not in parents:
        (place / "parent").refuse(
            f"{spec.parent!r} is neither a role of source {source.name!r} nor a link that it feeds"
            + hint(spec.parent, parents)
        )
    parent = parents[spec.parent]
    if isinstance(parent, Link):
        naming = (*(column for role in parent.members for column in source.roles[role].columns), *parent.child_key)
        (place / "driving_key").find_all("member of the link:", spec.driving_key, parent.members)
        if len(spec.driving_key) == len(parent.members) and not parent.child_key:
            (place / "driving_key").refuse("a driving key must leave at least one member to be driven")
    else:
        naming = source.roles[spec.parent].columns
        if spec.driving_key:
            (place / "driving_key").refuse("only a link's satellite can have a driving key")
    if spec.driving_key and spec.multi_active:
        (place / "multi_active").refuse("a driving key keeps one row alive, so the satellite cannot be multi-active")

    sub_key = (place / "multi_active").find_all("column", spec.multi_active, source.by_name)
    if isinstance(spec.columns, AllColumnsSpec):
        left_out = (place / "columns" / "except").find_all("column", spec.columns.except_, source.by_name)
        columns = tuple(column for column in source.compared if column not in (*naming, *sub_key, *left_out))
    else:
        columns = (place / "columns").find_all("column", spec.columns, source.by_name)
    if repeated := set(columns) & set(sub_key):
        (place / "columns").refuse(f"{repeated.pop().name!r} is in multi_active already; leave it out here")
    return SourceSatellite(
        name, spec.description, place, parent, columns, sub_key, source, spec.parent, naming, tuple(spec.driving_key)
    )
