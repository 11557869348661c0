"""How the vault's dbt nodes become assets, unless you pass a translator of your own."""

from collections.abc import Mapping, Set
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from vault_assets.codegen.generate import SOURCE_NAME

Properties = Mapping[str, Any]


class VaultTranslator(DagsterDbtTranslator):
    """dagster-dbt's, but a model's key is its bare name whatever its schema, and the groups are the vault's layers."""

    left_out: Set[str] = frozenset()
    """The models that other definitions build. They keep the keys that dagster-dbt gives them there."""

    def get_asset_key(self, dbt_resource_props: Properties) -> dg.AssetKey:
        if dbt_resource_props["unique_id"] in self.left_out:
            return super().get_asset_key(dbt_resource_props)
        return super().get_asset_key({**dbt_resource_props, "config": dbt_resource_props["config"] | {"schema": None}})

    def get_group_name(self, dbt_resource_props: Properties) -> str | None:
        if dbt_resource_props.get("source_name") == SOURCE_NAME:
            return "sources"
        if _is_generated(dbt_resource_props):
            return str(dbt_resource_props["fqn"][-2])  # its folder
        return super().get_group_name(dbt_resource_props) or "marts"

    def get_description(self, dbt_resource_props: Properties) -> str:
        """A generated model's code is one macro call, which is not worth showing."""
        if _is_generated(dbt_resource_props) or dbt_resource_props.get("source_name") == SOURCE_NAME:
            return str(dbt_resource_props["description"])
        return super().get_description(dbt_resource_props)


def _is_generated(properties: Properties) -> bool:
    return bool(properties["config"].get("materialized") == "vault")
