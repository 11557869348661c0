"""Choose nodes by the forms of Dagster's asset selection that need no Dagster."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from vault_assets.model.errors import VaultError, hint
from vault_assets.project.graph import Graph

_TERM = re.compile(r"""(?P<up>\*|\++)?(?:(?P<by>key|group|tag):)?"?(?P<name>[^"+]*?)"?(?P<down>\*|\++)?""")


def select_nodes(graph: Graph, terms: Iterable[str]) -> set[str]:
    """`*` is everything. Before or after a name, `*` adds all ancestors or descendants, and each `+` one step."""
    return {id for term in terms for part in term.split(",") for id in _selected(graph, part.strip())}


def _selected(graph: Graph, text: str) -> set[str]:
    nodes = graph.of_kind("model", "source", "publish")
    if text == "*":
        return {node.id for node in nodes}
    if not (term := _TERM.fullmatch(text)):
        raise VaultError(f"{text!r} is no selection such as hub_order, 'source/orders*' or group:hubs.")
    labels: dict[str, list[str]] = {}
    for node in nodes:
        table, key = graph.tables.get(node.id), f"source/{node.name}" if node.kind == "source" else node.name
        group = table.layer if table else "sources" if node.kind == "source" else "marts"
        for label in {"group": [group], "tag": node.tags}.get(term["by"], [key]):
            labels.setdefault(label, []).append(node.id)
    if not (found := {id for label, ids in labels.items() if fnmatchcase(label, term["name"]) for id in ids}):
        raise VaultError(f"Unknown {term['by'] or 'asset'} {term['name']!r}{hint(term['name'], labels)}")
    reached = set(found)
    for marks, edges in ((term["up"], graph.edges.pred), (term["down"], graph.edges.succ)):
        layer = found
        for _ in range(len(graph.nodes) if marks == "*" else len(marks or "")):
            reached |= (layer := {other for id in layer for other in edges[id]})
    return reached & {node.id for node in nodes}
