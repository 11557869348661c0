"""Resolve a dimension."""

from vault_assets.model.document import Place
from vault_assets.model.entities import Dimension, Hub, Link, Vault
from vault_assets.model.spec import DimensionSpec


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
