"""Resolve the star: dimensions and facts."""

from vault_assets.model.document import Place
from vault_assets.model.entities import Dimension, Fact, Hub, Link, Vault
from vault_assets.model.spec import DimensionSpec, FactSpec


def resolve_dimension(name: str, spec: DimensionSpec, vault: Vault, place: Place) -> Dimension:
    parents: dict[str, Hub | Link] = {**vault.hubs, **vault.links}
    parent = (place / "parent").find("hub or link", spec.parent, parents)
    satellites = (place / "satellites").find_all("satellite", spec.satellites, vault.satellites)
    for index, satellite in enumerate(satellites):
        at = place / "satellites" / index
        if satellite.parent is not parent:
            at.refuse(f"satellite {satellite.name!r} hangs on {satellite.parent.name!r}, not on {parent.name!r}")
        if satellite.multi_active:
            at.refuse(f"satellite {satellite.name!r} is multi-active, so it has no one value for a dimension's row")
    return Dimension(name, spec.description, place, parent, satellites)


def resolve_fact(name: str, spec: FactSpec, vault: Vault, place: Place) -> Fact:
    source = (place / "source").find("source", spec.source, vault.sources)
    at = (place / "at").find("column", spec.at, source.by_name) if spec.at else None
    if at and at.type not in ("date", "timestamp"):
        (place / "at").refuse(f"column {at.name!r} is of type {at.type}, and a fact's time is a date or a timestamp")
    columns = (place / "columns").find_all("column", spec.columns, source.by_name)
    members: dict[str, Hub | Link] = {role.name: role.hub for role in source.roles.values()}
    members |= {link.name: link for link in vault.links_of(source)}
    dimensions = {}
    for role, wanted in spec.dimensions.items():
        here = place / "dimensions" / role
        member = here.find(f"role of source {source.name}:", role, members)
        dimension = dimensions[role] = here.find("dimension", wanted, vault.dimensions)
        if dimension.parent is not member:
            here.refuse(f"dimension {wanted!r} describes {dimension.parent.name!r}, and this role is a {member.name!r}")
    values = tuple(column for column in columns if column not in (*source.key, at))
    return Fact(name, spec.description, place, source, at, values, dimensions)
