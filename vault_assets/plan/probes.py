"""Notice change in the user's own dbt sources, by a checksum of `loaded_at_field` or else of the rows."""

import time
from collections.abc import Collection
from datetime import datetime, timedelta

from vault_assets.engines.base import Connection, Log
from vault_assets.model.sql import sql_name
from vault_assets.plan.progress import Probe, Progress
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node

_EVERY = timedelta(minutes=1)
_SHARE_OF_TIME = 0.02
_CHEAP_SECONDS = 0.1


def probed_sources(graph: Graph) -> list[Node]:
    """The relations to watch: dbt sources with a load time or that a source reads, and models that others build."""
    read = {parent for node in graph.of_kind("model", "ephemeral", "publish") for parent in node.parents}
    feeding = graph.ancestors(graph.sources) | (read & graph.left_out)
    return [node for node in graph.of_kind("foreign") if node.loaded_at or node.id in feeding]


def probes_due(graph: Graph, progress: Progress, now: datetime) -> list[Node]:
    """A relation is probed again after a minute or a write to the warehouse, and a slow one less often."""

    def is_due(last: Probe) -> bool:
        if last.seconds > _CHEAP_SECONDS and now < last.at + timedelta(seconds=last.seconds / _SHARE_OF_TIME):
            return False
        return now >= last.at + _EVERY or last.write_token != graph.engine.write_token(now)

    return [node for node in probed_sources(graph) if not (last := progress.probes.get(node.id)) or is_due(last)]


def probe(graph: Graph, nodes: Collection[Node], progress: Progress, now: datetime, log: Log, timeout: float) -> None:
    if not nodes:
        return
    with graph.engine.connect_as_dbt(log, timeout=timeout) as connection:
        for node in nodes:
            started, last = time.monotonic(), progress.probes.get(node.id)
            found = progress.probes[node.id] = Probe(checksum=last.checksum if last else "", at=now, seconds=0)
            try:
                found.checksum = str(connection.value(checksum_query(graph, connection, node)))
            except Exception as error:  # each driver has its own
                found.error = graph.engine.without_values(f"{type(error).__name__}: {error}").partition("\n")[0]
            found.seconds = time.monotonic() - started
    for node in nodes:
        progress.probes[node.id].write_token = graph.engine.write_token(now)


def checksum_query(graph: Graph, connection: Connection, node: Node) -> str:
    columns = [f"({node.loaded_at})"] if node.loaded_at else list(map(sql_name, connection.columns(node.relation)))
    return graph.engine.checksum_query(node.relation, columns)
