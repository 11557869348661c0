"""Read a table of the vault from Python, or for `vault show`."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

from vault_assets.archive.lock import is_locked
from vault_assets.engines.base import Log
from vault_assets.engines.duckdb import read_published
from vault_assets.model.entities import Dimension, Satellite, Source, Vault
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_name, sql_names
from vault_assets.model.tables import Catalogue
from vault_assets.queries.reader import Reader

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    table: str, as_of: datetime | date | str | None = None, project_dir: str | Path | None = None
) -> "pd.DataFrame":
    """A vault table or one of your marts. The warehouse is released before this returns.

    While a run is at work, a published table comes from the published file, so that nothing waits.

    With `as_of`, the table as it stood then: the source's rows for a current copy, each parent's row in force for a
    satellite, the last snapshot for a PIT or bridge, and what was known for a hub, link or change list. A date means
    its last microsecond; a time without an offset is UTC.
    """
    project = Project.find(project_dir)
    reader = Reader(project)
    is_being_written = reader.engine.file and is_locked(project)
    if as_of is None and is_being_written and (published := read_published(project.published, table)) is not None:
        return published
    with reader.connect(lambda _: None) as connection:
        return connection.frame(_query(project, reader, table, as_of))


def first_rows(
    project: Project, table: str, columns: Sequence[str], as_of: str | None, limit: int, waiting: Log
) -> tuple[list[str], list[tuple[object, ...]]]:
    """These columns, or else all but the loader's own, and the first rows in their order."""
    with (reader := Reader(project)).connect(waiting) as connection:
        rows, present = _query(project, reader, table, as_of), connection.columns(str(reader.location(table)))
        by_folded = {name.lower(): name for name in present}
        for name in (name for name in columns if name.lower() not in by_folded):
            raise VaultError(f"{table} has no column {name!r}{hint(name, present)}")
        names = [by_folded[name.lower()] for name in columns] or [name for name in present if name[0] != "_"]
        listed = sql_names(names)
        return names, connection.rows(f"select {listed} from ({rows}) as shown order by {listed} limit {limit}")


def _query(project: Project, reader: Reader, table: str, as_of: datetime | date | str | None) -> str:
    if not reader.has(table):
        present = sorted(each.name for each in reader.present)
        raise VaultError(f"The warehouse has no table {table!r}{hint(table, present)}")
    relation, columns, condition = table, "*", "true"
    if as_of is not None:
        moment = f"timestamp '{_as_utc(as_of)}'"
        relation, columns, condition = _as_of(load_vault(project.model_file), table, moment, reader)
    return f"select {columns} from {reader.location(relation)} where {condition}"


def _as_utc(moment: datetime | date | str) -> datetime:
    if isinstance(moment, str):
        try:
            moment = (date if len(moment) <= len("2026-01-05") else datetime).fromisoformat(moment)
        except ValueError:
            raise VaultError(f"as_of {moment!r} is not a date or time such as 2026-01-05 07:00") from None
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time.max)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _as_of(vault: Vault, wanted: str, moment: str, reader: Reader) -> tuple[str, str, str]:
    """The relation to read, its columns and the condition."""
    table = next((table for table in Catalogue(vault) if table.name.lower() == wanted.lower()), None)
    if not table or table.layer in ("audit", "facts"):
        raise VaultError(f"{wanted} keeps no history that the vault knows of, so it cannot be read as of a time.")
    ldts, ledts, sdts = map(sql_name, (vault.names.ldts, vault.names.ledts, vault.names.sdts))
    columns, in_force = (
        ", ".join(sql_name(column.name) for column in table.columns),
        f"{ldts} <= {moment} and {moment} < {ledts}",
    )
    entity = table.entity
    if isinstance(entity, Source) and table.kind == "current":
        columns = ", ".join(sql_name(column.name) for column in table.columns if column.name != "_key")
        return f"stg_{entity.name}_history", columns, f"{in_force} and change <> 'delete'"
    if isinstance(entity, Satellite):
        return f"{entity.table}_history", columns, in_force
    if table.kind == "history":
        return table.name, "*", in_force
    if isinstance(entity, Dimension):
        return table.name, "*", f"valid_from <= {moment} and {moment} < valid_to"
    if table.kind == "calendar":
        return table.name, "*", f"{sdts} <= {moment}"
    if calendar := getattr(entity, "calendar", None):
        active = f"{reader.location(calendar.table)} where {sql_name(vault.names.is_active)}"
        return table.name, "*", f"{sdts} = (select max({sdts}) from {active} and {sdts} <= {moment})"
    return table.name, "*", f"{ldts} <= {moment}"
