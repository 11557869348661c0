"""The argument of each generated model's macro call. Names and defaults are resolved here, so macros only lay out."""

from collections.abc import Callable
from typing import Any

from vault_assets.codegen import business_vault, raw_vault, snapshots, staging
from vault_assets.codegen.sql import quoted
from vault_assets.model.entities import Vault, sql_type
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.tables import FOREIGN, Table

LOADER_VERSION = 3
"""Raise this when a macro would give other rows: every table is then compared with what it should hold."""

_KINDS: dict[str, Callable[[Vault, Any], dict[str, Any]]] = {
    "changes": staging.changes,
    "current": staging.current,
    "history": raw_vault.history,
    "hub": raw_vault.hub,
    "link": raw_vault.link,
    "satellite": raw_vault.satellite,
    "calendar": snapshots.calendar,
    "index": snapshots.index,
    "pit": snapshots.pit,
    "wide": snapshots.wide,
    "bridge": snapshots.bridge,
    "dimension": business_vault.dimension,
    "computed": business_vault.computed,
    "fact": business_vault.fact,
    "deliveries": staging.deliveries,
    "rejects": staging.rejects,
}


def macro_argument(vault: Vault, table: Table) -> dict[str, Any]:
    """What the materialisation needs of every kind:

    parents   the vault tables whose logs it reads      refs, sources   all that it depends on
    grain     the columns that identify a row           touches         the columns that it logs for its children
    time      the column by which it is rewound         written_at      without one, the time of a row's last change
    indexed   further columns by which rows are looked up
    """
    own = _KINDS[table.kind](vault, table.entity)
    argument = {"kind": table.kind, "parents": [], "refs": own.get("parents", []), "sources": []} | own
    argument["columns"] = {quoted(column.name): column.type for column in table.columns}
    argument["sql_types"] = {column.type: sql_type(column.type) for column in table.columns if column.type != FOREIGN}
    argument |= {"hash": vault.hash} | {key: quoted(name) for key, name in vault.names.model_dump().items()}
    argument["shape"] = fingerprint(list(argument["columns"].items()), argument.get("touches"))
    argument["definition"] = fingerprint(LOADER_VERSION, argument)
    return argument
