"""Macro arguments for dimensions."""

from typing import Any

from vault_assets.codegen.snapshots import business_key_of
from vault_assets.codegen.sql import quoted
from vault_assets.model.entities import Dimension, Vault


def dimension(vault: Vault, dimension: Dimension) -> dict[str, Any]:
    key = f"hk_{dimension.parent.name}"
    joins, business_key = business_key_of(dimension.parent, f"versions.{key}")
    satellites: list[dict[str, Any]] = [
        {
            "table": each.table,
            "shown": {quoted(f"{each.name}_{column.name}"): quoted(column.name) for column in each.columns},
        }
        for each in dimension.satellites
    ]
    return {
        "parents": list(dict.fromkeys(each["table"] for each in (*joins, *satellites))),
        "parent": dimension.parent.table,
        "key": key,
        "version_key": f"{key}_v",
        "key_joins": joins,
        "business_key": business_key,
        "satellites": satellites,
        "members": [
            {"hub": hub.table, "key": f"hk_{hub.name}", "role": f"hk_{role}"}
            for role, hub in getattr(dimension.parent, "members", {}).items()
        ],
        "grain": [key, "valid_from"],
        "written_at": "valid_from",
    }
