"""After an erasure, every table that may have held the person is built anew, and the engine forgets the old ones."""

import shutil
from collections.abc import Iterable

from vault_assets.archive.erasures import Erasures
from vault_assets.engines.base import Log
from vault_assets.intake.erasure.keys import erased_roles
from vault_assets.runs.graph import PUBLISHED, Graph
from vault_assets.runs.progress import Progress
from vault_assets.runs.warehouse import Warehouse


def downstream_of(graph: Graph, sources: Iterable[str]) -> set[str]:
    return graph.descendants(sources) & graph.ids("model", "publish")


def note_erasures(graph: Graph, progress: Progress) -> None:
    """List the tables to build anew, if the archive has more erasures than the warehouse has seen through."""
    erasures = Erasures.of(graph.project)
    if (count := len(erasures.decided)) <= progress.purged:
        progress.purging, progress.to_purge = 0, set()
    elif count != progress.purging:
        unseen = erasures.model_copy(update={"decided": erasures.decided[progress.purged :]})
        sources = [id for id, source in graph.sources.items() if any(erased_roles(source, unseen))]
        progress.purging, progress.to_purge = count, downstream_of(graph, sources)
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
        own = {id: each for id, each in warehouse.locations.items() if not graph.nodes[id].is_view}
        tables = [part for each in own.values() for part in (each, each.log("touches")) if warehouse.has(part)]
    engine.purge(tables, log)
    if PUBLISHED not in graph.nodes:
        project.published.unlink(missing_ok=True)
    shutil.rmtree(project.root / "logs", ignore_errors=True)  # an error in dbt's log may quote a row
    with engine.connect(log) as connection:
        connection.replace_table(engine.purged_table, f"select {progress.purging} as erasures")
    progress.purged, progress.purging = progress.purging, 0
