"""The shape of vault.yml. The docstrings become the editor's help, through the JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import Field

from vault_assets.model.scalars import (
    ColumnName,
    ColumnType,
    Day,
    Moment,
    Name,
    Retention,
    TimeOfDay,
    Zone,
)
from vault_assets.model.sections import EntrySpec, Names, Section, Some, listed, shorthand, text_is
from vault_assets.model.source_spec import SourceSpec


class HubSpec(EntrySpec):
    key: Some[Annotated[list[ColumnName], shorthand(listed, list[str] | str)]]
    ignore_case: bool = False


class LinkSpec(EntrySpec):
    between: Annotated[list[str], Field(min_length=2)]
    """Roles of the link's sources."""
    sources: Some[Names]
    effectivity: bool = False
    """Add a satellite that tracks when each combination is alive."""
    child_key: Names = []
    """Columns that tell two rows between the same members apart. They are stored in the link, and hashed."""
    columns: Names = []
    """Values that a link fed by events holds itself."""


class AllColumnsSpec(Section):
    except_: Names = Field([], alias="except")


def _columns(value: Any) -> Any:
    """A mapping's mistakes are reported as its own, and not as those of a list too."""
    value = {} if value == "all" else value
    return AllColumnsSpec.model_validate(value) if isinstance(value, dict) else listed(value)


class ValueSpec(Section):
    type: ColumnType
    description: str | None = None


class SatelliteSpec(EntrySpec):
    parent: str
    """A role of the source, or a link that the source feeds."""
    source: str
    columns: Annotated[list[str] | AllColumnsSpec, shorthand(_columns, list[str] | AllColumnsSpec | str)]
    """A list of columns; or `all` for every one that is no key, or {except: [a, b]} for all but some."""
    multi_active: Names = []
    """The sub-key that tells a parent's rows apart."""
    driving_key: Names = []
    """The link's members that have one live combination at a time."""


class ComputedSatelliteSpec(EntrySpec):
    parent: str
    """A hub or a link."""
    model: Name
    """A dbt model with a row for each version. The satellite follows it, and is never archived."""
    key: Some[Names]
    """The model's columns with the parent's business key."""
    from_: str = Field(alias="from")
    """The column with the time at which a version begins."""
    to: str | None = None
    """The column with the time at which it ends. Where no version follows, that is a deletion."""
    columns: dict[ColumnName, Annotated[ValueSpec, shorthand(text_is("type"), ValueSpec | str)]]
    multi_active: Names = []
    """Those of the columns that tell a parent's rows apart."""


AnySatelliteSpec = SatelliteSpec | ComputedSatelliteSpec


def _satellite(value: Any) -> Any:
    """Its mistakes are reported as those of its own kind alone."""
    is_computed = isinstance(value, dict) and ("model" in value or "from" in value)
    return (ComputedSatelliteSpec if is_computed else SatelliteSpec).model_validate(value)


class SnapshotsSpec(EntrySpec):
    every: Literal["hour", "day", "week", "month"] | None = None
    start: Day | None = None
    end: Day | None = None
    time: TimeOfDay | None = None
    """Stand at this time of day instead of the day's last microsecond."""
    keep: dict[Literal["hourly", "daily", "weekly", "monthly", "quarterly", "yearly"], Retention] = {}
    at: Some[list[Moment]] | None = None
    """An explicit as-of list."""
    model: Name | None = None
    """A dbt model that lists the snapshots."""
    column: ColumnName | None = None
    trigger: ColumnName | None = None
    """The model's boolean column that says which snapshots are active."""
    timezone: Zone = "UTC"


class PitParentSpec(Section):
    name: Name | None = None
    model: Name | None = None
    """A dbt model of your own."""
    key: ColumnName | None = None
    ldts: ColumnName | None = None


class PitSatelliteSpec(PitParentSpec):
    mandatory: bool = False


class PitSpec(EntrySpec):
    parent: Annotated[PitParentSpec, shorthand(text_is("name"), PitParentSpec | str)]
    snapshots: str
    satellites: Some[list[Annotated[PitSatelliteSpec, shorthand(text_is("name"), PitSatelliteSpec | str)]]]
    mandatory_strategy: Literal["any", "all"] | None = None
    before_first_seen: bool = False
    dimension_key: ColumnName | None = None
    """The name of the dimension key's column."""
    pit_type: str | None = None
    record_source: str | None = None


class StepSpec(Section):
    link: str
    from_: str | None = Field(None, alias="from")
    """The role by which the walk enters the link."""
    as_: Name | None = Field(None, alias="as")
    """A prefix for the step's columns."""


class BridgeSpec(EntrySpec):
    hub: str
    links: Annotated[
        list[Annotated[StepSpec, shorthand(text_is("link"), StepSpec | str)]], Field(min_length=1, max_length=12)
    ]
    snapshots: str


class DimensionSpec(EntrySpec):
    parent: str
    """A hub or a link."""
    satellites: Some[Names]


class FactSpec(EntrySpec):
    source: str
    at: str | None = None
    """The column with the fact's time. Without it, that is the time at which the row was added."""
    columns: Names = []
    dimensions: Some[dict[str, str]]
    """For each of the source's roles or links, the dimension whose version the fact points at."""


class NamesSpec(Section):
    ldts: ColumnName = "ldts"
    ledts: ColumnName = "ledts"
    sdts: ColumnName = "sdts"
    rsrc: ColumnName = "rsrc"
    is_active: ColumnName = "is_active"


class VaultSpec(Section):
    include: Names = []
    """More files of this form, such as vault/*.yml. Their entries count as if they stood here."""
    sources: dict[Name, SourceSpec] = {}
    hubs: dict[Name, HubSpec] = {}
    links: dict[Name, LinkSpec] = {}
    satellites: dict[Name, Annotated[AnySatelliteSpec, shorthand(_satellite, AnySatelliteSpec)]] = {}
    snapshots: dict[Name, SnapshotsSpec] = {}
    pits: dict[Name, PitSpec] = {}
    bridges: dict[Name, BridgeSpec] = {}
    dimensions: dict[Name, DimensionSpec] = {}
    facts: dict[Name, FactSpec] = {}
    publish: Names = []
    """The tables that stay readable in data/published.duckdb while loads go on."""
    hash: Literal["md5", "sha256"] = "md5"
    names: NamesSpec = Field(default_factory=NamesSpec)
    """Other names for the technical columns."""
