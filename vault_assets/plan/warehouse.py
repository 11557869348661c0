"""What the plan learns from the warehouse itself: whether its tables are still as the runs left them."""

import json
from collections.abc import Iterable
from typing import Any

from vault_assets.engines.base import Connection, Location
from vault_assets.model.sql import sql_literal
from vault_assets.plan.progress import UNKNOWN, Progress
from vault_assets.project.graph import PUBLISHED, Graph

_TABLES_PER_QUERY = 50


class Warehouse:
    """An open warehouse, with the tables that it has."""

    def __init__(self, graph: Graph, connection: Connection) -> None:
        self.graph, self.connection, self.engine = graph, connection, graph.engine
        self.locations = {node.id: node.location for node in graph.of_kind("model") if node.location}
        self.present = connection.tables(
            [*self.locations.values(), self.engine.mark_table._replace(schema=self.engine.target.schema_name)]
        )

    def has(self, location: Location) -> bool:
        return location.folded() in self.present

    def inspect(self, progress: Progress, *, counting: bool) -> None:
        """Mark as due what no run left so: in another warehouse, after a dropped table, or after rows came or went."""
        if self.engine.mark(self.connection, self.present) != progress.mark:
            progress.done, progress.checked, progress.purge.under_way = {}, {}, {}
        purged = self.engine.purged_table
        progress.purge.finished = (
            json.loads(self.connection.value(f"select erasures from {purged}")) if self.has(purged) else {}
        )
        for id, location in self.locations.items():
            if not self.has(location):
                progress.done.pop(id, None)
        counted = {
            id: each.rows
            for id in self.graph.logged_tables()
            if id in progress.done and (each := progress.measured.get(id))
        }
        for id, rows in self.counts(counted if counting else ()).items():
            if rows != counted[id]:
                progress.done[id] = UNKNOWN

    def dropped(self) -> list[str]:
        """The tables that the vault loaded, and that the model no longer has."""
        states = {location.log("state").folded() for location in self.locations.values()}
        logs = (
            each for each in self.present - states if each.schema.endswith("_log") and each.name.endswith("__state")
        )
        tables = (
            Location(each.database, each.schema.removesuffix("_log"), each.name.removesuffix("__state"))
            for each in logs
        )
        return sorted(table.name for table in tables if table in self.present)

    def counts(self, ids: Iterable[str]) -> dict[str, int]:
        return dict(self._each(f"select {sql_literal(id)}, count(*) from {self.locations[id]}" for id in ids))

    def entries(self, sources: Iterable[str]) -> dict[str, list[tuple[int, str, bool]]]:
        """The ledger entries that each source's change list has seen: number, checksum, and whether it was loaded."""
        entries: dict[str, list[tuple[int, str, bool]]] = {id: [] for id in sources}
        logs = {id: log for id in entries if self.has(log := self.locations[self.graph.change_list(id)].log("seen"))}
        for id, *entry in self._each(
            f"select {sql_literal(id)}, entry, sha256, delivery is not null from {logs[id]}" for id in logs
        ):
            entries[id].append(tuple(entry))
        return entries

    def _each(self, queries: Iterable[str]) -> list[Any]:
        selects = list(queries)
        batches = (selects[start : start + _TABLES_PER_QUERY] for start in range(0, len(selects), _TABLES_PER_QUERY))
        return [row for batch in batches for row in self.connection.rows(" union all ".join(batch))]


def notice_missing_files(graph: Graph, progress: Progress) -> None:
    if not graph.engine.exists():
        progress.done, progress.checked, progress.dropped = {}, {}, []
    if not graph.project.published.exists():
        progress.done.pop(PUBLISHED, None)
