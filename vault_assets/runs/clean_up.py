"""Give back the space of old versions of the vault's tables and their logs. No row changes."""

from vault_assets.engines.base import Log
from vault_assets.plan.warehouse import Warehouse
from vault_assets.project.graph import Graph


def clean_up(graph: Graph, keep_days: int, log: Log) -> None:
    with graph.sharing.locked(log), graph.engine.connect(log) as connection:
        warehouse = Warehouse(graph, connection)
        for table, location in graph.logged_tables().values():
            parts = (location, *map(location.log, ("state", "touches", "seen")))
            graph.engine.clean_up(connection, filter(warehouse.has, parts), keep_days)
            log(f"Cleaned up {table.name}.")
