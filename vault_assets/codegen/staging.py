"""Macro arguments for the tables that read exported deliveries."""

from typing import Any

from vault_assets.codegen.sql import names, quoted
from vault_assets.intake.export.layout import LISTING_COLUMNS, private_rejects_folder
from vault_assets.intake.typing.columns import keep_flags, tie_breakers, typed_columns
from vault_assets.intake.typing.files import read_definition
from vault_assets.model.entities import Column, Link, Role, Source, Vault, sql_type
from vault_assets.model.sql import sql_literal
from vault_assets.model.tables import REJECT_COLUMNS


def changes(vault: Vault, source: Source) -> dict[str, Any]:
    key, ldts = quoted(source.key_column), quoted(vault.names.ldts)
    hash_keys = {f"hk_{role.name}": _role_key(role) for role in source.roles.values()}
    hash_keys |= {f"hk_{link.name}": _link_key(link, source) for link in vault.links_of(source)}
    return {
        "sources": [source.name],
        "source": source.name,
        "relation": _relation(source),
        "has_record_source": source.has_record_source,
        "has_history": bool(source.spec.history),
        "is_snapshot": source.kind == "snapshot",
        "is_events": source.kind == "events",
        "key": key,
        "row_columns": list(dict.fromkeys([*names(source.columns), key])),
        "compared": names(source.compared),
        "hash_keys": hash_keys,
        "read_definition": read_definition(source),
        "typed_columns": {quoted(name): type for name, type in typed_columns(source).items()},
        "sequence": list(map(quoted, tie_breakers(source))),
        "keep_flags": {quoted(name): quoted(flag) for name, flag in keep_flags(source).items()},
        "listing_columns": LISTING_COLUMNS,
        "grain": [key, ldts, "_seq"],
        "time": ldts,
        "touches": [key, ldts, *hash_keys],
        "indexed": list(hash_keys),
    } | ({"is_private": True} if source.is_private else {})


def _relation(source: Source) -> list[str]:
    """The arguments of dbt's `ref` or `source`, if the source reads one."""
    name = source.spec.model or source.spec.dbt_source
    return name.split(".") if name else []


def current(vault: Vault, source: Source) -> dict[str, Any]:
    key = quoted(source.key_column)
    return {
        "parents": [source.changes_table],
        "changes": source.changes_table,
        "key": key,
        "grain": [key],
        "written_at": quoted(vault.names.ldts),
    }


def deliveries(vault: Vault, _: None) -> dict[str, Any]:
    return _audit(vault, "deliveries", LISTING_COLUMNS, ["source", "entry"])


def rejects(vault: Vault, source: Source | None) -> dict[str, Any]:
    columns = {column.name: sql_type(column.type) for column in REJECT_COLUMNS}
    argument = _audit(vault, "rejects", columns, ["source", "entry", "line"])
    own = source and {"sources": [source.name], "folder": private_rejects_folder(source.name), "is_private": True}
    return argument | (own or {})


def _audit(vault: Vault, folder: str, columns: dict[str, str], grain: list[str]) -> dict[str, Any]:
    return {
        "kind": "audit",
        "sources": list(vault.sources),
        "folder": folder,
        "file_columns": columns,
        "grain": list(map(quoted, grain)),
    }


def value_of(part: Column | str) -> dict[str, Any]:
    if isinstance(part, str):
        return {"value": sql_literal(part), "type": "text"}
    return {"value": quoted(part.name), "type": part.type}


def _is_present(role: Role) -> str:
    return " or ".join(f"{name} is not null" for name in names(role.columns))


def _parts(role: Role) -> list[dict[str, Any]]:
    parts = []
    for part in role.parts:
        value = value_of(part)
        if isinstance(part, str):  # an absent member of a link has no constant either
            value["value"] = f"case when {_is_present(role)} then {value['value']} end"
        parts.append(value | ({"ignore_case": True} if role.hub.ignore_case else {}))
    return parts


def _role_key(role: Role) -> dict[str, Any]:
    return {"is_present": _is_present(role), "parts": _parts(role)}


def _link_key(link: Link, source: Source) -> dict[str, Any]:
    roles = [source.roles[member] for member in link.members]
    present = " + ".join(f"cast({_is_present(role)} as integer)" for role in roles)
    parts = [*(part for role in roles for part in _parts(role)), *map(value_of, link.child_key)]
    # A non-historised link is the only table with its event's values, so it has a row whichever members are NULL.
    return {"is_present": "true" if link.columns else f"{present} >= 2", "parts": parts}
