"""Macro arguments for computed satellites, dimensions and facts."""

from typing import Any

from vault_assets.codegen.snapshots import business_key_of
from vault_assets.codegen.sql import names, quoted
from vault_assets.codegen.staging import value_of
from vault_assets.model.entities import ComputedSatellite, Dimension, Fact, Hub, Vault, sql_type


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
    } | ({"has_ghost": True, "touches": [key, "valid_from"]} if vault.has_facts(dimension) else {})


def fact(vault: Vault, fact: Fact) -> dict[str, Any]:
    source, key = fact.source, quoted(fact.source.key_column)
    return {
        "parents": list(dict.fromkeys([source.changes_table, *(each.table for each in fact.dimensions.values())])),
        "changes": source.changes_table,
        "key": key,
        "at": fact.at and quoted(fact.at.name),
        "roles": [
            {"name": role, "dimension": each.table, "member": f"hk_{each.parent.name}"}
            for role, each in fact.dimensions.items()
        ],
        "grain": [key],
    }


def computed(vault: Vault, satellite: ComputedSatellite) -> dict[str, Any]:
    """The macro turns the model's versions into a change list, from which the satellite is made as any other is."""
    key, ldts, sub_key = f"hk_{satellite.parent.name}", quoted(vault.names.ldts), names(satellite.multi_active)
    return {
        "refs": [satellite.spec.model],
        "versions": versions(vault, satellite),
        "source": satellite.spec.model,
        "is_snapshot": True,
        "is_direct": not sub_key,
        "key": key,
        "key_in_source": key,
        "row_key": ", ".join([key, *sub_key]),
        "source_key": sub_key,
        "driving_key": [],
        "sub_key": sub_key,
        "payload": names(satellite.columns),
        "hashed": list(map(value_of, (*satellite.multi_active, *satellite.columns))),
        "grain": [key, ldts, *sub_key],
        "nullable_grain": sub_key,
        "time": ldts,
        "touches": [key, ldts],
    }


def versions(vault: Vault, satellite: ComputedSatellite) -> dict[str, Any]:
    """How to read a computed satellite's model."""
    spec, parent = satellite.spec, satellite.parent
    hubs = [parent] if isinstance(parent, Hub) else list(parent.members.values())
    parts: list[dict[str, Any]] = [{"ignore_case": hub.ignore_case} for hub in hubs for _ in hub.key]
    parts += [{"type": each.type, "sql_type": sql_type(each.type)} for each in getattr(parent, "child_key", ())]
    return {
        "model": spec.model,
        "hash": vault.hash,
        "key": f"hk_{parent.name}",
        "parts": [part | {"column": name} for name, part in zip(spec.key, parts, strict=True)],
        "from": spec.from_,
        "to": spec.to,
        "columns": {quoted(each.name): sql_type(each.type) for each in (*satellite.multi_active, *satellite.columns)},
        "sub_key": names(satellite.multi_active),
    }
