"""Iceberg keeps every version of a table, and each load adds small files. This merges those and drops the old."""

from collections.abc import Callable

from vault_assets.archive.lock import locked
from vault_assets.engines.warehouse import Warehouse
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_literal


def clean_up(project: Project, keep_days: int, log: Callable[[str], None]) -> None:
    """Covers the tables that the vault loads, with their logs. No row changes."""
    retention = f"(retention_threshold => {sql_literal(f'{keep_days}d')})"
    with locked(project, log), Warehouse(project).connect(log) as connection:
        logs = connection.tables("_log")
        for table in sorted(connection.logged_tables()):
            parts = (f"{table}__{part}" for part in ("state", "touches", "seen"))
            relations = [connection.relation(part, "_log") for part in parts if part in logs]
            for relation in (connection.relation(table), *relations):
                for procedure in ("optimize", f"expire_snapshots{retention}", f"remove_orphan_files{retention}"):
                    connection.rows(f"alter table {relation} execute {procedure}")
            log(f"Cleaned up {table}.")
