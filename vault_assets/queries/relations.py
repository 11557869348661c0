"""Describe dbt's relations, with their tests, for `vault suggest`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.errors import VaultError, hint
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node
from vault_assets.project.parsing import peek
from vault_assets.suggest.profile import Relation


def describe_relations(project: Project, names: Sequence[str]) -> list[Relation]:
    graph, relations = _graph(project), []
    for name in names:
        if not (node := graph.by_name.get(name)):
            raise VaultError(f"Unknown dbt model or source {name!r}{hint(name, graph.by_name)}")
        relation = Relation(name, node.kind == "foreign", partial(_fetch, graph, node))
        for test in (
            each
            for each in graph.of_kind("test")
            if each.column and each.parents[-1:] and (each.attached_to or each.parents[-1]) == node.id
        ):
            if test.generic == "unique":
                relation.unique.append(test.column or "")
            elif test.generic == "relationships":
                other = next((id for id in test.parents if id != node.id), node.id)
                relation.refers_to[test.column or ""] = graph.nodes[other].name
        relations.append(relation)
    return relations


def _graph(project: Project) -> Graph:
    """The draft may be on its way into vault.yml, which the shell has then emptied."""
    if project.model_file.exists() and project.model_file.stat().st_size:
        return peek(project, load_vault(project.model_file))
    with TemporaryDirectory() as folder:
        (empty := Path(folder) / project.model_file.name).write_text("sources: {}")
        return peek(project, load_vault(empty))


def _fetch(graph: Graph, node: Node, scratch: ScratchDb) -> tuple[Fetched, dict[str, str]]:
    with graph.engine.connect_as_dbt(lambda _: None) as connection:
        if node.is_model and node.location and node.location.folded() not in connection.tables([node.location]):
            raise VaultError(f"{node.name} is not built yet; run `dbt build` first.")
        types = connection.columns(node.relation)
        return connection.fetch(node.relation, list(types), scratch), types
