"""The resource by which a user's own assets open a DuckDB warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import duckdb

from vault_assets.archive.lock import locked
from vault_assets.engines.base import TIMEOUT_SECONDS
from vault_assets.engines.duckdb import open_duckdb
from vault_assets.model.project import Project


class VaultWarehouse(dg.ConfigurableResource["VaultWarehouse"]):
    """Used like dagster-duckdb's resource. It takes turns with the vault's runs, however long one takes."""

    database: str
    project_dir: str

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        log = dg.get_dagster_logger().info
        with (
            locked(Project(Path(self.project_dir)), log),
            open_duckdb(Path(self.database), log, read_only=False, timeout=TIMEOUT_SECONDS) as connection,
        ):
            yield connection
