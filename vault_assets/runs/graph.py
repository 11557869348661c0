"""The vault's dbt project, generated and parsed: its nodes, and what depends on what."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from filelock import FileLock

from vault_assets.archive.storage import write_text
from vault_assets.codegen.checks import TAG
from vault_assets.codegen.example import EXAMPLE
from vault_assets.codegen.generate import SOURCE_NAME, generate
from vault_assets.codegen.target import project_settings
from vault_assets.model.entities import Calendar, Source, Vault
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.model.tables import Catalogue
from vault_assets.runs.runner import invoke, target_path

_CODE_FOLDERS = ("model", "macro", "seed", "snapshot", "test")


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    parents: tuple[str, ...]
    definition: str
    """Changes when the node would build something else."""
    selector: str
    kind: str
    """model (seeds and snapshots too), ephemeral, source (the vault's), foreign (the user's source), check or test"""


class Graph:
    def __init__(self, project: Project, vault: Vault, manifest: dict[str, Any], stamp: str) -> None:
        self.project, self.vault, self.manifest, self.stamp = project, vault, manifest, stamp
        self.tables = {table.name: table for table in Catalogue(vault)}
        described = manifest["sources"] | manifest["nodes"] | manifest.get("unit_tests", {})
        nodes = {id: node for id, each in described.items() if (node := _node(each, manifest["macros"]))}
        order = TopologicalSorter({id: node.parents for id, node in nodes.items()}).static_order()
        self.nodes = {id: nodes[id] for id in order if id in nodes}
        """Parents come first."""

    def of_kind(self, *kinds: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in kinds]

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {node.id: self.vault.sources[node.name] for node in self.of_kind("source")}

    @cached_property
    def calendars(self) -> dict[str, Calendar]:
        by_table = {calendar.table: calendar for calendar in self.vault.calendars.values()}
        return {node.id: by_table[node.name] for node in self.of_kind("model") if node.name in by_table}

    @cached_property
    def probed_sources(self) -> list[str]:
        """The user's own dbt sources that say when their rows were loaded."""
        described = self.manifest["sources"]
        return [node.id for node in self.of_kind("foreign") if described[node.id].get("loaded_at_field")]

    def is_audit(self, node: Node) -> bool:
        return node.name in self.tables and self.tables[node.name].layer == "audit"

    def change_lists(self, sources: Iterable[str]) -> set[str]:
        tables = {self.sources[id].changes_table for id in sources}
        return {node.id for node in self.of_kind("model") if node.name in tables}

    def tested(self, test: Node) -> set[str]:
        """The node that a test belongs to; for a test of several, all of them."""
        attached = self.manifest["nodes"].get(test.id, {}).get("attached_node")
        return {attached} if attached else set(test.parents)

    def is_asset_check(self, test: Node) -> bool:
        """Dagster cannot select a unit test, or a test that belongs to no one model."""
        return test.id.startswith("test.") and len(self.tested(test)) == 1

    def descendants(self, ids: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        found = set(ids)
        for node in self.nodes.values():
            if found.intersection(node.parents):
                found.add(node.id)
        return found

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        found = set(ids)
        for node in reversed(self.nodes.values()):
            if node.id in found:
                found.update(node.parents)
        return found


def prepare(project: Project, known: Graph | None = None) -> Graph:
    """Generate and parse the project, unless nothing in it has changed since that was last done."""
    if known and known.stamp == _stamp(project):
        return known
    vault, folder = load_vault(project.model_file), target_path(project)
    with FileLock(folder / "prepare.lock"):
        stamp_file, manifest_file = folder / "stamp", folder / "manifest.json"
        if not (
            stamp_file.exists() and manifest_file.exists() and stamp_file.read_text() == (stamp := _stamp(project))
        ):
            stamp_file.unlink(missing_ok=True)
            generate(project, vault)
            stamp = _stamp(project)
            invoke(project, ["parse", "--log-level=warn"])
            write_text(stamp_file, stamp)
        return Graph(project, vault, json.loads(manifest_file.read_bytes()), stamp)


def _stamp(project: Project) -> str:
    settings = project_settings(project)
    folders = [project.root / path for kind in _CODE_FOLDERS for path in settings.get(f"{kind}-paths") or [f"{kind}s"]]
    folders += [project.root / "dbt_packages", EXAMPLE / "macros", Path(__file__).parents[1]]
    files = [*map(str, project.root.glob("[!.]*.yml")), *(file for folder in folders for file in _files(str(folder)))]
    stats = [(file, stat.st_size, stat.st_mtime_ns) for file in sorted(files) if (stat := os.stat(file))]  # noqa: PTH116
    return fingerprint(stats, [os.environ.get(name) for name in ("DBT_TARGET", "TRINO_CATALOG", "TRINO_SCHEMA")])


def _files(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}/{name}" for name in names if not name.startswith(".") and not name.endswith(".pyc"))


def _node(described: dict[str, Any], macros: dict[str, Any]) -> Node | None:
    type, config = described["resource_type"], described.get("config", {})
    selector = "fqn:" + ".".join(described["fqn"])
    if type == "source":
        kind = "source" if described["source_name"] == SOURCE_NAME else "foreign"
    elif type in ("test", "unit_test"):
        kind = "check" if TAG in described.get("tags", ()) else "test"
    elif type in ("model", "seed", "snapshot"):
        kind = "ephemeral" if config.get("materialized") == "ephemeral" else "model"
    else:
        return None
    if own := config.get("meta", {}).get("vault"):
        definition = own["definition"]
    else:
        called = _called_macros(described, macros) if kind in ("model", "ephemeral") else {}
        definition = fingerprint(described.get("checksum"), described.get("unrendered_config"), called)
    parents = tuple(described.get("depends_on", {}).get("nodes", ()))
    return Node(described["unique_id"], described["name"], parents, definition, selector, kind)


def _called_macros(described: dict[str, Any], macros: dict[str, Any]) -> dict[str, str]:
    """The text of each macro that the node calls, directly or through others."""
    called: dict[str, str] = {}
    waiting = list(described["depends_on"]["macros"])
    while waiting:
        if (id := waiting.pop()) in macros and id not in called:
            called[id] = macros[id]["macro_sql"]
            waiting += macros[id]["depends_on"]["macros"]
    return called
