"""A PIT over three satellites that change for 1%, 10% and 30% of the keys each day."""

import json
import os
import shutil
import time
from dataclasses import replace
from datetime import date, timedelta
from unittest.mock import patch

import duckdb

from vault_assets_tests.benchmarks import baselines
from vault_assets_tests.benchmarks.measuring import (
    Timing,
    assert_same_rows,
    report,
    timed_load,
    timed_run,
    timed_sql,
    typical,
)
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.servers import as_variables, postgres

SERVER_SETTINGS = "-c shared_buffers=2GB -c work_mem=256MB -c max_wal_size=8GB"
RATES = dict(zip(baselines.SATELLITES, (1, 10, 30), strict=True))


def date_of(day):
    return date(2025, 1, 1) + timedelta(days=day - 1)


class Workload:
    def __init__(self, folder, size):
        self.vault, self.size, self.day = Sandbox(folder), size, 0

    def deliver_until(self, last):
        """All keys come on the first day. A hash of key, day and source says which change later."""
        columns = {"id": "integer", "at": "timestamp", "v": "integer"}
        source = {"kind": "changes", "key": ["id"], "time": "at", "columns": columns, "hubs": {"thing": ["id"]}}
        model = {
            "sources": dict.fromkeys(RATES, source),
            "hubs": {"thing": {"key": ["id"]}},
            "satellites": {name: {"parent": "thing", "source": name, "columns": ["v"]} for name in RATES},
            "snapshots": {"daily": {"every": "day", "start": str(date_of(1)), "end": str(date_of(last))}},
            "pits": {"thing": {"parent": "thing", "snapshots": "daily", "satellites": list(RATES)}},
        }
        self.vault.model(json.dumps(model))
        for name, rate in RATES.items():
            path = self.vault.drop(f"{name}/{date_of(last)}.parquet", b"")
            duckdb.sql(f"""
                select id, timestamp '{date_of(0)} 06:00' + to_days(v::integer) as "at", v
                from range({self.day + 1}, {last + 1}) as days (v), range({self.size.keys}) as keys (id)
                where v = 1 or hash((id * 1000 + v) * 100 + {rate}) % 100 < {rate}""").to_parquet(str(path))
            os.utime(path, (0, 0))
        self.day = last

    def first_build(self):
        self.deliver_until(self.size.days)
        timed_run(self.vault, "*sat_slow_history,*sat_medium_history,*sat_fast_history,hub_thing,snap_daily")
        return self.repeat(lambda _: None, "pit_thing", ["pit_thing"], full_refresh=True)

    def one_more_day(self):
        return self.repeat(lambda _: self.deliver_until(self.day + 1))

    def repeat(self, prepare, selection="*", own=(), **config):
        runs = range(self.size.repeats)
        return typical(prepare(n) or timed_run(self.vault, selection, own, **config) for n in runs)

    def verify(self):
        assert_same_rows(self.vault.project, baselines.COLUMNS, "pit_thing", f"({baselines.RANGE_JOIN})")


def compare(folder, size):
    workload = Workload(folder / "usual", size)
    first, project = workload.first_build(), workload.vault.project
    seconds = timed_load(project, f"create or replace table built as {baselines.RANGE_JOIN}", size.repeats)
    assert_same_rows(project, baselines.COLUMNS, "pit_thing", "built")
    report("A PIT's model, first build", first, "`range_join`", seconds, faster=4)

    sdts = f"{date_of(size.days * 3 // 4)} 23:59:59.999999"
    queries = baselines.mart_by_pit(sdts), baselines.mart_by_ranges(sdts)
    assert_same_rows(project, "totals", *(f"({query}) as totals" for query in queries))
    by_pit, by_ranges = (timed_sql(project, query, 3 * size.repeats) for query in queries)
    report("A mart's query for one snapshot", Timing(by_pit), "end-dated satellites", by_ranges)

    timed_run(workload.vault)
    more = workload.one_more_day()
    report(f"One more PIT day, after {size.days}", more)
    workload.deliver_until(size.later_days)
    timed_run(workload.vault)
    later = workload.one_more_day()
    workload.verify()
    report(f"One more PIT day, after {size.later_days}", later, f"after {size.days}", more.own, at_most=1.2)
    shutil.rmtree(workload.vault.folder)

    larger = Workload(folder / "larger", replace(size, keys=10 * size.keys, repeats=1)).first_build()
    report("A PIT's model, first build at ten times the size", larger, "the usual size", first.own, at_most=12)


def on_postgres(folder, size):
    with postgres(SERVER_SETTINGS) as url, patch.dict(os.environ, as_variables(url), DBT_TARGET="postgres"):
        workload = Workload(folder, replace(size, repeats=1))
        first, vault = workload.first_build(), workload.vault

        def timed_baseline(sql):
            started = time.perf_counter()
            vault.rows(sql)
            seconds = time.perf_counter() - started
            digest = f"select count(*), sum(hashtext(row({baselines.COLUMNS})::text)) from"
            assert vault.rows(f"{digest} built") == vault.rows(f"{digest} pit_thing")
            return seconds

        seconds = timed_baseline(f"create table built as {baselines.RANGE_JOIN}; analyze built")
        report("On PostgreSQL: a PIT's model, first build", first, "`range_join`", seconds, faster=4)
        timed_run(vault, "pit_thing_wide")
        more = workload.repeat(lambda _: workload.deliver_until(workload.day + 1), "*", ["pit_thing"])
        seconds = timed_baseline(f"insert into built {baselines.RANGE_JOIN_NEW_ROWS}")
        report("On PostgreSQL: a PIT's model, one more day", more, "`range_join_new_rows`", seconds, faster=30)
