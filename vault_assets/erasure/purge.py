"""After an erasure, every table that may have held the person is built anew, and the engine forgets the old ones."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel

from vault_assets.archive.erasures import Erasures
from vault_assets.engines.base import Log
from vault_assets.erasure.source import SourceErasure
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal
from vault_assets.project.graph import PUBLISHED, Graph


class Purge(BaseModel):
    """How far one warehouse has got. The tokens stand for whom each source was searched for."""

    finished: dict[str, str] = {}
    under_way: dict[str, str] = {}
    tables: set[str] = set()
    """Those that are yet to be built anew."""

    def note_erasures(self, graph: Graph) -> None:
        """List the tables to build anew: those after each source that has lost rows since the warehouse last forgot."""
        erasures, under_way = Erasures.of(graph.project), {}
        for id in graph.sources if erasures.decided else ():
            erasure = SourceErasure(graph.intake(id), erasures)
            with suppress(VaultError):  # such a source has stopped, and says why
                if erasure.sought and self.finished.get(id) != erasure.token:
                    ledger = erasure.archive.ledger()
                    if erasure.is_pending(ledger) or any(each.files for each in ledger.stripped):
                        under_way[id] = erasure.token
        if under_way != self.under_way:
            self.under_way, self.tables = under_way, graph.descendants(under_way) & graph.ids("model", "publish")
        self.tables &= graph.nodes.keys()

    def drop_incremental_models(self, graph: Graph, ids: Iterable[str], log: Log) -> None:
        """dbt's --full-refresh would also empty those that an erasure does not concern."""
        nodes = [graph.nodes[id] for id in self.tables.intersection(ids)]
        if incremental := [node for node in nodes if node.materialized == "incremental" and not node.keeps_history]:
            with graph.engine.connect(log) as connection:
                for node in incremental:
                    connection.drop_table(node.relation)

    def finish(self, graph: Graph, log: Log) -> None:
        project, engine = graph.project, graph.engine
        own = [node.location for node in graph.of_kind("model") if node.location and not node.is_view]
        with engine.connect(log) as connection:
            present = connection.tables(own)
        engine.purge([part for each in own for part in (each, each.log("touches")) if part.folded() in present], log)
        if PUBLISHED not in graph.nodes:
            project.published.unlink(missing_ok=True)
        shutil.rmtree(project.root / "logs", ignore_errors=True)  # an error in dbt's log may quote a row
        finished = self.finished | self.under_way
        with engine.connect(log) as connection:
            connection.replace_table(engine.purged_table, f"select {sql_literal(json.dumps(finished))} as erasures")
        self.finished, self.under_way = finished, {}
