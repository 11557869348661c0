"""A daily CSV snapshot to full history in DuckDB, beside `dbt snapshot`; and dlt, if DLT_PYTHON has it."""

import json
import os
import shutil
from typing import NamedTuple

import duckdb

from vault_assets_tests.benchmarks.measuring import (
    Timing,
    report,
    report_figure,
    timed_command,
    timed_run,
    timed_vault,
    typical,
    write_files,
)
from vault_assets_tests.harness import BIN, Sandbox

TYPES = ("text", "text", "decimal(12,2)", "date")
DBT_PROJECT = {
    "dbt_project.yml": "name: peer\nprofile: peer\nflags: {send_anonymous_usage_stats: false}",
    "profiles.yml": """peer: {target: duckdb, outputs: {duckdb: {type: duckdb, path: peer.duckdb,
        config_options: {autoinstall_known_extensions: false}}}}""",
    "snapshots/history.sql": """
        {% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols='all', hard_deletes='invalidate') }}
        select * from read_csv('../today.csv')
        {% endsnapshot %}""",
}
DLT = """
import dlt, pyarrow.csv
from dlt.sources.helpers.transform import add_row_hash_to_table
rows = dlt.resource([pyarrow.csv.read_csv("../today.csv")], name="history",
    write_disposition={"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"})
rows.add_map(add_row_hash_to_table("row_hash"))
dlt.pipeline("peer", ".", destination=dlt.destinations.duckdb("dlt.duckdb"), dataset_name="loaded").run(rows)
"""


class Snapshots:
    """Each day, a share of the rows gets a new amount."""

    def __init__(self, folder, rows, width=5, percent=1, is_shuffled=False, **sections):
        self.folder, self.rows, self.percent, self.is_shuffled, self.day = folder, rows, percent, is_shuffled, 0
        self.columns = {f"c{number}": TYPES[number % 4] for number in range(width - 1)}
        source = {"kind": "snapshot", "key": "id", "columns": {"id": "integer"} | self.columns, "hubs": {"thing": "id"}}
        satellites = {"thing": {"parent": "thing", "source": "things", "columns": "all"}}
        model = {"sources": {"things": source}, "hubs": {"thing": {"key": "id"}}, "satellites": satellites}
        self.vault = Sandbox(folder, json.dumps(model | sections))

    def deliver(self):
        self.day += 1
        changed = " + ".join(
            ["0", *(f"(hash(id * 100 + {day}) % 100 < {self.percent})::int" for day in range(2, self.day + 1))]
        )
        values = {
            "text": "'Name ' || hash(id, {}) % 100000",
            "decimal(12,2)": f"((hash(id, {{}}) % 1000000 + {changed}) / 100)::decimal(12,2)",
            "date": "date '1950-01-01' + (hash(id, {}) % 20000)::int",
        }
        columns = ", ".join(f"{values[type].format(name[1:])} as {name}" for name, type in self.columns.items())
        order = f"order by hash(id, {self.day})" if self.is_shuffled else ""
        shutil.rmtree(self.vault.root / "landing/things", ignore_errors=True)
        path, today = self.vault.drop(f"things/2026-01-{self.day:02}.csv", ""), self.folder / "today.csv"
        with duckdb.connect() as db:
            db.execute("set enable_progress_bar = false")
            db.sql(f"select id, {columns} from range({self.rows}) as keys (id) {order}").to_csv(str(path))
        os.utime(path, (0, 0))
        today.unlink(missing_ok=True)
        today.hardlink_to(path)
        os.sync()
        return path

    def disk(self):
        return sum({(stat := path.stat()).st_ino: stat.st_size for path in self.vault.project.data.rglob("*")}.values())

    def assert_same_history(self, file, table):
        measures = "select count(*), sum(hash(id::bigint, c0, (c2 * 100)::bigint)) from"
        with duckdb.connect(self.folder / "peer" / file) as db:
            assert db.sql(f"{measures} {table}").fetchall() == self.vault.rows(f"{measures} stg_things_changes")


class Day(NamedTuple):
    ours: Timing
    by_dbt: Timing
    by_dlt: Timing | None
    disk: float
    """What the day adds, as a share of the file's size."""


def load_days(data, count, run, dlt=None):
    write_files(peer := data.folder / "peer", DBT_PROJECT)
    days, for_dlt = [], {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(peer)}
    for _ in range(count):
        size, disk = data.deliver().stat().st_size, data.disk()
        ours, by_dbt = run(data.vault), timed_command(peer, BIN / "dbt", "snapshot")
        by_dlt = timed_command(peer, dlt, "-c", DLT, **for_dlt) if dlt else None
        days.append(Day(ours, by_dbt, by_dlt, (data.disk() - disk) / size))
    data.assert_same_history("peer.duckdb", "history")
    if dlt:
        data.assert_same_history("dlt.duckdb", "loaded.history")
    return days


def large(folder, size):
    data, label = Snapshots(folder / "usual", 10 * size.rows), f"A CSV snapshot of {10 * size.rows:,} rows"
    first, *later = load_days(data, 1 + size.repeats, timed_run)
    ours, by_dbt = typical(day.ours for day in later), typical(day.by_dbt for day in later)
    report(f"{label}, 1% changed", ours, "`dbt snapshot`", by_dbt.own, faster=2)
    report("Its first day", first.ours, "`dbt snapshot`", first.by_dbt.own, at_most=2)
    report_figure("Disk that one more day adds, to the file's size", sum(day.disk for day in later) / len(later), 0.1)
    shutil.rmtree(data.vault.project.data)
    report("Its first day with `VAULT_MEMORY_LIMIT=1GB`", timed_vault(data.vault, "run", VAULT_MEMORY_LIMIT="1GB"))


def compare(folder, size):
    rows, half_changed = size.rows, {"width": 9, "percent": 50, "is_shuffled": True}
    shapes = {
        f"{rows:,} rows, 1% changed": ({"rows": rows}, 1),
        f"{rows // 4:,} rows of 50 columns": ({"rows": rows // 4, "width": 50}, 1),
        f"{rows:,} rows of 9 columns, shuffled, 50% changed": ({"rows": rows} | half_changed, 1.5),
    }
    for number, (label, (shape, at_most)) in enumerate(shapes.items()):
        data, dlt = Snapshots(folder / str(number), **shape), at_most == 1 and os.environ.get("DLT_PYTHON")
        _, *later = load_days(data, 1 + size.repeats, lambda vault: timed_vault(vault, "run"), dlt)
        ours, label = typical(day.ours for day in later), f"`vault run`: {label}"
        report(label, ours, "`dbt snapshot`", typical(day.by_dbt for day in later).own, at_most=at_most)
        if dlt:
            report(label, ours, "dlt's scd2", typical(day.by_dlt for day in later).own, at_most=at_most)
        shutil.rmtree(data.folder)
