"""Resolve a bridge: a walk from a hub along links."""

from vault_assets.model.document import Place
from vault_assets.model.entities import Bridge, Hub, Link, Satellite, SourceSatellite, Step, Vault
from vault_assets.model.spec import BridgeSpec, StepSpec


def resolve_bridge(name: str, spec: BridgeSpec, vault: Vault, place: Place) -> Bridge:
    hub = (place / "hub").find("hub", spec.hub, vault.hubs)
    reached = {f"hk_{hub.name}": hub}
    steps = []
    for index, entry in enumerate(spec.links):
        steps.append(_step(entry, reached, vault, place / "links" / index))
    calendar = (place / "snapshots").find("snapshot set", spec.snapshots, vault.calendars)
    return Bridge(name, spec.description, place, hub, tuple(steps), calendar)


def _step(spec: StepSpec, reached: dict[str, Hub], vault: Vault, place: Place) -> Step:
    """The step goes on from the most recently reached hub that the link joins, and adds its other members."""
    link = place.find("link", spec.link, vault.links)
    entries = link.members
    if spec.from_:
        entries = {spec.from_: (place / "from").find("member of the link:", spec.from_, link.members)}
    column = next((column for column in reversed(reached) if reached[column] in entries.values()), None)
    if column is None:
        hubs = ", ".join(dict.fromkeys(hub.name for hub in reached.values()))
        place.refuse(f"a gap: link {link.name!r} joins none of the hubs that the walk has reached ({hubs})")
    role, *others = (role for role, hub in entries.items() if hub is reached[column])
    if others:
        place.refuse(f"the walk could enter by {role!r} or {others[0]!r}; write {{link: {link.name}, from: {role}}}")
    prefix = f"hk_{spec.as_}_" if spec.as_ else "hk_"
    exits = {other: prefix + other for other in link.members if other != role}
    for other, name in exits.items():
        if name in reached:
            place.refuse(f"the bridge has a column {name} already; write {{link: {link.name}, as: some_prefix}}")
        reached[name] = link.members[other]
    return Step(link, role, column, prefix + link.name, exits, _witnesses(link, vault, place))


def _witnesses(link: Link, vault: Vault, place: Place) -> tuple[Satellite, ...]:
    """The satellites that say when the link's relationships are alive: one for each source."""
    delivered = (each for each in vault.satellites_on(link) if isinstance(each, SourceSatellite))
    satellites = sorted(delivered, key=lambda each: (not each.driving_key, len(each.columns)))
    if not satellites and all(source.kind == "events" for source in link.sources):
        return ()
    witnesses = []
    for source in link.sources:
        if not (own := [satellite for satellite in satellites if satellite.source is source]):
            place.refuse(
                f"nothing says when a relationship of link {link.name!r} from source {source.name!r} ends; "
                "give the link `effectivity: true`"
            )
        witnesses.append(own[0])
    return tuple(witnesses)
