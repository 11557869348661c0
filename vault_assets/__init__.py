"""A Data Vault on Dagster, dbt and DuckDB.

Everything here is imported on first use, so that the `vault` command does not wait for Dagster.
"""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vault_assets.model.errors import VaultError

if TYPE_CHECKING:
    from vault_assets.defs import build_definitions
    from vault_assets.defs.component import VaultComponent
    from vault_assets.defs.translator import VaultTranslator
    from vault_assets.queries.tables import read_table

__all__ = ["VaultComponent", "VaultError", "VaultTranslator", "build_definitions", "read_table"]

GC_THRESHOLD = 200_000
"""dbt and Dagster make millions of lasting objects. At Python's default, the collector scans them over and over."""

_MODULES = {
    "VaultComponent": "defs.component",
    "VaultTranslator": "defs.translator",
    "build_definitions": "defs",
    "definitions": "defs.served",
    "read_table": "queries.tables",
}


def __dir__() -> list[str]:
    return [*__all__, "definitions"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    finally:
        gc.set_threshold(*thresholds)
