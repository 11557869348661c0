"""The resolved model: every name is looked up and every default filled in."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

from vault_assets.model.document import Place
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.source_spec import SourceSpec
from vault_assets.model.spec import ComputedSatelliteSpec, NamesSpec, SnapshotsSpec, VaultSpec

_SQL_TYPES = {"text": "varchar", "integer": "bigint", "timestamp": "timestamp(6)", "md5": "uuid", "sha256": "varbinary"}


def sql_type(type: str) -> str:
    """A type of vault.yml, or a hash, in SQL that every engine understands."""
    return _SQL_TYPES.get(type, type)


def scale_of(type: str) -> int:
    """The decimal places of a type of vault.yml."""
    return int(type.rstrip(")").partition(",")[2] or 0)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str | None = None
    headers: tuple[str, ...] = ()
    optional: bool = False
    sql: str | None = None
    epoch: str | None = None
    store: bool = True
    occurrence: bool = False
    scale: int | None = None

    @property
    def is_delivered(self) -> bool:
        """Whether files hold the column. The others are worked out while a file is typed."""
        return not (self.sql or self.occurrence)


@dataclass(frozen=True, eq=False)
class Entity:
    name: str
    description: str | None
    place: Place = field(repr=False)


@dataclass(frozen=True, eq=False)
class Hub(Entity):
    key: tuple[str, ...]
    ignore_case: bool

    @property
    def table(self) -> str:
        return f"hub_{self.name}"


@dataclass(frozen=True)
class Role:
    """A hub's key as one source carries it. A part is a column or a constant."""

    name: str
    hub: Hub
    parts: tuple[Column | str, ...]

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(part for part in self.parts if isinstance(part, Column))


@dataclass(frozen=True, eq=False)
class Source(Entity):
    spec: SourceSpec
    """With its feed written out."""
    declared: SourceSpec
    read_columns: tuple[Column, ...]
    """With those that no table stores."""
    key: tuple[Column, ...]
    roles: dict[str, Role]
    time: Column | None
    sequence: tuple[Column, ...]
    position: tuple[Column, ...]
    within: tuple[Column, ...]
    deleted_when: Column | None
    truncated_when: Column | None
    previous_key: tuple[Column, ...]
    child_keys: frozenset[str]
    """The columns that its links hash into their keys."""

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.read_columns if column.store)

    @property
    def kind(self) -> str:
        return self.spec.kind

    @property
    def is_whole(self) -> bool:
        """Whether each delivery is the whole table."""
        return self.kind == "snapshot" and not self.within

    @property
    def follows_delivery_order(self) -> bool:
        """DMS's rows have no position, but its files are a log: they apply file by file and line by line."""
        has_own_order = bool(self.declared.model_fields_set & {"position", "sequence"})
        return self.spec.feed == "dms" and self.kind == "changes" and not has_own_order

    @property
    def has_record_source(self) -> bool:
        """Whether some rows name another record source than this source."""
        return bool(self.spec.history and self.spec.history.record_source)

    @property
    def is_private(self) -> bool:
        """Whether its `config` keeps its tables apart. The text of its rejected rows is then kept there too."""
        return bool(self.spec.config.keys() & {"schema", "database", "grants"})

    @property
    def changes_table(self) -> str:
        return f"stg_{self.name}_changes"

    @property
    def current_table(self) -> str:
        return f"stg_{self.name}_current"

    @property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def key_column(self) -> str:
        """The one column that identifies a row. A composite key is joined into `_key`, as its parts may be NULL."""
        return self.key[0].name if len(self.key) == 1 else "_key"

    @cached_property
    def describing(self) -> set[Column]:
        """The columns that describe a change rather than the row."""
        single = filter(None, (self.time, self.deleted_when, self.truncated_when))
        return {*single, *self.sequence, *self.position, *self.previous_key}

    @cached_property
    def compared(self) -> tuple[Column, ...]:
        """The columns in which a difference is a change."""
        return tuple(column for column in self.columns if column not in self.key and column not in self.describing)

    @cached_property
    def identifying(self) -> set[str]:
        """The names of the columns that are part of some key. Their text is trimmed and composed."""
        carried = (column for role in self.roles.values() for column in role.columns)
        return {column.name for column in (*self.key, *self.previous_key, *carried)} | self.child_keys


@dataclass(frozen=True, eq=False)
class Link(Entity):
    members: dict[str, Hub]
    sources: tuple[Source, ...]
    child_key: tuple[Column, ...]
    """Hashed with the members: as declared, and for a non-historised link the rest of the event's key."""
    columns: tuple[Column, ...]

    @property
    def table(self) -> str:
        return f"link_{self.name}"


@dataclass(frozen=True, eq=False)
class Satellite(Entity):
    parent: Hub | Link
    columns: tuple[Column, ...]
    multi_active: tuple[Column, ...]

    @property
    def table(self) -> str:
        return f"sat_{self.name}"


@dataclass(frozen=True, eq=False)
class SourceSatellite(Satellite):
    source: Source
    via: str
    """The role or link by which the source's rows name the parent."""
    parent_columns: tuple[Column, ...]
    driving_key: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ComputedSatellite(Satellite):
    spec: ComputedSatelliteSpec


@dataclass(frozen=True, eq=False)
class Calendar(Entity):
    spec: SnapshotsSpec
    at: tuple[tuple[datetime, date], ...]
    """Of an explicit list: each snapshot's time in UTC, and its local date."""

    @property
    def table(self) -> str:
        return f"snap_{self.name}"


@dataclass(frozen=True, eq=False)
class UserModel(Entity):
    """A dbt model of the user's that serves as a PIT's parent or satellite."""

    model: str
    key: str
    ldts: str

    @property
    def table(self) -> str:
        """The index of its keys and times, by which the vault sees what changed in it."""
        return f"idx_{self.model}"


@dataclass(frozen=True)
class Pointer:
    satellite: Satellite | UserModel
    name: str
    mandatory: bool


@dataclass(frozen=True, eq=False)
class Pit(Entity):
    parent: Hub | Link | UserModel
    key: str
    calendar: Calendar
    pointers: tuple[Pointer, ...]
    strategy: Literal["any", "all"]
    before_first_seen: bool
    dimension_key: str
    pit_type: str | None
    record_source: str | None

    @property
    def table(self) -> str:
        return f"pit_{self.name}"


@dataclass(frozen=True)
class Step:
    link: Link
    entry_role: str
    entry_column: str
    """The bridge's column from which this step goes on."""
    link_column: str
    exits: dict[str, str]
    """The bridge's column for each other role of the link."""
    satellites: tuple[Satellite, ...]
    """A relationship is alive while it is alive in one of these; with none, it never ends."""


@dataclass(frozen=True, eq=False)
class Bridge(Entity):
    hub: Hub
    steps: tuple[Step, ...]
    calendar: Calendar

    @property
    def table(self) -> str:
        return f"bridge_{self.name}"


@dataclass(frozen=True, eq=False)
class Dimension(Entity):
    parent: Hub | Link
    satellites: tuple[Satellite, ...]

    @property
    def table(self) -> str:
        return f"dim_{self.name}"


@dataclass(frozen=True, eq=False)
class Fact(Entity):
    source: Source
    at: Column | None
    columns: tuple[Column, ...]
    """Without the source's key and `at`."""
    dimensions: dict[str, Dimension]
    """By the source's role or link."""

    @property
    def table(self) -> str:
        return f"fct_{self.name}"


@dataclass(frozen=True, eq=False)
class Vault:
    hash: str
    names: NamesSpec
    sources: dict[str, Source]
    hubs: dict[str, Hub]
    links: dict[str, Link]
    satellites: dict[str, Satellite]
    calendars: dict[str, Calendar]
    user_models: dict[str, UserModel]
    pits: dict[str, Pit]
    bridges: dict[str, Bridge]
    dimensions: dict[str, Dimension]
    facts: dict[str, Fact]
    publish: dict[str, Place]
    """The tables to publish, by name."""
    place: Place
    spec: VaultSpec

    def config_of(self, entity: Entity | None) -> dict[str, Any]:
        """dbt's config for the tables of an entity: that of the entry in which it is written."""
        if not entity:
            return {}
        section, name = entity.place.steps[:2]
        return dict(getattr(self.spec, str(section))[name].config)

    def hub_named(self, name: str) -> Hub:
        if not (hub := self.hubs.get(name) or self.hubs.get(name.removeprefix("hub_"))):
            raise VaultError(f"Unknown hub {name!r}{hint(name, self.hubs)}")
        return hub

    def roles_of(self, hub: Hub) -> list[tuple[Source, Role]]:
        return [(source, role) for source in self.sources.values() for role in source.roles.values() if role.hub is hub]

    def links_of(self, source: Source) -> list[Link]:
        return [link for link in self.links.values() if source in link.sources]

    def tables_fed_by(self, source: Source) -> list[str]:
        """The hubs, links and satellites that load from it."""
        fed: list[Hub | Link | Satellite] = [
            *(role.hub for role in source.roles.values()),
            *self.links_of(source),
            *self.satellites_of(source),
        ]
        return sorted({each.table for each in fed})

    def satellites_of(self, source: Source) -> list[SourceSatellite]:
        return [
            each for each in self.satellites.values() if isinstance(each, SourceSatellite) and each.source is source
        ]

    def satellites_on(self, parent: Hub | Link) -> list[Satellite]:
        return [each for each in self.satellites.values() if each.parent is parent]

    def has_facts(self, dimension: Dimension) -> bool:
        return any(dimension in fact.dimensions.values() for fact in self.facts.values())
