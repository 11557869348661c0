"""The shape of vault.yml. The docstrings become the editor's help, through the JSON Schema."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from vault_assets.model.errors import hint
from vault_assets.model.scalars import (
    ColumnName,
    ColumnType,
    Day,
    Delimiter,
    Duration,
    Encoding,
    Moment,
    Name,
    Retention,
    TimeOfDay,
    Zone,
)

MAX_COLUMNS = 1000

T = TypeVar("T")


def _short(expand: Callable[[Any], Any], accepts: Any) -> BeforeValidator:
    """A shorthand: `expand` writes it out, and `accepts` lists all its forms for the JSON Schema."""
    return BeforeValidator(expand, json_schema_input_type=accepts)


def _text_is(field: str) -> Callable[[Any], Any]:
    return lambda value: {field: value} if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], _short(_listed, list[str] | str)]
Some = Annotated[T, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in entries:
            if key not in known:
                advice = '; inside { }, put "decimal(12,2)" in quotes' if key.endswith(")") else hint(key, known)
                raise PydanticCustomError("unknown_key", "{cause}", {"key": key, "cause": f"unknown key{advice}"})
        return {key: value for key, value in entries.items() if value is not None}


class Described(Section):
    description: str | None = None
    """Shown in Dagster and in dbt's docs."""


class ColumnSpec(Described):
    type: ColumnType
    """text, integer, decimal(p,s), double, boolean, date or timestamp."""
    header: str | None = None
    """The column's name in the files, where it differs."""
    optional: bool = False
    """A file may lack the column."""
    sql: str | None = None
    """Derive the column by this DuckDB expression over the row's other columns."""


class PartSpec(Section):
    column: str | None = None
    constant: Annotated[str, _short(lambda value: value, str | int)] | None = None
    """A fixed key part, to keep two systems' numbers apart."""


Part = Annotated[PartSpec, _short(_text_is("column"), PartSpec | str)]


def _by_position(parts: Any) -> Any:
    return dict(enumerate(_listed(parts))) if isinstance(parts, list | str) else parts


class RoleSpec(Section):
    hub: str | None = None
    """The hub, where the role has another name."""
    columns: Annotated[dict[Any, Part], _short(_by_position, list[Part] | dict[str, Part] | str)]
    """The key's parts: a list in the hub key's order, or a mapping by their names."""


def _role(value: Any) -> Any:
    return value if isinstance(value, dict) and value.keys() & {"hub", "columns"} else {"columns": value}


class DeletedWhenSpec(Section):
    column: str
    values: Some[Annotated[list[str], _short(_listed, list[str | int | bool] | str)]]


class FormatSpec(Section):
    delimiter: Delimiter | None = None
    encoding: Encoding = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    """A strptime pattern such as %d/%m/%Y."""
    timestamp_format: str | None = None
    """A strptime pattern such as %d/%m/%Y %H:%M."""
    sheet: str | None = None


class TableSpec(Section):
    url_env: Name
    """The environment variable that holds the database's SQLAlchemy URL."""
    name: str
    """table, or schema.table"""
    loaded_at: str
    """The column in which the loading tool stamps each row."""


class FreshnessSpec(Section):
    warn_after: Duration | None = None
    error_after: Duration | None = None


class SourceSpec(Described):
    kind: Literal["snapshot", "changes", "events"]
    """snapshot: each delivery is the whole table. changes: rows add, change or delete. events: rows never change."""
    key: Some[Names]
    columns: Annotated[
        dict[ColumnName, Annotated[ColumnSpec, _short(_text_is("type"), ColumnSpec | str)]],
        Field(min_length=1, max_length=MAX_COLUMNS),
    ]
    hubs: dict[Name, Annotated[RoleSpec, _short(_role, RoleSpec | list[Part] | dict[str, Part] | str)]] = {}
    """The business keys that each row carries, by role."""
    time: str | None = None
    """The column with the row's own time, used instead of the delivery's."""
    deleted_when: DeletedWhenSpec | None = None
    format: FormatSpec = Field(default_factory=FormatSpec)
    """What the files themselves do not settle."""
    format_by_file: dict[str, FormatSpec] = {}
    """Other `format` settings for some files, by their path in the source's folder or a pattern such as 2026-01-*."""
    timezone: Zone = "UTC"
    """The zone of times that have no offset."""
    complete_when: str | None = None
    """The name of a marker file that a delivery waits for."""
    max_shrink: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of its rows that a snapshot may lose before it is held."""
    table: TableSpec | None = None
    """Read a database table instead of a landing folder."""
    freshness: FreshnessSpec | None = None

    def format_of(self, file: str) -> FormatSpec:
        format = self.format
        for pattern, own in self.format_by_file.items():
            if file == pattern or fnmatchcase(file, pattern):
                format = format.model_copy(update=own.model_dump(exclude_unset=True))
        return format


class HubSpec(Described):
    key: Some[Annotated[list[ColumnName], _short(_listed, list[str] | str)]]
    ignore_case: bool = False


class LinkSpec(Described):
    between: Annotated[list[str], Field(min_length=2)]
    """Roles of the link's sources."""
    sources: Some[Names]
    effectivity: bool = False
    """Add a satellite that tracks when each combination is alive."""
    columns: Names = []
    """Values that a link fed by events holds itself."""


class SatelliteSpec(Described):
    parent: str
    """A role of the source, or a link that the source feeds."""
    source: str
    columns: Annotated[
        list[str] | None, _short(lambda value: None if value == "all" else _listed(value), list[str] | str)
    ]
    """A list of columns, or `all` for every non-key one."""
    multi_active: Names = []
    """The sub-key that tells a parent's rows apart."""
    driving_key: Names = []
    """The link's members that have one live combination at a time."""


class SnapshotsSpec(Described):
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


class PitSpec(Described):
    parent: Annotated[PitParentSpec, _short(_text_is("name"), PitParentSpec | str)]
    snapshots: str
    satellites: Some[list[Annotated[PitSatelliteSpec, _short(_text_is("name"), PitSatelliteSpec | str)]]]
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


class BridgeSpec(Described):
    hub: str
    links: Annotated[
        list[Annotated[StepSpec, _short(_text_is("link"), StepSpec | str)]], Field(min_length=1, max_length=12)
    ]
    snapshots: str


class NamesSpec(Section):
    ldts: ColumnName = "ldts"
    ledts: ColumnName = "ledts"
    sdts: ColumnName = "sdts"
    rsrc: ColumnName = "rsrc"
    is_active: ColumnName = "is_active"


class VaultSpec(Section):
    sources: dict[Name, SourceSpec]
    hubs: dict[Name, HubSpec] = {}
    links: dict[Name, LinkSpec] = {}
    satellites: dict[Name, SatelliteSpec] = {}
    snapshots: dict[Name, SnapshotsSpec] = {}
    pits: dict[Name, PitSpec] = {}
    bridges: dict[Name, BridgeSpec] = {}
    hash: Literal["md5", "sha256"] = "md5"
    names: NamesSpec = Field(default_factory=NamesSpec)
    """Other names for the technical columns."""
