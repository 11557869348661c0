"""The assets and asset checks. dagster-dbt's translator makes them, and this adds what dbt does not know."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DbtProject

from vault_assets.codegen.settings import profiles_dir
from vault_assets.engines.dbt import target_path
from vault_assets.engines.private_apis import select_dbt_nodes
from vault_assets.model.document import Place
from vault_assets.model.entities import Source
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.project.graph import PUBLISHED, Graph, Selection
from vault_assets.project.manifest import Node

DRIFT = "no_drift"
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
    DRIFT: "No file has a new column or an unusual size, or a person has accepted it.",
    FRESH: "The last delivery came within the source's `freshness`.",
    LOADED: "vault.yml is valid, and these definitions show it as it is.",
    STRAY: "Every file in the landing folder belongs to a source.",
}


def structure_of(graph: Graph) -> str:
    """Changes when the definitions must be reloaded to show the project as it is."""
    nodes = graph.of_kind("model", "source", "publish", "check", "test")
    sources = [(id, bool(source.spec.freshness), source.spec.deps) for id, source in graph.sources.items()]
    return fingerprint(sorted((node.id, sorted(node.parents), node.docs) for node in nodes), sorted(sources))


def dbt_selection(select: str | None, exclude: str | None) -> Selection:
    """The generated nodes always belong to the vault. A test of a model that is left out is left out too."""

    def left_out(graph: Graph) -> set[str]:
        if not (select or exclude):
            return set()
        chosen = select_dbt_nodes(graph.manifest, select or "fqn:*", exclude or "")
        models = {node.id for node in graph.parsed_nodes if node.kind == "model" and not node.version} - chosen
        tests = (node for node in graph.parsed_nodes if node.kind == "test" and not node.purpose)
        return models | {test.id for test in tests if test.id not in chosen or graph.tested(test) & models}

    return left_out


def source_spec(spec: dg.AssetSpec, source: Source, project: Project) -> dg.AssetSpec:
    """To dagster-dbt a source is someone else's table. Here it is an asset, which a run materialises."""
    own = {
        key: value for key, value in spec.metadata.items() if key not in ("dagster/table_name", "dagster/storage_kind")
    }
    return spec.replace_attributes(
        deps=[*spec.deps, *(dg.AssetKey(key.split("/")) for key in source.spec.deps)],
        kinds={"file" if source.spec.is_folder else "sql", "parquet"},
        metadata=own | {"kind": source.kind} | _reference(project, source.place),
    )


class Specs:
    def __init__(self, graph: Graph, translator: DagsterDbtTranslator) -> None:
        self.graph, self.translator, self.structure = graph, translator, structure_of(graph)
        self.described = graph.manifest["sources"] | graph.manifest["nodes"]
        self.dbt_project = _dbt_project(graph.project) if translator.settings.enable_code_references else None
        self.translated = {
            node.id: translator.get_asset_spec(graph.manifest, node.id, self.dbt_project)
            for node in graph.of_kind("model", "source", "foreign")
        }
        self.keys = {id: spec.key for id, spec in self.translated.items()} | {PUBLISHED: dg.AssetKey(PUBLISHED)}
        self.assets = {node.id: self._asset(node) for node in graph.of_kind("model", "source", "publish")}
        self.tests = dict(self._tests())
        names = {
            id: [HELD, REJECTED, DRIFT, *([FRESH] if each.spec.freshness else [])] for id, each in graph.sources.items()
        }
        names |= {graph.by_name["deliveries"].id: [LOADED, STRAY]} if graph.sources else {}
        self.state_checks = {
            (id, name): dg.AssetCheckSpec(name, asset=self.keys[id], description=_STATE_CHECKS[name])
            for id in names
            for name in names[id]
        }
        """The checks that are no dbt tests, by node and name."""

    def _asset(self, node: Node) -> dg.AssetSpec:
        graph, project = self.graph, self.graph.project
        parents = [self.keys[id] for id in node.parents if id in self.keys]
        if node.kind == "publish":
            return dg.AssetSpec(
                self.keys[node.id],
                deps=parents,
                description=f"{', '.join(graph.vault.publish)}, readable in data/published.duckdb while loads go on.",
                group_name="marts",
                kinds={"duckdb"},
                metadata=_reference(project, graph.vault.place / "publish"),
                skippable=True,
            )
        spec = self.translated[node.id]
        if source := graph.sources.get(node.id):
            return source_spec(spec.replace_attributes(deps=parents), source, project)
        if table := graph.tables.get(node.id):
            # A change list follows its source alone, which in turn follows the relation that dbt sees it read.
            place = table.entity.place if table.entity else graph.vault.place
            return spec.replace_attributes(deps=parents).merge_attributes(metadata=_reference(project, place))
        return spec.merge_attributes(metadata=_reference(project, self.described[node.id]))

    def _tests(self) -> Iterator[tuple[str, dg.AssetCheckSpec]]:
        graph, translator = self.graph, self.translator
        checked = graph.ids("model", "source")
        if translator.settings.enable_source_tests_as_checks:
            checked |= graph.ids("foreign") - graph.left_out
        for test in (each for each in graph.of_kind("check", "test") if each.id in self.described):
            for id in checked.intersection(test.parents):
                if check := translator.get_asset_check_spec(
                    self.translated[id], graph.manifest, test.id, self.dbt_project
                ):
                    yield test.id, check


def _dbt_project(project: Project) -> DbtProject:
    return DbtProject(project.root, target_path=target_path(project), profiles_dir=profiles_dir(project))


def _reference(project: Project, where: Place | Mapping[str, Any]) -> dict[str, Any]:
    """The link from an asset's page to its definition."""
    file, line = (where.file, where.line) if isinstance(where, Place) else (where["original_file_path"], 1)
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        reference = dg.LocalFileCodeReference(file_path=str(project.root / file), line_number=line)
        return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[reference])}
