"""What `dagster dev` and `-m vault_assets` serve: the definitions of the vault in the working folder."""

import atexit
import gc
import sys

import dagster as dg

from vault_assets import GC_THRESHOLD
from vault_assets.defs import build_definitions
from vault_assets.defs.failures import is_at_command_line
from vault_assets.model.errors import VaultError


@dg.definitions
def definitions() -> dg.Definitions:
    """A function, so that a tool that only lists the package's contents, as `dg` does, loads no vault."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # spares the last collection
    try:
        return dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))
    except VaultError as error:
        if is_at_command_line():
            sys.exit(str(error))
        raise error.with_traceback(None) from None
