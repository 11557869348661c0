"""The dbt tests that go with each generated table. Dagster shows them as asset checks."""

from collections.abc import Iterator
from typing import Any

from vault_assets.codegen.business_vault import versions
from vault_assets.codegen.raw_vault import follows_one_row, hub_feeds, is_direct
from vault_assets.codegen.snapshots import pointer_columns
from vault_assets.codegen.sql import names, quoted
from vault_assets.model.entities import (
    Bridge,
    Column,
    ComputedSatellite,
    Dimension,
    Fact,
    Hub,
    Link,
    Pit,
    Satellite,
    Source,
    SourceSatellite,
    UserModel,
    Vault,
)
from vault_assets.model.tables import Table

VAULT_TAG, TAG = "vault", "vault_check"
IMPLIED_TAG = "vault_implied"
"""Marks a check whose truth follows from how the loader writes. A run that loads the table need not read it again."""
Check = dict[str, dict[str, Any]]


def checks_of(vault: Vault, table: Table, argument: dict[str, Any]) -> Iterator[Check]:
    def check(
        test: str, description: str, severity: str = "error", is_implied: bool = False, **arguments: Any
    ) -> Check:
        meta = {"description": description, "scoped_by": arguments.get("changes") if test == "rebuilds" else None}
        config = {"severity": severity, "tags": [VAULT_TAG, TAG, *[IMPLIED_TAG] * is_implied], "meta": meta}
        return {f"vault_{test}": {"name": f"{table.name}_{test}", "arguments": arguments, "config": config}}

    entity = table.entity
    if argument.get("is_view") or table.layer == "audit" or table.kind == "index":
        return
    yield check("unique", "No two rows have the same key.", is_implied=True, columns=argument["grain"])
    if isinstance(entity, ComputedSatellite):
        yield from _checks_of_model(vault, entity)
    elif targets := list(_targets(vault, table)):
        is_implied = not (isinstance(entity, Pit) and isinstance(entity.parent, UserModel))
        yield check("pointers", "Every hash key and pointer finds its row.", is_implied=is_implied, targets=targets)
    if isinstance(entity, Hub) and entity.ignore_case:
        yield check("one_spelling", "No two keys differ only in case.", "warn", feeds=hub_feeds(vault, entity))
    if isinstance(entity, SourceSatellite) and (arguments := _agreement(vault, entity)):
        yield check("rows_agree", "The snapshot's rows for one parent agree.", "warn", **arguments)
    if table.kind == "current" and isinstance(entity, Source) and entity.roles:
        unheld = [column.name for column in unheld_columns(vault, entity)]
        description = "The current rows can be put together again from hubs, links and satellites."
        description += (
            f" No table holds: {', '.join(unheld)}. Add them to a satellite to keep their history." if unheld else ""
        )
        holders = list(_holders(vault, entity))
        is_implied = not unheld and all(_holds_every_row(each) for each in _holding(vault, entity))
        yield check(
            "rebuilds", description, "warn", is_implied, **_live_rows(vault, entity), unheld=unheld, holders=holders
        )


def _checks_of_model(vault: Vault, satellite: ComputedSatellite) -> Iterator[Check]:
    """These look at the user's rows. They lack TAG, so they run with every load, as the user's own tests do."""
    spec, key = satellite.spec, ", ".join([*satellite.spec.key, *satellite.spec.multi_active])
    checks: dict[str, tuple[str, dict[str, Any]]] = {
        "versions": (f"Each row of {spec.model} has a {spec.from_}, and no two with one {key} hold at one time.", {}),
        "known_keys": (
            f"Each {', '.join(spec.key)} of {spec.model} is in {satellite.parent.table}.",
            {"parent": satellite.parent.table},
        ),
    }
    for test, (description, arguments) in checks.items():
        config = {"tags": [VAULT_TAG], "meta": {"description": description}}
        arguments |= {"versions": versions(vault, satellite)}
        yield {f"vault_{test}": {"name": f"{satellite.table}_{test}", "arguments": arguments, "config": config}}


def unheld_columns(vault: Vault, source: Source) -> list[Column]:
    """A role's columns count only if they are tied to the row: they are its key, or in a link."""
    links, satellites = vault.links_of(source), vault.satellites_of(source)
    linked = {member for link in links for member in link.members}
    roles = [role for role in source.roles.values() if role.name in linked or set(role.columns) <= set(source.key)]
    groups = [role.columns for role in roles] + [(*link.child_key, *link.columns) for link in links]
    groups += [(*satellite.multi_active, *satellite.columns) for satellite in satellites]
    held = {column.name for group in groups for column in group}
    return [column for column in source.columns if column.name not in held and column not in source.describing]


def _targets(vault: Vault, table: Table) -> Iterator[dict[str, Any]]:
    def key_of(parent: Hub | Link, column: str | None = None) -> dict[str, Any]:
        return {"table": parent.table, "pairs": [[column or f"hk_{parent.name}", f"hk_{parent.name}"]]}

    entity = table.entity
    if isinstance(entity, Link):
        yield from (key_of(hub, f"hk_{role}") for role, hub in entity.members.items())
    elif isinstance(entity, Satellite | Dimension):
        yield key_of(entity.parent)
    elif isinstance(entity, Fact):
        for role, dimension in entity.dimensions.items():
            yield {"table": dimension.table, "pairs": [[f"hk_{role}_v", f"hk_{dimension.parent.name}_v"]]}
    elif isinstance(entity, Bridge):
        yield from (key_of(step.link, step.link_column) for step in entity.steps)
    elif isinstance(entity, Pit):
        if not isinstance(entity.parent, UserModel):
            yield key_of(entity.parent)
        for pointer in (pointer_columns(vault, pointer) for pointer in entity.pointers):
            if not pointer["is_foreign"]:  # a user's satellite need not have a ghost
                pairs = [[pointer["key"], pointer["satellite_key"]], [pointer["ldts"], quoted(vault.names.ldts)]]
                yield {"table": pointer["table"], "pairs": pairs}


def _live_rows(vault: Vault, source: Source) -> dict[str, str]:
    return {"changes": source.changes_table, "row_key": quoted(source.key_column), "ldts": quoted(vault.names.ldts)}


def _agreement(vault: Vault, satellite: SourceSatellite) -> dict[str, Any] | None:
    parent = f"hk_{satellite.via}"
    columns = names(satellite.columns) + [parent] * bool(satellite.driving_key)
    if satellite.source.kind != "snapshot" or is_direct(satellite) or not columns:
        return None
    keys = [f"hk_{role}" for role in satellite.driving_key] or [parent]
    grouping = {"keys": keys, "sub_key": names(satellite.multi_active), "columns": columns}
    return _live_rows(vault, satellite.source) | grouping


def _holders(vault: Vault, source: Source) -> Iterator[dict[str, Any]]:
    def holder(table: str, parent: str, via: str, columns: tuple[Column, ...] = ()) -> dict[str, Any]:
        compared = names(column for column in columns if column not in source.describing)
        return {"table": table, "key": f"hk_{parent}", "key_in_source": f"hk_{via}", "columns": compared}

    for role in source.roles.values():
        yield holder(role.hub.table, role.hub.name, role.name)
    for link in vault.links_of(source):
        yield holder(link.table, link.name, link.name, link.columns)
    for each, columns in _holding(vault, source).items():
        yield holder(each.table, each.parent.name, each.via, columns) | {"is_satellite": True}


def _holding(vault: Vault, source: Source) -> dict[SourceSatellite, tuple[Column, ...]]:
    """A satellite that keeps one of a parent's rows answers only for the columns that no table holds row by row."""
    satellites = vault.satellites_of(source)
    exact = [each for each in satellites if set(source.key) <= {*each.parent_columns, *each.multi_active}]
    covered = {column.name for link in vault.links_of(source) for column in link.columns}
    covered |= {column.name for each in exact for column in each.columns}
    held = {
        each: tuple(
            column for column in (*each.multi_active, *each.columns) if each in exact or column.name not in covered
        )
        for each in satellites
    }
    return {each: columns for each, columns in held.items() if columns}


def _holds_every_row(satellite: SourceSatellite) -> bool:
    """A link has no row while too many of its members are NULL, so only a hub's satellite surely does."""
    return isinstance(satellite.parent, Hub) and follows_one_row(satellite)
