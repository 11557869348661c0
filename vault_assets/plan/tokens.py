"""A node's token is a hash of its definition and its parents' tokens. The node is due while the token that it was
last built with differs from the one that it would get now. So no event can be missed."""

from collections.abc import Collection, Container, Iterable, Mapping
from datetime import datetime

from vault_assets.intake.export.layout import audit_files
from vault_assets.intake.summary import Summary
from vault_assets.model.calendars import running_period
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.lost_sources import LostSource
from vault_assets.plan.progress import Progress
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node


class Tokens:
    def __init__(self, graph: Graph, progress: Progress, summaries: Mapping[str, Summary], now: datetime) -> None:
        self.graph, self.progress, self.summaries, self.now = graph, progress, dict(summaries), now

    def of(self, node: Node, tokens: Mapping[str, str]) -> str:
        """The token that the node gets if it is built while its parents stand at `tokens`."""
        calendar = self.graph.calendars.get(node.id)
        period = running_period(calendar, self.now) if calendar else ""
        return fingerprint(node.definition, period, [self._of_parent(node, parent, tokens) for parent in node.parents])

    def of_source(self, id: str) -> str:
        """For a source that reads no relation, it only names its failures."""
        node = self.graph.nodes[id]
        return self.of(node, self.progress.done) if node.parents else node.definition

    def due(self, frozen: Container[str] = (), *, pausing: bool = False) -> tuple[dict[str, str], set[str]]:
        """The nodes to build, with their tokens; and those that are behind but cannot be built now.

        A frozen or paused node stays as it is. Its children go on without it, unless it was never built.
        """
        tokens, summaries = dict(self.progress.done), self.summaries
        due, stuck, missing = {}, set[str](), set[str]()
        self.summaries = dict(summaries)
        for node in self.graph.of_kind("model", "ephemeral", "source", "publish"):
            lacks_parent = bool(missing.intersection(node.parents))
            if node.kind == "ephemeral":
                missing |= {node.id} if lacks_parent else set()
            elif (node.kind != "source" or node.parents) and (
                (token := self.of(node, tokens)) != tokens.get(node.id) or self._is_to_purge(node, stuck)
            ):
                is_paused = pausing and self.progress.paused(node.id, token, self.now)
                if lacks_parent or is_paused or node.id in frozen or self._waits(node, stuck):
                    stuck.add(node.id)
                    missing |= {node.id} if node.id not in self.progress.done and node.kind != "source" else set()
                else:
                    due[node.id] = tokens[node.id] = token
                    if node.kind == "source":
                        self.summaries[node.id] = Summary(rows_version=token, audit_version=token)
        self.summaries = summaries
        return due, stuck

    def _is_to_purge(self, node: Node, stuck: set[str]) -> bool:
        """Not while what it is built from cannot be."""
        to_purge = self.progress.purge.tables
        return node.id in to_purge and not (to_purge & stuck and to_purge & stuck & self.graph.ancestors([node.id]))

    def _waits(self, node: Node, stuck: set[str]) -> bool:
        """Only tables of one finished run are published."""
        return node.kind == "publish" and any(
            id in self.progress.failures for id in stuck & self.graph.ancestors([node.id])
        )

    def _of_parent(self, child: Node, id: str, tokens: Mapping[str, str]) -> str | None:
        parent = self.graph.nodes.get(id)
        if summary := self.summaries.get(id):
            return summary.audit_version if child.id in self.graph.audit_tables else summary.rows_version
        if parent and parent.kind == "ephemeral":
            return self.of(parent, tokens)
        return probe.checksum if (probe := self.progress.probes.get(id)) else tokens.get(id)


def frozen_nodes(graph: Graph, unusable: Collection[str], lost: Iterable[LostSource]) -> set[str]:
    """What must stay as it is, for the sake of sources that cannot be loaded from, or that vault.yml has lost."""
    roots = set(map(graph.change_list, unusable))
    for source in lost:
        roots |= {graph.by_name[table].id for table in source.tables if table in graph.by_name} | graph.audit_tables
    if not all(path.exists() for id in unusable for path in audit_files(graph.project, graph.sources[id].name)):
        roots |= graph.audit_tables
    return graph.descendants(roots)
