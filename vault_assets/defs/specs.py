"""The graph's nodes as Dagster's assets and asset checks."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from vault_assets.codegen.generate import SOURCE_NAME
from vault_assets.model.entities import Source
from vault_assets.runs.graph import Graph

ROWS_CHECK = "no_rejected_rows"
_NEVER = timedelta(days=365_000)


class Translator(DagsterDbtTranslator):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        """The bare table name, whatever the schema."""
        config = {key: value for key, value in dbt_resource_props["config"].items() if key != "schema"}
        return super().get_asset_key({**dbt_resource_props, "config": config})

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str | None:
        if dbt_resource_props.get("source_name") == SOURCE_NAME:
            return "sources"
        if table := self.graph.tables.get(dbt_resource_props["name"]):
            return table.layer
        return super().get_group_name(dbt_resource_props) or "marts"

    def get_description(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return str(dbt_resource_props.get("description") or super().get_description(dbt_resource_props))


class Specs:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        translator, manifest = Translator(graph), graph.manifest
        self.assets = {node.id: translator.get_asset_spec(manifest, node.id, None) for node in graph.of_kind("model")}
        self.checks: dict[str, dg.AssetCheckSpec] = {}
        for test in graph.of_kind("check", "test"):
            for tested in graph.tested(test) & self.assets.keys() if graph.is_asset_check(test) else ():
                if check := translator.get_asset_check_spec(self.assets[tested], manifest, test.id, None):
                    self.checks[test.id] = check
        for id, source in graph.sources.items():
            self.assets[id] = spec = _source_spec(source, translator.get_asset_spec(manifest, id, None))
            description = "Every delivered row was loaded, or its rejection was accepted."
            self.checks[id] = dg.AssetCheckSpec(ROWS_CHECK, asset=spec.key, description=description)


def _source_spec(source: Source, described: dg.AssetSpec) -> dg.AssetSpec:
    policy = None
    if freshness := source.spec.freshness:
        warn, error = freshness.warn_after, freshness.error_after
        policy = dg.FreshnessPolicy.time_window(error.length if error else _NEVER, warn.length if warn else None)
    return dg.AssetSpec(
        described.key,
        description=described.description,
        group_name=described.group_name,
        metadata={"dagster/column_schema": described.metadata["dagster/column_schema"], "kind": source.kind},
        kinds={"sql" if source.spec.table else "file", "parquet"},
        freshness_policy=policy,
        skippable=True,
    )
