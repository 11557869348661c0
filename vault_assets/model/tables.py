"""The tables and views that a model stands for, with their columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vault_assets.model.entities import (
    Bridge,
    Calendar,
    Column,
    ComputedSatellite,
    Dimension,
    Entity,
    Fact,
    Hub,
    Link,
    Pit,
    Satellite,
    Source,
    SourceSatellite,
    UserModel,
    Vault,
)
from vault_assets.model.errors import some

PERIODS = ("week", "month", "quarter", "year")
FOREIGN = "any"
"""The type of a key that comes from a user's model."""

_JOINED_KEY = Column("_key", "text", "The composite key as one value.")
DELIVERY_COLUMNS = (
    Column("source", "text", "The source's name."),
    Column("file", "text", "The file's path under the source's folder."),
    Column("entry", "integer", "The file's number in the source's ledger."),
    Column("delivered_at", "timestamp", "The delivery's time."),
    Column("received_at", "timestamp", "When the file was archived."),
    Column("status", "text", "loaded, held, replaced, withdrawn or ignored."),
    Column("cause", "text", "Why the file is held."),
    Column("row_count", "integer", "The rows in the file."),
    Column("rejected_count", "integer", "The rows that were rejected."),
    Column("sha256", "text", "The checksum of the archived bytes."),
    Column("reason", "text", "The reason that a person gave for the last decision on the file."),
)
REJECT_COLUMNS = (
    *DELIVERY_COLUMNS[:3],
    Column("line", "integer", "The row's line in the file."),
    Column("reason", "text", "Why the row was rejected."),
    Column("text", "text", "The row's declared columns, as delivered."),
)


@dataclass(frozen=True)
class Table:
    name: str
    kind: str
    layer: str
    description: str
    columns: Sequence[Column]
    entity: Entity | None = None


class Catalogue:
    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        names = vault.names
        self.ldts = Column(names.ldts, "timestamp", "When the row took effect, in UTC.")
        self.rsrc = Column(names.rsrc, "text", "The source that delivered it.")
        self.sdts = Column(names.sdts, "timestamp", "The snapshot's time, in UTC.")
        self.snapshot_date = Column("snapshot_date", "date", "The snapshot's local date.")
        self.end_dating = (
            Column(names.ledts, "timestamp", "When the next row took over (exclusive); 9999-12-31 until then."),
            Column("is_current", "boolean", "Whether the row still stands."),
        )

    def __iter__(self) -> Iterator[Table]:
        vault = self.vault
        for source in vault.sources.values():
            yield from self.staging(source)
        yield from map(self.hub, vault.hubs.values())
        yield from map(self.link, vault.links.values())
        for satellite in vault.satellites.values():
            yield from self.satellite(satellite)
        yield from map(self.calendar, vault.calendars.values())
        yield from map(self.index, vault.user_models.values())
        for pit in vault.pits.values():
            yield from (self.pit(pit), self.wide(pit))
        yield from map(self.bridge, vault.bridges.values())
        yield from map(self.dimension, vault.dimensions.values())
        yield from map(self.fact, vault.facts.values())
        if vault.sources:
            yield Table("deliveries", "deliveries", "audit", "Each file, with its status and counts.", DELIVERY_COLUMNS)
            yield Table("rejects", "rejects", "audit", "Each rejected row, with its reason and text.", REJECT_COLUMNS)

    def hk(self, name: str) -> Column:
        return Column(f"hk_{name}", self.vault.hash, f"The hash key of {name}.")

    def staging(self, source: Source) -> Iterator[Table]:
        name, own = source.name, source.columns
        change = Column("change", "text", "add, change or delete.")
        key = [_JOINED_KEY] if len(source.key) > 1 else []
        hashes = map(self.hk, [*source.roles, *(link.name for link in self.vault.links_of(source))])
        technical = (
            Column("_seq", "integer", "The order of a key's changes at one instant."),
            Column("_delivered_at", "timestamp", "The time of the delivery that brought the change."),
        )
        columns = [*own, change, self.ldts, self.rsrc, *hashes, *technical, *key]
        yield Table(source.changes_table, "changes", "staging", f"Every change to {name}.", columns, source)
        columns = [*own, self.ldts, *key]
        yield Table(source.current_table, "current", "staging", f"Source {name} as it is now.", columns, source)
        columns = [*own, change, self.ldts, *self.end_dating]
        yield Table(f"stg_{name}_history", "history", "staging", f"The changes to {name}, end-dated.", columns, source)
        if source.is_private:
            description = f"Each rejected row of {name}, with its reason and text."
            yield Table(f"stg_{name}_rejects", "rejects", "audit", description, REJECT_COLUMNS, source)

    def business_key(self, hub: Hub) -> list[Column]:
        return [Column(part, "text", "Business key.") for part in hub.key]

    def hub(self, hub: Hub) -> Table:
        columns = [self.hk(hub.name), *self.business_key(hub), self.ldts, self.rsrc]
        description = hub.description or f"Each business key of {hub.name}, with when and where it was first seen."
        return Table(hub.table, "hub", "hubs", description, columns, hub)

    def link(self, link: Link) -> Table:
        keys = map(self.hk, [link.name, *link.members])
        columns = [*keys, *link.child_key, *link.columns, self.ldts, self.rsrc]
        description = link.description or f"Each combination of {' and '.join(link.members)}."
        return Table(link.table, "link", "links", description, columns, link)

    def satellite(self, satellite: Satellite) -> Iterator[Table]:
        columns = [
            self.hk(satellite.parent.name),
            self.ldts,
            self.rsrc,
            Column("hashdiff", self.vault.hash, "The hash of the values."),
            Column("is_deleted", "boolean", "Whether the parent disappeared from the source."),
            *satellite.multi_active,
            *satellite.columns,
        ]
        name, kind, subject = satellite.table, "satellite", satellite.parent.name
        if isinstance(satellite, SourceSatellite):
            subject += f" in {satellite.source.name}"
        elif isinstance(satellite, ComputedSatellite):
            kind, subject = "computed", f"{subject}, as {satellite.spec.model} works it out"
        values = f"the {some([column.name for column in satellite.columns])}" if satellite.columns else "the presence"
        description = satellite.description or f"A row for each change to {values} of {subject}."
        yield Table(name, kind, "satellites", description, columns, satellite)
        columns = [*columns, *self.end_dating]
        yield Table(f"{name}_history", "history", "satellites", f"The rows of {name}, end-dated.", columns, satellite)

    def calendar(self, calendar: Calendar) -> Table:
        columns = [
            self.sdts,
            self.snapshot_date,
            Column(self.vault.names.is_active, "boolean", "Whether PITs and bridges hold this snapshot."),
            Column("is_latest", "boolean", "Whether this is the newest snapshot."),
            *(Column(f"is_end_of_{period}", "boolean", f"Whether it closes a {period}.") for period in PERIODS),
        ]
        description = calendar.description or f"The snapshots of {calendar.name}."
        return Table(calendar.table, "calendar", "snapshots", description, columns, calendar)

    def index(self, model: UserModel) -> Table:
        description = f"The keys and times of {model.model}, by which PITs see what changed in it."
        columns = [Column("hk", FOREIGN, "The hash key."), self.ldts]
        return Table(model.table, "index", "pits", description, columns, model)

    def pit(self, pit: Pit) -> Table:
        key_type = FOREIGN if isinstance(pit.parent, UserModel) else self.vault.hash
        columns = [
            Column(pit.dimension_key, self.vault.hash, "The dimension key: one value per parent and snapshot."),
            Column(pit.key, key_type, "The parent's hash key."),
            self.sdts,
        ]
        for pointer in pit.pointers:
            columns += [
                Column(f"hk_sat_{pointer.name}", key_type, f"The key of the row in {pointer.name}, or the ghost's."),
                Column(f"{self.ldts.name}_sat_{pointer.name}", "timestamp", f"The time of the row in {pointer.name}."),
            ]
        if pit.pit_type is not None:
            columns.append(Column("pit_type", "text", "The PIT's type."))
        if pit.record_source is not None:
            columns.append(Column(self.rsrc.name, "text", "The PIT's record source."))
        satellites = some([pointer.name for pointer in pit.pointers])
        subject = f"each {pit.parent.name} and {pit.calendar.name} snapshot"
        description = pit.description or f"For {subject}, the rows in force in {satellites}."
        return Table(pit.table, "pit", "pits", description, columns, pit)

    def wide(self, pit: Pit) -> Table:
        columns = [*self.pit(pit).columns[:2], *(column for column, _, _ in wide_keys(pit.parent))]
        columns += [self.sdts, self.snapshot_date]
        for pointer in pit.pointers:
            if isinstance(satellite := pointer.satellite, Satellite) and not satellite.multi_active:
                columns += [Column(f"{pointer.name}_{c.name}", c.type, c.description) for c in satellite.columns]
        description = f"Each live {pit.parent.name} of {pit.table}, with its satellites' values."
        return Table(f"{pit.table}_wide", "wide", "pits", description, columns, pit)

    def bridge(self, bridge: Bridge) -> Table:
        keys = [name for step in bridge.steps for name in (step.link_column, *step.exits.values())]
        columns = [self.sdts, self.hk(bridge.hub.name), *(self.hk(name.removeprefix("hk_")) for name in keys)]
        description = bridge.description or f"The paths from each {bridge.hub.name} that are alive at each snapshot."
        return Table(bridge.table, "bridge", "bridges", description, columns, bridge)

    def dimension(self, dimension: Dimension) -> Table:
        parent = dimension.parent
        columns = [
            Column(f"hk_{parent.name}_v", self.vault.hash, "The version's key."),
            self.hk(parent.name),
            *(column for column, _, _ in wide_keys(parent)),
            Column("valid_from", "timestamp", "When the version began, in UTC."),
            Column("valid_to", "timestamp", "When it ended (exclusive); 9999-12-31 while it is open."),
            Column("is_current", "boolean", "Whether the version is open."),
        ]
        for satellite in dimension.satellites:
            columns += [Column(f"{satellite.name}_{c.name}", c.type, c.description) for c in satellite.columns]
        satellites = some([satellite.name for satellite in dimension.satellites])
        description = dimension.description or f"Each version of each {parent.name}, across {satellites}."
        return Table(dimension.table, "dimension", "dimensions", description, columns, dimension)

    def fact(self, fact: Fact) -> Table:
        source, added_at = fact.source, Column(self.ldts.name, "timestamp", "When the row was added, in UTC.")
        columns = [*dict.fromkeys([*source.key, fact.at or added_at]), *fact.columns]
        for role, dimension in fact.dimensions.items():
            description = f"The version of {role} in {dimension.table} at the fact's time; all zero if it is unknown."
            columns.append(Column(f"hk_{role}_v", self.vault.hash, description))
        columns += [_JOINED_KEY] if len(source.key) > 1 else []
        description = fact.description or f"Each row of {source.name}, with its {some(fact.dimensions)} as at its time."
        return Table(fact.table, "fact", "facts", description, columns, fact)


def wide_keys(parent: Hub | Link | UserModel) -> list[tuple[Column, str | None, str]]:
    """A parent's business key: each column, the link's role that leads to its hub, and its name there."""
    if isinstance(parent, Hub):
        return [(Column(part, "text", "Business key."), None, part) for part in parent.key]
    if isinstance(parent, UserModel):
        return []
    parts = [(role, part) for role, hub in parent.members.items() for part in hub.key]
    names = [name.lower() for name in (*(part for _, part in parts), *(column.name for column in parent.child_key))]
    return [
        (Column(part if names.count(part.lower()) == 1 else f"{role}_{part}", "text", f"Key of {role}."), role, part)
        for role, part in parts
    ] + [(column, None, column.name) for column in parent.child_key]
