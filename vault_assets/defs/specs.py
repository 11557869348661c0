"""The graph's nodes as Dagster's assets and asset checks. Keys, groups and owners follow dagster-dbt's conventions."""

import re
import warnings
from typing import Any

import dagster as dg

from vault_assets.codegen.generate import SOURCE_NAME
from vault_assets.model.document import Place
from vault_assets.model.fingerprint import fingerprint
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node

HELD, REJECTED, FRESH, LOADED, STRAY = (
    "no_held_files",
    "no_rejected_rows",
    "is_fresh",
    "model_is_loaded",
    "no_stray_files",
)
_STATE_CHECKS = {
    HELD: "Every delivered file was loaded, corrected or withdrawn.",
    REJECTED: "Every delivered row was loaded, or its rejection was accepted.",
    FRESH: "The last delivery came within the source's `freshness`.",
    LOADED: "vault.yml is valid, and these definitions show it as it is.",
    STRAY: "Every file in the landing folder belongs to a source.",
}


def structure_of(graph: Graph) -> str:
    """Changes when the definitions must be reloaded to show the project as it is."""
    nodes = graph.of_kind("model", "source", "publish", "check", "test")
    has_freshness = [id for id, source in graph.sources.items() if source.spec.freshness]
    return fingerprint(sorted((node.id, sorted(node.parents)) for node in nodes), sorted(has_freshness))


class Specs:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.structure = graph, structure_of(graph)
        self.described = graph.manifest["sources"] | graph.manifest["nodes"]
        self.keys = {node.id: self._key(node) for node in graph.of_kind("model", "source", "foreign", "publish")}
        self.assets = {node.id: self._asset(node) for node in graph.of_kind("model", "source", "publish")}
        self.tests = {
            test.id: self._test(test, tested)
            for test in graph.of_kind("check", "test")
            for tested in graph.tested(test) & graph.ids("model")
            if graph.is_asset_check(test)
        }
        names = {id: [HELD, REJECTED, *([FRESH] if each.spec.freshness else [])] for id, each in graph.sources.items()}
        names |= {graph.by_name["deliveries"].id: [LOADED, STRAY]} if graph.sources else {}
        self.state_checks = {
            (id, name): dg.AssetCheckSpec(name, asset=self.keys[id], description=_STATE_CHECKS[name])
            for id in names
            for name in names[id]
        }
        """The checks that are no dbt tests, by node and name."""

    def _settings(self, node: Node) -> dict[str, Any]:
        described = self.described.get(node.id, {})
        meta = described.get("config", {}).get("meta") or described.get("meta") or {}
        return dict(meta.get("dagster") or {})

    def _key(self, node: Node) -> dg.AssetKey:
        """The bare table name, whatever the schema."""
        described = self.described.get(node.id, {})
        if node.kind in ("source", "foreign"):
            usual = [described.get("source_name", SOURCE_NAME), described["name"]]
        else:
            usual = [described["alias"] if described.get("version") else node.name]
        return dg.AssetKey(self._settings(node).get("asset_key") or usual)

    def _parents(self, node: Node) -> set[dg.AssetKey]:
        """An ephemeral model is no asset, so its parents stand in for it."""
        nodes = (self.graph.nodes[id] for id in node.parents if id in self.graph.nodes)
        return {
            key for each in nodes for key in ([self.keys[each.id]] if each.id in self.keys else self._parents(each))
        }

    def _asset(self, node: Node) -> dg.AssetSpec:
        graph, described, settings = self.graph, self.described.get(node.id, {}), self._settings(node)
        config, table, source = described.get("config", {}), graph.tables.get(node.id), graph.sources.get(node.id)
        group, description = settings.get("group") or config.get("group") or "marts", described.get("description")
        kinds, place = {"dbt", graph.engine.target.type}, graph.vault.place
        metadata: dict[str, Any] = {"dagster/table_name": node.relation} if node.location else {}
        if columns := described.get("columns"):
            metadata["dagster/column_schema"] = dg.TableSchema(
                [dg.TableColumn(name, each["data_type"] or "?", each["description"]) for name, each in columns.items()]
            )
        if source:
            group, kinds, place = "sources", {"file" if source.spec.is_folder else "sql", "parquet"}, source.place
            metadata["kind"] = source.kind
        elif table:
            group, place = table.layer, table.entity.place if table.entity else place
        elif node.kind == "publish":
            kinds, place = {"duckdb"}, place / "publish"
            description = f"{', '.join(graph.vault.publish)}, readable in data/published.duckdb while loads go on."
        metadata["dagster/code_references"] = self._reference(place if source or table or not described else described)
        return dg.AssetSpec(
            self.keys[node.id],
            deps=self._parents(node),
            description=description or f"The dbt {described['resource_type']} in {described['original_file_path']}.",
            group_name=group,
            metadata=metadata,
            kinds=kinds,
            owners=settings.get("owners"),
            tags={tag: "" for tag in described.get("tags", ()) if re.fullmatch(r"[\w.-]{1,63}", tag, re.ASCII)},
            skippable=True,
        )

    def _reference(self, where: Place | dict[str, Any]) -> dg.CodeReferencesMetadataValue:
        file, line = (where.file, where.line) if isinstance(where, Place) else (where["original_file_path"], 1)
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            reference = dg.LocalFileCodeReference(file_path=str(self.graph.project.root / file), line_number=line)
            return dg.CodeReferencesMetadataValue(code_references=[reference])

    def _test(self, test: Node, tested: str) -> dg.AssetCheckSpec:
        described = self.described[test.id]
        return dg.AssetCheckSpec(
            test.name,
            asset=self.keys[tested],
            description=described["config"]["meta"].get("description") or described.get("description"),
            additional_deps=self._parents(test) - {self.keys[tested]},
        )
