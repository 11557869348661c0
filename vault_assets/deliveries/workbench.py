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

from vault_assets.deliveries.storage import replacing

MAX_LINE_BYTES = 2_000_000


def text(value: object) -> str:
    """A SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def exactly(path: Path) -> str:
    """A path for DuckDB's readers, which would take some of its characters for a pattern."""
    return text(glob.escape(str(path)))


def parquet(paths: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(exactly, paths))}], hive_partitioning = false, union_by_name = true)"


class Workbench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(self.scratch / "swap")}
        if limit := os.environ.get("VAULT_MEMORY_LIMIT"):
            settings["memory_limit"] = limit
        db = duckdb.connect(config=settings)
        db.execute("set enable_progress_bar = false; set timezone = 'UTC'; set enable_external_file_cache = false")
        db.execute(files(__package__).joinpath("values.sql").read_text(encoding="utf-8"))
        return db

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def load(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Make a table of Python rows, without holding them all in memory."""
        path = self.scratch / "rows.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for row in rows:
                file.write(json.dumps(dict(zip(columns, row, strict=True)), default=str) + "\n")
        types = ", ".join(f"{text(column)}: {text(type)}" for column, type in columns.items())
        self.db.execute(
            f"create or replace table {table} as from read_json({exactly(path)}, columns = {{{types}}}, "
            "format = 'newline_delimited', hive_partitioning = false)"
        )

    def save(self, query: str, path: Path) -> None:
        with replacing(path) as draft:
            options = "format parquet, use_tmp_file false, write_bloom_filter false, dictionary_size_limit 2048"
            self.db.execute(f"copy ({query}) to {text(draft)} ({options})")


@contextmanager
def workbench(parent: Path | None = None) -> Iterator[Workbench]:
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent) as scratch:
        bench = Workbench(Path(scratch))
        try:
            yield bench
        finally:
            if "db" in vars(bench):
                bench.db.close()
