"""Macro arguments for hubs, links, satellites and the end-dated views."""

from collections.abc import Iterable
from typing import Any

from vault_assets.codegen.sql import names, quoted
from vault_assets.codegen.staging import value_of
from vault_assets.model.entities import Column, Hub, Link, Satellite, Source, SourceSatellite, Vault


def has_row_key(source: Source, columns: Iterable[Column], parent: Hub | Link) -> bool:
    """Whether the hash key of these columns differs for any two of the source's keys."""
    hubs = [parent] if isinstance(parent, Hub) else parent.members.values()
    return set(source.key) <= set(columns) and not any(hub.ignore_case for hub in hubs)


def follows_one_row(satellite: SourceSatellite) -> bool:
    """Whether each of the satellite's parents is carried by only one of the source's keys."""
    source, driving = satellite.source, satellite.driving_key
    if satellite.multi_active or len(driving) > 1:
        return False
    return has_row_key(
        source, source.roles[driving[0]].columns if driving else satellite.parent_columns, satellite.parent
    )


def hub_feeds(vault: Vault, hub: Hub) -> list[dict[str, Any]]:
    return [
        {
            "changes": source.changes_table,
            "key": f"hk_{role.name}",
            "columns": {quoted(name): value_of(part) for name, part in zip(hub.key, role.parts, strict=True)},
            "has_row_key": has_row_key(source, role.columns, hub),
            "is_row_key": set(role.columns) <= set(source.key),
        }
        for source, role in vault.roles_of(hub)
    ]


def hub(vault: Vault, hub: Hub) -> dict[str, Any]:
    spellings = list(map(quoted, hub.key)) if hub.ignore_case else []
    return _first_seen(vault, f"hk_{hub.name}", hub_feeds(vault, hub), ties=spellings, logged=[])


def link(vault: Vault, link: Link) -> dict[str, Any]:
    key, members = f"hk_{link.name}", [f"hk_{role}" for role in link.members]
    columns = {member: {"value": member} for member in members}
    columns |= {quoted(column.name): value_of(column) for column in (*link.child_key, *link.columns)}
    feeds = []
    for source in link.sources:
        naming = [*(column for role in link.members for column in source.roles[role].columns), *link.child_key]
        feed = {"changes": source.changes_table, "key": key, "columns": columns}
        feeds.append(feed | {"has_row_key": has_row_key(source, naming, link)})
    return _first_seen(vault, key, feeds, ties=names(link.columns), logged=members)


def _first_seen(
    vault: Vault, key: str, feeds: list[dict[str, Any]], ties: list[str], logged: list[str]
) -> dict[str, Any]:
    ldts = quoted(vault.names.ldts)
    return {
        "kind": "first_seen",
        "parents": list(dict.fromkeys(feed["changes"] for feed in feeds)),
        "key": key,
        "feeds": feeds,
        "ties": ties,
        "grain": [key],
        "time": ldts,
        "touches": [key, ldts, *logged],
        "indexed": logged,
    }


def is_direct(satellite: SourceSatellite) -> bool:
    """Whether a parent's newest source row always wins, so that older ones need no look."""
    source, parent = satellite.source, satellite.parent
    if satellite.multi_active or satellite.driving_key:
        return False
    hubs = [parent] if isinstance(parent, Hub) else parent.members.values()
    is_source_key = set(satellite.parent_columns) == set(source.key) and not any(hub.ignore_case for hub in hubs)
    return is_source_key or source.kind == "events"


def satellite(vault: Vault, satellite: SourceSatellite) -> dict[str, Any]:
    source, key, ldts = satellite.source, f"hk_{satellite.parent.name}", quoted(vault.names.ldts)
    hashed = [column for column in satellite.columns if column not in source.describing]
    return {
        "parents": [source.changes_table],
        "changes": source.changes_table,
        "source": source.name,
        "has_record_source": source.has_record_source,
        "is_snapshot": source.kind == "snapshot",
        "is_direct": is_direct(satellite),
        "has_row_key": follows_one_row(satellite),
        "sees_every_change": is_direct(satellite) and set(source.compared) <= set(hashed),
        "key": key,
        "key_in_source": f"hk_{satellite.via}",
        "row_key": quoted(source.key_column),
        "source_key": names(source.key),
        "driving_key": [f"hk_{role}" for role in satellite.driving_key],
        "sub_key": names(satellite.multi_active),
        "payload": names(satellite.columns),
        "hashed": list(map(value_of, (*satellite.multi_active, *hashed))),
        "grain": [key, ldts, *names(satellite.multi_active)],
        "nullable_grain": names(satellite.multi_active),
        "time": ldts,
        "touches": [key, ldts],
    }


def history(vault: Vault, of: Source | Satellite) -> dict[str, Any]:
    if isinstance(of, Source):
        return {"is_view": True, "refs": [of.changes_table], "key": quoted(of.key_column), "is_change_list": True}
    return {
        "is_view": True,
        "refs": [of.table],
        "key": f"hk_{of.parent.name}",
        "is_multi_active": bool(of.multi_active),
    }
