"""Where the files that dbt reads are.

typed/rows/<source>/<definition>/<id>.parquet    the rows of each loaded delivery; of a snapshot, those that differ
typed/rejects/<source>.parquet                   the rejected rows
typed/rejects-<source>/<source>.parquet          the same with their text, if `config` keeps that from the others
typed/deliveries/<source>.parquet                each ledger entry; it is written last, and says what to load
"""

import shutil
from pathlib import Path

from vault_assets.archive.cache import SourceCache
from vault_assets.model.entities import sql_type
from vault_assets.model.project import Project
from vault_assets.model.tables import DELIVERY_COLUMNS

LISTING_COLUMNS = {column.name: sql_type(column.type) for column in DELIVERY_COLUMNS} | {
    "definition": "varchar",
    "delivery": "varchar",
    "is_history": "boolean",
    "last_ldts": "timestamp(6)",
    "changed_at": "timestamp(6)",
}


def audit_files(project: Project, source: str) -> tuple[Path, Path]:
    return project.typed / "rejects" / f"{source}.parquet", project.typed / "deliveries" / f"{source}.parquet"


def private_rejects_folder(source: str) -> str:
    return f"rejects-{source}"


def private_rejects_file(project: Project, source: str) -> Path:
    return project.typed / private_rejects_folder(source) / f"{source}.parquet"


def rows_folder(project: Project, source: str, definition: str = "") -> Path:
    return project.typed / "rows" / source / definition


def remove_cache(project: Project, source: str) -> None:
    """All that was made from the source's archive."""
    for folder in (SourceCache(project, source).folder, rows_folder(project, source)):
        shutil.rmtree(folder, ignore_errors=True)
    for path in (*audit_files(project, source), private_rejects_file(project, source)):
        path.unlink(missing_ok=True)
