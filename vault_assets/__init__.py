"""A Data Vault on Dagster, dbt and DuckDB.

Everything here is imported on first use, so that the `vault` command does not wait for Dagster.
"""

import atexit
import gc
import sys
from typing import TYPE_CHECKING, Any

from vault_assets.model.errors import VaultError

if TYPE_CHECKING:
    from vault_assets.defs import build_definitions
    from vault_assets.queries.tables import read_table

__all__ = ["VaultError", "build_definitions", "read_table"]

GC_THRESHOLD = 200_000
"""dbt and Dagster make millions of lasting objects. At Python's default, the collector scans them over and over."""


def __dir__() -> list[str]:
    return [*__all__, "definitions"]


def __getattr__(name: str) -> Any:
    if name == "read_table":
        from vault_assets.queries.tables import read_table

        return read_table
    if name == "build_definitions":
        from vault_assets.defs import build_definitions

        return build_definitions
    if name == "definitions":
        return globals().setdefault(name, _served_definitions())
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _served_definitions() -> Any:
    """What `dagster dev` and `-m vault_assets` find."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # spares the last collection
    import dagster as dg

    from vault_assets.defs import build_definitions

    try:
        return dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))
    except VaultError as error:
        if sys.argv[1:2] in (["asset"], ["job"]):  # at the command line, the message alone
            sys.exit(str(error))
        raise error.with_traceback(None) from None
