"""Resolve a PIT."""

from vault_assets.model.document import Place
from vault_assets.model.entities import Hub, Link, Pit, Pointer, Satellite, UserModel, Vault
from vault_assets.model.spec import PitParentSpec, PitSatelliteSpec, PitSpec


def resolve_pit(name: str, spec: PitSpec, vault: Vault, place: Place) -> Pit:
    parents: dict[str, Hub | Link] = {**vault.hubs, **vault.links}
    parent: Hub | Link | UserModel
    if user_model := _user_model(spec.parent, vault, place / "parent"):
        parent, key = user_model, user_model.key
    else:
        parent = (place / "parent").find("hub or link", spec.parent.name or "", parents)
        key = f"hk_{parent.name}"
    pointers = tuple(
        _pointer(entry, parent, spec, vault, place / "satellites" / index)
        for index, entry in enumerate(spec.satellites)
    )
    (place / "satellites").refuse_repeats("satellite", [pointer.name for pointer in pointers])
    return Pit(
        name,
        spec.description,
        place,
        parent=parent,
        key=key,
        calendar=(place / "snapshots").find("snapshot set", spec.snapshots, vault.calendars),
        pointers=pointers,
        strategy=spec.mandatory_strategy or "all",
        before_first_seen=spec.before_first_seen,
        dimension_key=spec.dimension_key or f"{key}_d",
        pit_type=spec.pit_type,
        record_source=spec.record_source,
    )


def _pointer(spec: PitSatelliteSpec, parent: Hub | Link | UserModel, pit: PitSpec, vault: Vault, at: Place) -> Pointer:
    mandatory = spec.mandatory or pit.mandatory_strategy is not None
    if user_model := _user_model(spec, vault, at):
        return Pointer(user_model, spec.name or user_model.model.removeprefix("sat_"), mandatory)
    satellite: Satellite = at.find("satellite", spec.name or "", vault.satellites)
    if satellite.parent is not parent and not isinstance(parent, UserModel):
        at.refuse(f"satellite {satellite.name!r} hangs on {satellite.parent.name!r}, not on {parent.name!r}")
    return Pointer(satellite, satellite.name, mandatory)


def _user_model(spec: PitParentSpec, vault: Vault, place: Place) -> UserModel | None:
    if not spec.model:
        if spec.key or spec.ldts or not spec.name:
            place.refuse("give a `name` from this file, or a dbt `model` with its `key` and `ldts`")
        return None
    if not spec.key:
        place.refuse("a model needs `key`, the name of its hash key column")
    wanted = UserModel(spec.model, None, place, spec.model, spec.key, spec.ldts or vault.names.ldts)
    known = vault.user_models.setdefault(spec.model, wanted)
    if (known.key, known.ldts) != (wanted.key, wanted.ldts):
        place.refuse(f"model {spec.model!r} is used elsewhere with key {known.key!r} and ldts {known.ldts!r}")
    return known
