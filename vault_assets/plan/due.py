"""Which nodes are due. Nothing here reads or writes anything but its arguments.

A node's token is a hash of its definition and its parents' tokens. The node is due while the token that it was last
built with differs from the one that it would get now. So no event can be missed.
"""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from vault_assets.intake.summary import Summary
from vault_assets.model.calendars import running_period
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.lost_sources import LostSource
from vault_assets.plan.progress import Progress
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node


class Due(NamedTuple):
    tokens: dict[str, str]
    """The nodes to build, each with the token that it will have."""
    stuck: set[str]
    """Those that are behind, but cannot be built now."""


@dataclass(frozen=True)
class Tokens:
    graph: Graph
    progress: Progress
    summaries: Mapping[str, Summary]
    now: datetime

    def of(self, node: Node, built: Mapping[str, str] | None = None) -> str:
        """The token that the node gets while its parents stand at `built`; by default, where they are now."""
        built = self.progress.done if built is None else built
        calendar = self.graph.calendars.get(node.id)
        period = running_period(calendar, self.now) if calendar else ""
        return fingerprint(node.definition, period, [self.of_parent(node, parent, built) for parent in node.parents])

    def of_source(self, id: str) -> str:
        """A source's token. Unless the source reads a dbt relation, it serves only to tell its failures apart."""
        node = self.graph.nodes[id]
        return self.of(node) if node.parents else node.definition

    def of_parent(self, child: Node, id: str, built: Mapping[str, str]) -> str | None:
        parent = self.graph.nodes.get(id)
        if summary := self.summaries.get(id):
            return summary.audit_version if child.id in self.graph.audit_tables else summary.rows_version
        if parent and parent.kind == "ephemeral":
            return self.of(parent, built)
        if parent and parent.kind == "foreign":
            return probe.checksum if (probe := self.progress.probes.get(id)) else None
        return built.get(id)


def find_due(tokens: Tokens, frozen: Container[str] = (), *, pausing: bool = False) -> Due:
    """A frozen or paused node stays as it is. Its children go on without it, unless it was never built."""
    graph, progress, due = tokens.graph, tokens.progress, Due({}, set())
    built, summaries = dict(progress.done), dict(tokens.summaries)  # as they will be when the node's turn comes
    ahead = replace(tokens, summaries=summaries)
    never_built = {id for id in graph.left_out & graph.nodes.keys() if not ahead.of_parent(graph.nodes[id], id, {})}
    for node in graph.of_kind("model", "ephemeral", "source", "publish"):
        lacks_parent = not never_built.isdisjoint(node.parents)
        if node.kind == "ephemeral" and lacks_parent:
            never_built.add(node.id)
        if node.kind == "ephemeral" or (node.kind == "source" and not node.parents):
            continue
        token = ahead.of(node, built)
        if token == built.get(node.id) and not _is_to_purge(tokens, node, due.stuck):
            continue
        is_paused = pausing and progress.paused(node.id, token, tokens.now)
        if lacks_parent or is_paused or node.id in frozen or _would_publish_a_failure(tokens, node, due.stuck):
            due.stuck.add(node.id)
            if node.id not in progress.done and node.kind != "source":
                never_built.add(node.id)
        else:
            due.tokens[node.id] = built[node.id] = token
            if node.kind == "source":
                summaries[node.id] = Summary(rows_version=token, audit_version=token)
    return due


def frozen_nodes(
    graph: Graph, unusable: Collection[str], lost: Iterable[LostSource], listed: Container[str]
) -> set[str]:
    """What must stay as it is, for the sake of sources that cannot be loaded from, or that vault.yml has lost.

    `listed` are the sources whose files for the audit tables are there.
    """
    roots = set(map(graph.change_list, unusable))
    for source in lost:
        roots |= {graph.by_name[table].id for table in source.tables if table in graph.by_name} | graph.audit_tables
    if not all(id in listed for id in unusable):
        roots |= graph.audit_tables
    return graph.descendants(roots)


def _is_to_purge(tokens: Tokens, node: Node, stuck: set[str]) -> bool:
    """A table is purged only after its parents, or it would copy the erased rows again."""
    to_purge = tokens.progress.purge.tables
    if node.id not in to_purge:
        return False
    waiting = to_purge & stuck
    return not waiting or waiting.isdisjoint(tokens.graph.ancestors([node.id]))


def _would_publish_a_failure(tokens: Tokens, node: Node, stuck: set[str]) -> bool:
    """Only the tables of one finished run are published."""
    failed = stuck.intersection(tokens.progress.failures) if node.kind == "publish" else None
    return bool(failed and failed & tokens.graph.ancestors([node.id]))
