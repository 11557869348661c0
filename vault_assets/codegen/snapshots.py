"""Macro arguments for calendars and for the tables that stand on them."""

from typing import Any

from vault_assets.codegen.sql import quoted
from vault_assets.model.entities import Bridge, Calendar, Hub, Link, Pit, Pointer, UserModel, Vault
from vault_assets.model.sql import sql_literal
from vault_assets.model.tables import PERIODS, wide_keys

_TIERS = {"hourly": "hour", "daily": "day"} | {f"{period}ly": period for period in PERIODS}


def calendar(vault: Vault, calendar: Calendar) -> dict[str, Any]:
    spec = calendar.spec
    return {
        "refs": [spec.model] if spec.model else [],
        "every": spec.every,
        "start": spec.start and f"{spec.start} 00:00:00",
        "end": spec.end and f"{spec.end} 00:00:00",
        "keep": [{"period": _TIERS[tier]} | (span._asdict() if span else {}) for tier, span in spec.keep.items()],
        "at": [(str(time), str(date)) for time, date in calendar.at],
        "column": spec.column and quoted(spec.column),
        "trigger": spec.trigger and quoted(spec.trigger),
        "zone": spec.timezone,
        "seconds": None if spec.time is None else spec.time.hour * 3600 + spec.time.minute * 60 + spec.time.second,
        "periods": PERIODS,
        "grain": [quoted(vault.names.sdts)],
    }


def index(vault: Vault, model: UserModel) -> dict[str, Any]:
    grain = ["hk", quoted(vault.names.ldts)]
    keys = {"model_key": quoted(model.key), "model_ldts": quoted(model.ldts)}
    return {"refs": [model.model], **keys, "grain": grain, "time": grain[1], "touches": grain}


def pointer_columns(vault: Vault, pointer: Pointer) -> dict[str, Any]:
    satellite = pointer.satellite
    return {
        "name": pointer.name,
        "table": satellite.table,
        "key": f"hk_sat_{pointer.name}",
        "ldts": quoted(f"{vault.names.ldts}_sat_{pointer.name}"),
        "row_time": f"_{pointer.name}_ldts",
        "deletion_time": f"_{pointer.name}_deleted_at",
        "satellite_key": "hk" if isinstance(satellite, UserModel) else f"hk_{satellite.parent.name}",
        "is_foreign": isinstance(satellite, UserModel),
    }


def _on_snapshots(vault: Vault, key: str, parents: list[str], calendar: Calendar) -> dict[str, Any]:
    parents = list(dict.fromkeys(parents))
    return {
        "parents": parents,
        "refs": [*parents, calendar.table],
        "calendar": calendar.table,
        "key": key,
        "time": quoted(vault.names.sdts),
        "is_by_snapshot": True,
    }


def pit(vault: Vault, pit: Pit) -> dict[str, Any]:
    key, is_foreign = quoted(pit.key), isinstance(pit.parent, UserModel)
    constants = {"pit_type": pit.pit_type, vault.names.rsrc: pit.record_source}
    parents = [pit.parent.table, *(pointer.satellite.table for pointer in pit.pointers)]
    return _on_snapshots(vault, key, parents, pit.calendar) | {
        "parent": pit.parent.table,
        "parent_key": "hk" if is_foreign else key,
        "is_foreign": is_foreign,
        "pointers": [pointer_columns(vault, each) | {"is_mandatory": each.mandatory} for each in pit.pointers],
        "mandatory_operator": "or" if pit.strategy == "any" else "and",
        "before_first_seen": pit.before_first_seen,
        "dimension_key": quoted(pit.dimension_key),
        "pit_type": None if pit.pit_type is None else sql_literal(pit.pit_type),
        "constants": {quoted(name): sql_literal(value) for name, value in constants.items() if value is not None},
        "grain": [key, quoted(vault.names.sdts)],
        "comes_in_order": True,
    }


def business_key_of(parent: Hub | Link | UserModel, hash_key: str) -> tuple[list[dict[str, str]], dict[str, str]]:
    """The joins that lead from a hash key to the parent's business key, and the SQL for each of its columns."""
    joins = []
    if not isinstance(parent, UserModel):
        joins.append(
            {"table": parent.table, "alias": "parent", "on": f"parent.{quoted(f'hk_{parent.name}')} = {hash_key}"}
        )
    for role, hub in parent.members.items() if isinstance(parent, Link) else ():
        joins.append({"table": hub.table, "alias": f"hub_{role}", "on": f"hub_{role}.hk_{hub.name} = parent.hk_{role}"})
    columns = {
        quoted(column.name): f"{f'hub_{role}' if role else 'parent'}.{quoted(part)}"
        for column, role, part in wide_keys(parent)
    }
    return joins, columns


def wide(vault: Vault, pit: Pit) -> dict[str, Any]:
    parent, key = pit.parent, quoted(pit.key)
    joins, business_key = business_key_of(parent, f"pit.{key}")
    pointers = [pointer_columns(vault, pointer) | _joined(vault, pointer) for pointer in pit.pointers]
    refs = [pit.table, pit.calendar.table, *(join["table"] for join in joins), *(each["joined"] for each in pointers)]
    return {
        "is_view": True,
        "refs": list(dict.fromkeys(refs)),
        "pit": pit.table,
        "calendar": pit.calendar.table,
        "key": key,
        "is_foreign": isinstance(parent, UserModel),
        "dimension_key": quoted(pit.dimension_key),
        "key_joins": joins,
        "business_key": business_key,
        "pointers": pointers,
    }


def _joined(vault: Vault, pointer: Pointer) -> dict[str, Any]:
    satellite = pointer.satellite
    if isinstance(satellite, UserModel):
        keys = {"joined_key": quoted(satellite.key), "joined_ldts": quoted(satellite.ldts)}
        return {"joined": satellite.model, **keys}
    shown = () if satellite.multi_active else satellite.columns
    return {
        "joined": satellite.table,
        "joined_key": f"hk_{satellite.parent.name}",
        "joined_ldts": quoted(vault.names.ldts),
        "is_multi_active": bool(satellite.multi_active),
        "shown": {quoted(f"{pointer.name}_{column.name}"): quoted(column.name) for column in shown},
    }


def bridge(vault: Vault, bridge: Bridge) -> dict[str, Any]:
    key = f"hk_{bridge.hub.name}"
    aliases = [f"via_{step.link_column.removeprefix('hk_')}" for step in bridge.steps]
    found_at = {key: f"{aliases[0]}.hk_{bridge.steps[0].entry_role}"}
    steps = []
    for alias, step in zip(aliases, bridge.steps, strict=True):
        exits = {name: f"hk_{role}" for role, name in step.exits.items()}
        steps.append(
            {
                "link": step.link.table,
                "alias": alias,
                "key": f"hk_{step.link.name}",
                "name": step.link_column,
                "entry": f"hk_{step.entry_role}",
                "goes_on_from": found_at[step.entry_column],
                "columns": {step.link_column: f"hk_{step.link.name}"} | exits,
                "satellites": [satellite.table for satellite in step.satellites],
            }
        )
        found_at |= {name: f"{alias}.{column}" for name, column in exits.items()}
    parents = [table for step in bridge.steps for table in (step.link.table, *(each.table for each in step.satellites))]
    return _on_snapshots(vault, key, parents, bridge.calendar) | {
        "steps": steps,
        "has_overlaps": any(len(step.satellites) > 1 for step in bridge.steps),
        "grain": [key, quoted(vault.names.sdts), *(step.link_column for step in bridge.steps)],
    }
