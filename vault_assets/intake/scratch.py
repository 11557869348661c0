"""An in-memory DuckDB with a scratch folder, in which deliveries are read."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from vault_assets.archive.storage import replacing
from vault_assets.model.sql import sql_literal

MAX_LINE_BYTES = 2_000_000


def exactly(path: Path) -> str:
    """A path for DuckDB's readers, which would take some of its characters for a pattern."""
    return sql_literal(glob.escape(str(path)))


def parquet(paths: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(exactly, paths))}], hive_partitioning = false, union_by_name = true)"


class ScratchDb:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(self.folder / "swap")}
        if limit := os.environ.get("VAULT_MEMORY_LIMIT"):
            settings["memory_limit"] = limit
        db = duckdb.connect(config=settings)
        db.execute("set enable_progress_bar = false; set timezone = 'UTC'; set enable_external_file_cache = false")
        db.execute(files(__package__).joinpath("typing/values.sql").read_text(encoding="utf-8"))
        return db

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def load(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Make a table of Python rows, without holding them all in memory."""
        path = self.folder / "rows.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for row in rows:
                file.write(json.dumps(dict(zip(columns, row, strict=True)), default=str) + "\n")
        types = ", ".join(f"{sql_literal(column)}: {sql_literal(type)}" for column, type in columns.items())
        self.db.execute(
            f"create or replace table {table} as from read_json({exactly(path)}, columns = {{{types}}}, "
            "format = 'newline_delimited', hive_partitioning = false)"
        )

    def save(self, query: str, path: Path) -> None:
        with replacing(path) as draft:
            options = "format parquet, use_tmp_file false, write_bloom_filter false, dictionary_size_limit 2048"
            self.db.execute(f"copy ({query}) to {sql_literal(draft)} ({options})")


@contextmanager
def scratch_db(parent: Path | None = None) -> Iterator[ScratchDb]:
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent) as folder:
        scratch = ScratchDb(Path(folder))
        try:
            yield scratch
        finally:
            if "db" in vars(scratch):
                scratch.db.close()
