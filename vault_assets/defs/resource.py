"""The resource by which a user's own assets open a DuckDB warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb
from dagster_duckdb import DuckDBResource

from vault_assets.archive.lock import locked
from vault_assets.engines.base import TIMEOUT_SECONDS
from vault_assets.engines.duckdb import open_duckdb
from vault_assets.model.project import Project


class VaultWarehouse(DuckDBResource):
    """dagster-duckdb's resource. It takes turns with the vault's runs, however long one takes."""

    project_dir: str
    connection_config: dict[str, Any] = {"autoinstall_known_extensions": False}

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        log = dg.get_dagster_logger().info
        with locked(Project(Path(self.project_dir)), log):
            # dagster-duckdb gives up on a reader after ten tries, and does not name it.
            open_duckdb(Path(self.database), log, read_only=False, timeout=TIMEOUT_SECONDS).close()
            with super().get_connection() as connection, connection:  # it would leave the file open after an error
                yield connection.execute("set timezone = 'UTC'")
