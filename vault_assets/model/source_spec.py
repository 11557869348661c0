"""The shape of a source in vault.yml. The docstrings become the editor's help, through the JSON Schema."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import Field

from vault_assets.model.scalars import (
    Character,
    ColumnName,
    ColumnType,
    Delimiter,
    Duration,
    Encoding,
    FilePattern,
    Name,
    Zone,
)
from vault_assets.model.sections import Described, EntrySpec, Names, Section, Some, listed, shorthand, text_is

MAX_COLUMNS = 1000

Values = Annotated[list[str], shorthand(listed, list[str | int | bool] | str)]


class ColumnSpec(Described):
    type: ColumnType
    """text, integer, decimal(p,s), double, boolean, date or timestamp."""
    header: Names = []
    """The column's name in the files, or a list of them. Dots reach into JSON, and `$.` starts at a document's top."""
    epoch: Literal["days", "s", "ms", "us", "ns", "spreadsheet"] | None = None
    """A number in this date or timestamp column counts these units since 1970, or days as a spreadsheet does."""
    store: bool = True
    """With false, the column serves derived columns and settings, and is in no table."""
    optional: bool = False
    """A file may lack the column."""
    sql: str | None = None
    """Derive the column by this DuckDB expression over the row's other columns."""
    occurrence: bool = False
    """Number a file's rows that agree in the key's other columns, from 1."""
    scale: Annotated[int, Field(ge=0, le=38)] | None = None
    """The decimal places of the source's column, for Debezium's events without a schema."""


class PartSpec(Section):
    column: str | None = None
    constant: Annotated[str, shorthand(lambda value: value, str | int)] | None = None
    """A fixed key part, to keep two systems' numbers apart."""


Part = Annotated[PartSpec, shorthand(text_is("column"), PartSpec | str)]


def _by_position(parts: Any) -> Any:
    return dict(enumerate(listed(parts))) if isinstance(parts, list | str) else parts


class RoleSpec(Section):
    hub: str | None = None
    """The hub, where the role has another name."""
    columns: Annotated[dict[Any, Part], shorthand(_by_position, list[Part] | dict[str, Part] | str)]
    """The key's parts: a list in the hub key's order, or a mapping by their names."""


def _role(value: Any) -> Any:
    return value if isinstance(value, dict) and value.keys() & {"hub", "columns"} else {"columns": value}


class ConditionSpec(Section):
    column: str
    values: Values = []
    not_null: bool = False
    """Any value counts."""


class KeepWhenSpec(Section):
    """The fields that stand for the key's previous value."""

    values: Values = []
    missing: bool = False
    nulls: bool = False


class FormatSpec(Section):
    delimiter: Delimiter | None = None
    encoding: Encoding = "utf-8"
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    """A strptime pattern such as %d/%m/%Y."""
    timestamp_format: str | None = None
    """A strptime pattern such as %d/%m/%Y %H:%M."""
    sheet: str | None = None
    header: bool = True
    """With false, the fields come in the order of the declared columns."""
    null_values: Values = []
    """More ways to write NULL."""
    quote: Character = '"'
    """Empty if values are never quoted."""
    escape: Character = ""
    """The character that makes the next one plain text, such as a backslash."""
    footer_lines: Annotated[int, Field(ge=0, le=30)] | None = None
    """How many lines at the end are no rows."""
    records: str | None = None
    """The path to the rows of a JSON or XML document, such as data.items."""
    member: str | None = None
    """Which files of a zip hold the rows: a name, or a pattern such as orders*.csv. By default, all its data files."""


class TableSpec(Section):
    url_env: Name
    """The environment variable that holds the database's SQLAlchemy URL."""
    name: str
    """table, or schema.table"""
    loaded_at: str | None = None
    """The column in which the loading tool stamps each row. Without it, each look reads the table."""
    every: Duration | None = None
    """The least time between looks."""
    still_for: Duration | None = None
    """How long a snapshot table that has lost keys must stay as it is, before those count as deleted."""


class HistorySpec(Section):
    model: Name
    """A dbt snapshot or model with a row for each version."""
    from_: str = Field(alias="from")
    """The column with the time at which a version began."""
    to: str | None = None
    """The column with the time at which it ended. Where no version follows, that is a deletion."""
    record_source: str | None = None
    """The column whose value becomes rsrc."""


class OnEraseSpec(Section):
    keep: Names
    """An erased person's rows stay, with only these columns beside the key and the time."""


class FreshnessSpec(Section):
    warn_after: Duration | None = None
    error_after: Duration | None = None


class SourceSpec(EntrySpec):
    kind: Literal["snapshot", "changes", "events"]
    """snapshot: each delivery is the whole table. changes: rows add, change or delete. events: rows never change."""
    key: Some[Names]
    columns: Annotated[
        dict[ColumnName, Annotated[ColumnSpec, shorthand(text_is("type"), ColumnSpec | str)]],
        Field(min_length=1, max_length=MAX_COLUMNS),
    ]
    hubs: dict[Name, Annotated[RoleSpec, shorthand(_role, RoleSpec | list[Part] | dict[str, Part] | str)]] = {}
    """The business keys that each row carries, by role."""
    time: str | None = None
    """The column with the row's own time, used instead of the delivery's."""
    sequence: Names = []
    """The columns that order the rows of one time."""
    position: Names = []
    """The columns with the row's place in the source's log. A key's rows apply in that order, whatever their times."""
    within: Names = []
    """A snapshot is whole only for the values of these columns that it holds, such as the days of a report."""
    deleted_when: ConditionSpec | None = None
    truncated_when: ConditionSpec | None = None
    """Marks a row that deletes every key."""
    previous_key: Names = []
    """The key before this change. Where it is filled and differs, that key is deleted."""
    keep_when: KeepWhenSpec | None = None
    where: str | None = None
    """A DuckDB condition on the row. Rows that fail it are passed over."""
    feed: Literal["debezium", "airbyte", "dms"] | None = None
    """The tool that writes the files. It supplies the envelope's time, order, deletes and markers."""
    files: Annotated[list[FilePattern], shorthand(listed, list[str] | str)] = []
    """Which files are deliveries, and where their paths hold the time: {year}/{month}/{day}/*.csv."""
    renamed_from: Name | None = None
    """The source's earlier name, whose archive it carries on."""
    format: FormatSpec = Field(default_factory=FormatSpec)
    """What the files themselves do not settle."""
    format_by_file: dict[str, FormatSpec] = {}
    """Other `format` settings for some files, by their path in the source's folder or a pattern such as 2026-01-*."""
    timezone: Zone = "UTC"
    """The zone of times that have no offset."""
    complete_when: str | None = None
    """The name of a marker file that a delivery waits for."""
    max_shrink: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of the live keys that a snapshot may delete before it is held."""
    table: TableSpec | None = None
    """Read a database table instead of a landing folder."""
    model: Name | None = None
    """Read this dbt model, seed or snapshot instead of a landing folder."""
    dbt_source: str | None = None
    """Read this dbt source, as source.table, instead of a landing folder."""
    history: HistorySpec | None = None
    """The source's changes before its first delivery. It is read once."""
    on_erase: OnEraseSpec | None = None
    freshness: FreshnessSpec | None = None
    deps: Annotated[list[Annotated[str, Field(pattern=r"^[^/]+(/[^/]+)*$")]], shorthand(listed, list[str] | str)] = []
    """The keys of the Dagster assets that bring its data, such as ingest/crm."""

    @property
    def is_folder(self) -> bool:
        return not (self.table or self.model or self.dbt_source)

    def format_of(self, file: str) -> FormatSpec:
        format = self.format
        for pattern, own in self.format_by_file.items():
            if file == pattern or fnmatchcase(file, pattern):
                format = format.model_copy(update=own.model_dump(exclude_unset=True))
        return format
