"""Read dbt's relations for the sources that load from them."""

from collections.abc import Callable, Sequence

from vault_assets.engines.base import Log
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.entities import Source
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.project.graph import Graph


class WarehouseRelations:
    def __init__(self, graph: Graph, log: Log) -> None:
        self.graph, self.engine, self.log = graph, graph.engine, log
        self.reads: dict[Source, tuple[str, str]] = {}
        """The query for the checksum of each relation that was read, and its result then."""

    def fetch(
        self, source: Source, choose: Callable[[Sequence[str]], list[str]], scratch: ScratchDb, *, is_history: bool
    ) -> Fetched:
        spec = source.spec
        name = spec.history.model if is_history and spec.history else spec.model or spec.dbt_source or ""
        node = (source.place / "history" / "model").find("model", name, self.graph.by_name)
        with self.engine.connect_as_dbt(self.log) as connection:
            if node.is_model and node.location and node.location.folded() not in connection.tables([node.location]):
                raise VaultError(f"{name} is not built yet; materialise it first")
            columns = choose(list(connection.columns(node.relation)))
            if not is_history:
                query = self.engine.checksum_query(node.relation, list(map(sql_name, columns)))
                self.reads[source] = query, connection.value(query)
            return connection.fetch(node.relation, columns, scratch)

    def note_read(self, source: Source) -> None:
        """By this, plain dbt sees whether the relation is still as it was taken in."""
        if source in self.reads:
            query, checksum = (f"cast({sql_literal(text)} as varchar)" for text in self.reads.pop(source))
            with self.engine.connect(self.log) as connection:
                connection.replace_table(
                    self.graph.location(source.changes_table).log("read"),
                    f"select {query} as query, {checksum} as checksum",
                )
