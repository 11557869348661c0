"""An in-memory DuckDB with a scratch folder, in which deliveries are read."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.resources import files
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from vault_assets.archive.storage import replacing
from vault_assets.model.sql import sql_literal, sql_name

MAX_LINE_BYTES = 2_000_000
_CELLS_PER_BATCH = 500
_MAX_BATCH_BYTES = 1 << 27


def exactly(path: Path) -> str:
    """A path for DuckDB's readers, which would take some of its characters for a pattern."""
    return sql_literal(glob.escape(str(path)))


def parquet(paths: Iterable[Path], *, by_name: bool = False) -> str:
    """`by_name` is for files whose columns differ. It costs memory for each file."""
    return f"read_parquet([{', '.join(map(exactly, paths))}], hive_partitioning = false, union_by_name = {by_name})"


class ScratchDb:
    """The database is opened when it is first used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(self.folder / "swap")}
        if limit := os.environ.get("VAULT_MEMORY_LIMIT"):
            settings["memory_limit"] = limit
        db = duckdb.connect(config=settings)
        db.execute("set enable_progress_bar = false; set timezone = 'UTC'; set enable_external_file_cache = false")
        for macros in ("typing/values.sql", "typing/encodings.sql", "readers/json.sql"):
            db.execute(files(__package__).joinpath(macros).read_text(encoding="utf-8"))
        return db

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def load(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Make a table of Python rows, without holding them all in memory."""
        path, remaining = self.folder / "rows.jsonl", iter(rows)
        with path.open("w", encoding="utf-8") as file:
            while batch := list(islice(remaining, max(1, _CELLS_PER_BATCH // len(columns)))):
                file.write(json.dumps({"rows": batch}, default=str) + "\n")
        values = ", ".join(
            f"cast(row[{number}] as {type}) as {sql_name(column)}"
            for number, (column, type) in enumerate(columns.items(), start=1)
        )
        size = max(1 << 24, min(path.stat().st_size, _MAX_BATCH_BYTES))
        self.db.execute(f"""
            create or replace table {table} as
            select {values} from (
                select unnest(rows) as row
                from read_json({exactly(path)}, columns = {{rows: 'varchar[][]'}}, format = 'newline_delimited',
                    hive_partitioning = false, maximum_object_size = {size})
            )""")

    def load_csv(self, table: str, columns: Sequence[str], path: Path) -> None:
        """As PostgreSQL's COPY writes it, after a first field that keeps a row of NULLs from being an empty line."""
        fields = ", ".join(f"f{index}: 'varchar'" for index in range(len(columns) + 1))
        named = ", ".join(f"f{index} as {sql_name(name)}" for index, name in enumerate(columns, start=1))
        self.db.execute(f"""
            create or replace table {table} as
            select {named} from read_csv(
                {exactly(path)}, columns = {{{fields}}}, auto_detect = false, header = false, quote = '"', escape = '"',
                new_line = '\\n', allow_quoted_nulls = false, max_line_size = {1 << 25}, hive_partitioning = false)""")

    def drop_tables(self, *tables: str) -> None:
        self.db.execute("; ".join(f"drop table if exists {table}" for table in tables))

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
