"""Trino with Iceberg: a cluster, whose workers read the typed files from shared storage."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from vault_assets.archive.storage import Folder
from vault_assets.engines.base import TIMEOUT_SECONDS, Connection, Copies, Engine, Location, Log
from vault_assets.engines.dbt import profile_of
from vault_assets.engines.private_apis import dbt_connection
from vault_assets.engines.stores import FolderStore, Store
from vault_assets.intake.export.layout import audit_files, private_rejects_file
from vault_assets.intake.typing.files import read_definition
from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal, sql_name

logging.getLogger("trino.auth").setLevel(logging.WARNING)  # or every command would remark on the lack of a keyring


class Trino(Engine):
    needs_clean_up = True
    errors_about_sql = re.compile(
        r"name=(\w*NOT_FOUND|SYNTAX_ERROR|TYPE_MISMATCH|NOT_SUPPORTED|AMBIGUOUS\w*|PERMISSION_DENIED|EXCEEDED\w*|"
        r"REMOTE\w*|PAGE_TRANSPORT\w*|TOO_MANY\w*|NO_NODES\w*)|Connection"
    )

    @contextmanager
    def connect(self, log: Log, *, read_only: bool = False, timeout: float = TIMEOUT_SECONDS) -> Iterator[Connection]:
        from trino.exceptions import Error, HttpError

        try:
            with ExitStack() as stack:
                with profile_of(self.project) as profile:
                    wrapper = stack.enter_context(dbt_connection(profile.credentials))
                yield Connection(wrapper.handle)
        except (Error, HttpError) as error:
            raise VaultError(f"Trino at {self.target.address}: {getattr(error, 'message', error)}") from None

    def create_schemas(self, connection: Connection, tables: Iterable[Location]) -> None:
        super().create_schemas(connection, tables)
        connection.create_schema(os.environ.get("TRINO_FILES_CATALOG", "hive"), f"{self.target.schema_name}_files")

    def checksum_query(self, relation: str, columns: Sequence[str]) -> str:
        return f"select coalesce(to_hex(checksum(row({', '.join(columns)}))), '') from {relation}"

    def store(self) -> Store | None:
        return FolderStore(remote / "shared") if (remote := _typed_folder()) else None

    def handed_over(self, copies: Copies, log: Log) -> set[str]:
        if not (remote := _typed_folder()):
            return set()
        present = (remote / f"rows/{copies.source.name}/{read_definition(copies.source)}").files()
        return {name.removesuffix(".parquet") for name, stat in present.items() if stat.size}

    def hand_over(self, copies: Copies, deliveries: Collection[str], version: str, log: Log) -> None:
        """Trino takes a missing file for one without rows, so the copy is checked before every load."""
        if not (remote := _typed_folder()):
            return
        source, typed, rows = copies.source, self.project.typed, f"rows/{copies.source.name}"
        local, present = Folder(str(typed / rows)).files(), (remote / rows).files()
        wanted = {f"{read_definition(source)}/{id}.parquet" for id in deliveries}
        for name in wanted:
            if name not in present or (name in local and present[name].size != local[name].size):
                remote.store(typed / rows / name, f"{rows}/{name}")
        private = private_rejects_file(self.project, source.name)
        for path in (*([private] if source.is_private else []), *audit_files(self.project, source.name)):
            remote.store(path, path.relative_to(typed).as_posix())
        if not source.is_private and remote.exists(name := private.relative_to(typed).as_posix()):
            remote.remove(name)
        for name in present.keys() - wanted:
            remote.remove(f"{rows}/{name}")

    def key_as_text(self, key: str, hash: str) -> str:
        return super().key_as_text(key, hash) if hash == "md5" else f"to_hex({key})"

    def purge(self, tables: Sequence[Location], log: Log) -> None:
        with self.connect(log) as connection:
            for catalog in {table.database for table in tables}:
                for procedure in ("expire_snapshots", "remove_orphan_files"):
                    connection.rows(f"set session {sql_name(catalog)}.{procedure}_min_retention = '0s'")
            self.clean_up(connection, tables, keep_days=0)

    def clean_up(self, connection: Connection, tables: Iterable[Location], keep_days: int) -> None:
        """Iceberg keeps every version of a table, and each load adds small files. Merge those, and drop the old."""
        retention = f"(retention_threshold => {sql_literal(f'{keep_days}d')})"
        for table in tables:
            for procedure in ("optimize", f"expire_snapshots{retention}", f"remove_orphan_files{retention}"):
                connection.rows(f"alter table {table} execute {procedure}")


def _typed_folder() -> Folder | None:
    return Folder(url) if (url := os.environ.get("VAULT_TYPED_URL")) else None
