"""Where each column of a generated table comes from, one step back."""

from collections.abc import Iterable, Iterator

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
from vault_assets.model.tables import Table, wide_keys

Origins = list[tuple[str, str]]
"""Tables and columns. A source's asset is named source/<name>."""


def column_lineage(vault: Vault, table: Table) -> dict[str, Origins]:
    names, lineage = {column.name for column in table.columns}, dict[str, Origins]()
    for column, parent, origin in _edges(vault, table):
        if column in names and (parent, origin) not in lineage.setdefault(column, []):
            lineage[column].append((parent, origin))
    return lineage


Edges = Iterator[tuple[str, str, str]]


def _same(parent: str, names: Iterable[str]) -> Edges:
    return ((name, parent, name) for name in names)


def _edges(vault: Vault, table: Table) -> Edges:
    entity, ldts, sdts = table.entity, vault.names.ldts, vault.names.sdts
    own, audit = [column.name for column in table.columns], (ldts, vault.names.rsrc)
    if isinstance(entity, Source) and table.kind == "changes":
        yield from _changes(vault, entity)
    elif isinstance(entity, Source | Satellite) and table.kind in ("current", "history"):
        parent = entity.changes_table if isinstance(entity, Source) else entity.table
        yield from ((name, parent, ldts if name in (vault.names.ledts, "is_current") else name) for name in own)
    elif isinstance(entity, Hub):
        for source, role in vault.roles_of(entity):
            parts = (
                (name, part.name) for name, part in zip(entity.key, role.parts, strict=True) if isinstance(part, Column)
            )
            yield from ((name, source.changes_table, origin) for name, origin in ((own[0], f"hk_{role.name}"), *parts))
            yield from _same(source.changes_table, audit)
    elif isinstance(entity, Link):
        yield from (edge for source in entity.sources for edge in _same(source.changes_table, own))
    elif isinstance(entity, ComputedSatellite):
        spec = entity.spec
        yield from ((own[0], spec.model, name) for name in spec.key)
        yield from ((ldts, spec.model, name) for name in (spec.from_, spec.to) if name)
        yield from (*_same(spec.model, spec.columns), *(("hashdiff", spec.model, name) for name in spec.columns))
    elif isinstance(entity, Fact):
        yield from _same(entity.source.changes_table, (name for name in own if not name.startswith("hk_")))
        for member, dimension in entity.dimensions.items():
            yield f"hk_{member}_v", dimension.table, f"hk_{dimension.parent.name}_v"
            yield f"hk_{member}_v", entity.source.changes_table, f"hk_{member}"
    elif isinstance(entity, SourceSatellite):
        changes, values = entity.source.changes_table, [each.name for each in (*entity.multi_active, *entity.columns)]
        yield from ((own[0], changes, f"hk_{entity.via}"), ("is_deleted", changes, "change"))
        yield from (*_same(changes, (*audit, *values)), *(("hashdiff", changes, name) for name in values))
    elif isinstance(entity, UserModel):
        yield from (("hk", entity.model, entity.key), (ldts, entity.model, entity.ldts))
    elif isinstance(entity, Pit) and table.kind == "pit":
        key = "hk" if isinstance(entity.parent, UserModel) else entity.key
        yield from ((name, entity.parent.table, key) for name in (entity.key, entity.dimension_key))
        yield from ((name, entity.calendar.table, sdts) for name in (sdts, entity.dimension_key))
        for pointer in entity.pointers:
            satellite = pointer.satellite
            key = "hk" if isinstance(satellite, UserModel) else f"hk_{satellite.parent.name}"
            yield f"hk_sat_{pointer.name}", satellite.table, key
            yield f"{ldts}_sat_{pointer.name}", satellite.table, ldts
    elif isinstance(entity, Pit):
        yield from _same(entity.table, (entity.key, entity.dimension_key, sdts))
        yield "snapshot_date", entity.calendar.table, "snapshot_date"
        satellites = [each.satellite for each in entity.pointers if isinstance(each.satellite, Satellite)]
        yield from _keys_and_values(entity.parent, satellites)
    elif isinstance(entity, Dimension):
        yield from ((name, entity.parent.table, own[1]) for name in own[:2])
        times = ("valid_from", "valid_to", "is_current")
        yield from ((name, satellite.table, ldts) for satellite in entity.satellites for name in times)
        yield from _keys_and_values(entity.parent, entity.satellites)
    elif isinstance(entity, Bridge):
        yield sdts, entity.calendar.table, sdts
        yield own[1], entity.steps[0].link.table, f"hk_{entity.steps[0].entry_role}"
        for step in entity.steps:
            yield step.link_column, step.link.table, f"hk_{step.link.name}"
            yield from ((name, step.link.table, f"hk_{role}") for role, name in step.exits.items())


def _changes(vault: Vault, source: Source) -> Edges:
    made_of = {column.name: [column] for column in source.columns}
    made_of |= {f"hk_{role.name}": list(role.columns) for role in source.roles.values()}
    for link in vault.links_of(source):
        made_of[f"hk_{link.name}"] = [
            *(each for role in link.members for each in made_of[f"hk_{role}"]),
            *link.child_key,
        ]
    made_of |= {vault.names.ldts: [*filter(None, [source.time])], "change": [*filter(None, [source.deleted_when])]}
    for name, columns in made_of.items():
        yield from ((name, f"source/{source.name}", column.name) for column in columns if column.store)


def _keys_and_values(parent: Hub | Link | UserModel, satellites: Iterable[Satellite]) -> Edges:
    for column, role, part in wide_keys(parent):
        yield column.name, parent.members[role].table if role and isinstance(parent, Link) else parent.table, part
    for satellite in satellites:
        yield from ((f"{satellite.name}_{each.name}", satellite.table, each.name) for each in satellite.columns)
