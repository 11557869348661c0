"""An in-memory DuckDB with a scratch folder, in which deliveries are read."""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.resources import files
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from vault_assets.archive.storage import replacing
from vault_assets.model.sql import sql_literal, sql_name

MAX_LINE_BYTES = 2_000_000
_PARQUET = "format parquet, write_bloom_filter false, dictionary_size_limit 2048, row_group_size 120832"
"""A row group may run over its size by one batch of 2,048 rows, and must still fit one of a DuckDB table's (122,880).
Otherwise a table that is loaded from the file gets tiny groups between its full ones, and DuckDB writes it again."""
_CELLS_PER_BATCH = 500
_MAX_BATCH_BYTES = 1 << 27


def exactly(path: Path) -> str:
    """A path for DuckDB's readers, which would take some of its characters for a pattern."""
    return sql_literal(glob.escape(str(path)))


def parquet(paths: Iterable[Path], *, by_name: bool = False, with_path: bool = False) -> str:
    """`by_name` is for files whose columns differ, and costs memory for each file. `with_path` adds `_path`."""
    options = f"hive_partitioning = false, union_by_name = {by_name}" + (", filename = '_path'" if with_path else "")
    return f"(from read_parquet([{', '.join(map(exactly, paths))}], {options}))"


def text_lines(path: Path) -> str:
    """A file's lines, as the column `line`. An empty one is NULL."""
    return f"""read_csv(
        {exactly(path)}, auto_detect = false, header = false, columns = {{line: 'varchar'}}, delim = '\ufdd1',
        quote = '', escape = '', max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false)"""


def is_about_input(error: duckdb.Error) -> bool:
    """Whether DuckDB could not parse what it was given to read. Only a reader may ask, about its own query.

    Any other error is a fault of the machine or of this product, and must hold no file.
    """
    of_parsers = (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException)
    return isinstance(error, of_parsers) or type(error) is duckdb.Error


class ScratchDb:
    """It names each table and file itself, so nobody can find, or overwrite, another's work by its name.

    The database is opened when it is first used.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, count()
        self.made: list[str | Path] = []

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(self.folder / "swap")}
        if limit := os.environ.get("VAULT_MEMORY_LIMIT"):
            settings["memory_limit"] = limit
        db = duckdb.connect(config=settings)
        db.execute("set enable_progress_bar = false; set timezone = 'UTC'; set enable_external_file_cache = false")
        db.execute("set disabled_optimizers = 'in_clause'")  # it would make a join of each column's list of NULL words
        for macros in ("typing/values.sql", "typing/encodings.sql", "readers/json.sql"):
            db.execute(files(__package__).joinpath(macros).read_text(encoding="utf-8"))
        return db

    def close(self) -> None:
        """The next use opens a new database."""
        if db := vars(self).pop("db", None):
            db.close()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def value(self, sql: str) -> Any:
        return self.row(sql)[0]

    def has_rows(self, sql: str) -> bool:
        return bool(self.rows(f"select 1 from ({sql}) limit 1"))

    def table(self, query: str) -> str:
        """Keep a query's rows, in their order, and give the table's name."""
        self.db.execute(f"create table {(name := f'_table_{next(self.numbers)}')} as {query}")
        self.made.append(name)
        return name

    def file(self, suffix: str = "") -> Path:
        """A path that nothing else uses."""
        self.made.append(path := self.folder / f"{next(self.numbers)}{suffix}")
        return path

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """The tables and files that are made within the block are removed at its end."""
        start = len(self.made)
        try:
            yield
        finally:
            made, self.made = self.made[start:], self.made[:start]
            for each in made:
                if isinstance(each, str):
                    self.db.execute(f"drop table {each}")
                else:
                    shutil.rmtree(each) if each.is_dir() else each.unlink(missing_ok=True)

    def load(self, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> str:
        """Make a table of Python rows, without holding them all in memory."""
        path, remaining = self.file(".jsonl"), iter(rows)
        with path.open("w", encoding="utf-8") as file:
            while batch := list(islice(remaining, max(1, _CELLS_PER_BATCH // len(columns)))):
                file.write(json.dumps({"rows": batch}, default=str) + "\n")
        values = ", ".join(
            f"cast(_cells[{number}] as {type}) as {sql_name(column)}"
            for number, (column, type) in enumerate(columns.items(), start=1)
        )
        size = max(1 << 24, min(path.stat().st_size, _MAX_BATCH_BYTES))
        return self.table(f"""
            select {values} from (
                select unnest(rows) as _cells
                from read_json({exactly(path)}, columns = {{rows: 'varchar[][]'}}, format = 'newline_delimited',
                    hive_partitioning = false, maximum_object_size = {size})
            )""")

    def save(self, query: str, path: Path) -> None:
        with replacing(path) as draft:
            self.db.execute(f"copy ({query}) to {sql_literal(draft)} ({_PARQUET}, use_tmp_file false)")

    def save_apart(self, query: str, column: str, paths: Mapping[int, Path]) -> None:
        """A file for each value of the column."""
        folder, options = self.file(), f"{_PARQUET}, partition_by ({column}), write_partition_columns true"
        self.db.execute(f"set partitioned_write_max_open_files = {len(paths) + 1}")
        self.db.execute(f"copy ({query}) to {sql_literal(folder)} ({options})")
        for value, path in paths.items():
            [written] = (folder / f"{column}={value}").iterdir()
            with replacing(path) as draft:
                shutil.move(written, draft)


@contextmanager
def scratch_db(parent: Path | None = None) -> Iterator[ScratchDb]:
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent) as folder:
        scratch = ScratchDb(Path(folder))
        try:
            yield scratch
        finally:
            scratch.close()
