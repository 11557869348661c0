"""The vault's nodes, and what depends on what."""

from collections.abc import Callable, Iterable, Set
from functools import cached_property
from typing import Any

import networkx as nx

from vault_assets.archive.cache import SourceCache
from vault_assets.codegen.settings import read_json
from vault_assets.engines import engine_for
from vault_assets.engines.base import Location, Target
from vault_assets.engines.dbt import target_path
from vault_assets.intake.pipeline import Intake
from vault_assets.intake.sources.relation import Relations
from vault_assets.intake.summary import Summary
from vault_assets.model.entities import Calendar, Source, Vault
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.model.tables import Catalogue, Table
from vault_assets.project.manifest import Node
from vault_assets.project.sharing import Sharing

PUBLISHED = "published"

Selection = Callable[["Graph"], set[str]]
"""Gives the user's own models and tests that do not belong to the vault's definitions."""


class Graph:
    """dbt's graph, in which a source that reads a relation follows that relation, with a node for publishing."""

    def __init__(
        self,
        project: Project,
        vault: Vault,
        target: Target,
        nodes: list[Node],
        stamp: str,
        left_out: Set[str] = frozenset(),
    ) -> None:
        self.project, self.vault, self.stamp, self.engine = project, vault, stamp, engine_for(project, target)
        self.engine.refuse_unfit(vault)
        self.sharing, self.parsed_nodes, self.left_out = Sharing(project, self.engine), nodes, left_out
        self.selection: Selection | None = None
        self.nodes = {node.id: node.model_copy() for node in nodes if node.id not in left_out}
        """Parents come first."""
        # A model that others build is to the vault what a dbt source is: a relation that may change at any time.
        others = (node for node in nodes if node.id in left_out and node.kind == "model")
        self.nodes |= {node.id: node.model_copy(update={"kind": "foreign", "parents": []}) for node in others}
        self.by_name = {node.name: node for node in self.of_kind("model", "foreign")}
        self.sources = {node.id: vault.sources[node.name] for node in self.of_kind("source")}
        self.tables = {self.by_name[table.name].id: table for table in Catalogue(vault)}
        """The generated models."""
        for id, source in self.sources.items():
            self._place_source(self.nodes[id], source)
        published = [place.find("table", name, self._models_by_name).id for name, place in vault.publish.items()]
        if published and self.engine.file:  # a server has its own readers
            self.nodes[PUBLISHED] = Node(id=PUBLISHED, name=PUBLISHED, kind="publish", parents=published)
        self.edges: nx.DiGraph[str] = nx.DiGraph()
        self.edges.add_nodes_from(self.nodes)
        for node in self.nodes.values():
            self.edges.add_edges_from((parent, node.id) for parent in node.parents if parent in self.nodes)
        self._refuse_cycle()
        self.nodes = {id: self.nodes[id] for id in nx.topological_sort(self.edges)}

    def narrowed(self, selection: Selection | None) -> "Graph":
        left_out = selection(self) if selection else set()
        graph = self
        if left_out != self.left_out:
            graph = Graph(self.project, self.vault, self.engine.target, self.parsed_nodes, self.stamp, left_out)
        graph.selection = selection
        return graph

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_json(target_path(self.project) / "manifest.json")

    @cached_property
    def calendars(self) -> dict[str, Calendar]:
        return {id: table.entity for id, table in self.tables.items() if isinstance(table.entity, Calendar)}

    @cached_property
    def audit_tables(self) -> set[str]:
        return {id for id, table in self.tables.items() if table.layer == "audit"}

    @cached_property
    def waves(self) -> list[set[str]]:
        """A run takes a wave's sources in, and then builds its models.

        A source that reads a model, or a dbt source with tests, comes in the wave after that.
        """
        number: dict[str, int] = {}
        first = self.ids("model") | {id for test in self.of_kind("test") for id in self.tested(test)}
        for node in self.nodes.values():
            parents = [parent for parent in node.parents if parent in number]
            follows_model = node.kind == "source" and not first.isdisjoint(parents)
            number[node.id] = max(map(number.__getitem__, parents), default=0) + follows_model
        return [{id for id in number if number[id] == wave} for wave in range(max(number.values(), default=0) + 1)]

    def of_kind(self, *kinds: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in kinds]

    def ids(self, *kinds: str) -> set[str]:
        return {node.id for node in self.of_kind(*kinds)}

    def location(self, table: str) -> Location:
        location = self.by_name[table].location
        assert location
        return location

    def logged_tables(self) -> dict[str, tuple[Table, Location]]:
        """The generated models that are no views."""
        return {id: (each, self.location(each.name)) for id, each in self.tables.items() if not self.nodes[id].is_view}

    def intake(self, source: str, relations: Relations | None = None) -> Intake:
        return Intake(self.project, self.vault, self.sources[source], relations)

    def summary(self, source: str) -> Summary:
        return SourceCache(self.project, self.sources[source].name).read(Summary)

    def change_list(self, source: str) -> str:
        return self.by_name[self.sources[source].changes_table].id

    def tested(self, test: Node) -> set[str]:
        """The node that a test belongs to; for a test of several, all of them."""
        return {test.attached_to} if test.attached_to else set(test.parents)

    def descendants(self, ids: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        return {id for layer in nx.bfs_layers(self.edges, list(ids)) for id in layer}

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        return {id for layer in nx.bfs_layers(self.edges.reverse(copy=False), list(ids)) for id in layer}

    @cached_property
    def _models_by_name(self) -> dict[str, Node]:
        return {name: node for name, node in self.by_name.items() if node.is_model}

    def _place_source(self, node: Node, source: Source) -> None:
        """In dbt's graph the change list reads the relation. Here the source does, and the change list follows it."""
        spec, changes = source.spec, self.nodes[self.change_list(node.id)]
        node.parents, changes.parents = [], [node.id]
        if spec.model:
            node.parents.append(
                (source.place / "model").find("model with a table or view:", spec.model, self._models_by_name).id
            )
        elif spec.dbt_source:
            node.parents.append((source.place / "dbt_source").find("dbt source", spec.dbt_source, self.by_name).id)
        if spec.history and spec.history.model in self.by_name:  # once it is archived, the model may go
            node.parents.append(self.by_name[spec.history.model].id)
        node.definition = fingerprint(
            changes.definition, spec.model_dump(exclude={"description", "freshness", "deps", "config"})
        )

    def _refuse_cycle(self) -> None:
        if nx.is_directed_acyclic_graph(self.edges):
            return
        cycle = [edge[0] for edge in nx.find_cycle(self.edges)]
        path = " -> ".join(self.nodes[id].name for id in (*cycle, cycle[0]))
        source = next((self.sources[id] for id in cycle if id in self.sources), None)
        place = source.place / ("model" if source.spec.model else "history") if source else self.vault.place
        place.refuse(f"a cycle: {path}")
