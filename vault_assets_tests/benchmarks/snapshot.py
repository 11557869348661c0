"""A daily CSV snapshot to full history in DuckDB, beside `dbt snapshot`; and dlt, if DLT_PYTHON has it."""

import json
import os
import shutil

import duckdb

from vault_assets_tests.benchmarks.measuring import report, report_figure, timed_command, timed_run, typical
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


def one_size(folder, label, repeats, target, *, with_dlt=False, in_detail=False, **shape):
    data, peer, days = Snapshots(folder, **shape), folder / "peer", []
    for name, content in DBT_PROJECT.items():
        (peer / name).parent.mkdir(parents=True, exist_ok=True)
        (peer / name).write_text(content)
    dlt = with_dlt and os.environ.get("DLT_PYTHON")
    dlt_settings = {
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "DLT_DATA_DIR": str(peer),
    }
    for _ in range(1 + repeats):
        size, disk = data.deliver().stat().st_size, data.disk()
        timings = [timed_run(data.vault), timed_command(peer, BIN / "dbt", "snapshot")]
        timings += [timed_command(peer, dlt, "-c", DLT, **dlt_settings)] if dlt else []
        days.append((*timings, (data.disk() - disk) / size))
    data.assert_same_history("peer.duckdb", "history")
    ours, by_dbt, *by_dlt = (typical(column) for column in list(zip(*days[1:], strict=True))[:-1])
    report(label, ours, "`dbt snapshot`", by_dbt.own, **target)
    if by_dlt:
        data.assert_same_history("dlt.duckdb", "loaded.history")
        report(label, ours, "dlt's scd2", by_dlt[0].own)
    if in_detail:
        report("Its first day", days[0][0], "`dbt snapshot`", days[0][1].own, at_most=2)
        report_figure(
            "Disk that one more day adds, to the file's size", sum(day[-1] for day in days[1:]) / repeats, 0.1
        )
    shutil.rmtree(folder)


def compare(folder, size):
    rows, level = size.rows, {"at_most": 1}
    one_size(
        folder / "a",
        f"A CSV snapshot of {10 * rows:,} rows, 1% changed",
        size.repeats,
        {"faster": 2},
        in_detail=True,
        rows=10 * rows,
    )
    one_size(folder / "b", f"The same at {rows:,} rows", size.repeats, level, with_dlt=True, rows=rows)
    one_size(folder / "c", f"At {rows // 4:,} rows of 50 columns", size.repeats, level, rows=rows // 4, width=50)
    one_size(
        folder / "d",
        f"At {rows:,} rows of 9 columns, shuffled, 50% changed",
        1,
        {},
        rows=rows,
        width=9,
        percent=50,
        is_shuffled=True,
    )
