"""After an erasure, every table that may have held the person is built anew, and the engine forgets the old ones."""

import json
import shutil
from collections.abc import Iterable

from vault_assets.archive.erasures import Erasures
from vault_assets.archive.store import Archive
from vault_assets.engines.base import Log
from vault_assets.intake.erasure.source import SourceErasure
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_literal
from vault_assets.runs.graph import PUBLISHED, Graph
from vault_assets.runs.progress import Progress
from vault_assets.runs.warehouse import Warehouse


def note_erasures(graph: Graph, progress: Progress) -> None:
    """List the tables to build anew: those after each source that has lost rows since the warehouse last forgot."""
    erasures, purging = Erasures.of(graph.project), {}
    for id, source in graph.sources.items():
        erasure = SourceErasure(source, Archive(graph.project, source.name, source.spec.renamed_from), erasures)
        if erasure.applies and progress.purged.get(id) != (version := fingerprint(erasure.sought())):
            ledger = erasure.archive.ledger()
            if erasure.is_pending(ledger) or any(each.files for each in ledger.stripped):
                purging[id] = version
    if purging != progress.purging:
        progress.purging, progress.to_purge = purging, graph.descendants(purging) & graph.ids("model", "publish")
    progress.to_purge &= graph.nodes.keys()


def drop_incremental_models(graph: Graph, ids: Iterable[str], log: Log) -> None:
    """dbt's --full-refresh would also empty those that an erasure does not concern."""
    if nodes := [
        graph.nodes[id]
        for id in ids
        if graph.nodes[id].materialized == "incremental" and not graph.nodes[id].keeps_history
    ]:
        with graph.engine.connect(log) as connection:
            for node in nodes:
                connection.drop_table(node.relation)


def finish_purge(graph: Graph, progress: Progress, log: Log) -> None:
    project, engine = graph.project, graph.engine
    with engine.connect(log) as connection:
        warehouse = Warehouse(graph, connection)
        own = [each for id, each in warehouse.locations.items() if not graph.nodes[id].is_view]
        tables = [part for each in own for part in (each, each.log("touches")) if warehouse.has(part)]
    engine.purge(tables, log)
    if PUBLISHED not in graph.nodes:
        project.published.unlink(missing_ok=True)
    shutil.rmtree(project.root / "logs", ignore_errors=True)  # an error in dbt's log may quote a row
    purged = progress.purged | progress.purging
    with engine.connect(log) as connection:
        connection.replace_table(engine.purged_table, f"select {sql_literal(json.dumps(purged))} as erasures")
    progress.purged, progress.purging = purged, {}
