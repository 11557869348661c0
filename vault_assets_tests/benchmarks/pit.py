"""A PIT over three satellites that change for 1%, 10% and 30% of the keys each day."""

import json
import os
from datetime import date, timedelta

import duckdb

from vault_assets_tests.benchmarks import baselines
from vault_assets_tests.benchmarks.measuring import (
    Timing,
    assert_same_rows,
    beside,
    report,
    timed_load,
    timed_run,
    timed_sql,
    typical,
)
from vault_assets_tests.harness import Sandbox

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
        return self.repeat(lambda _: None, "pit_thing", full_refresh=True)

    def one_more_snapshot(self):
        return self.repeat(lambda _: self.deliver_until(self.day + 1))

    def late_row(self):
        def deliver(key):
            at = date_of(self.day - self.size.days * 5 // 6)
            self.vault.drop(f"slow/{date_of(self.day)}-late-{key}.csv", f"id,at,v\n{key},{at} 12:00:00,-1\n")

        return self.repeat(deliver, "source/slow*")

    def repeat(self, prepare, selection="*", **config):
        runs = range(self.size.repeats)
        return typical(prepare(n) or timed_run(self.vault, selection, ["pit_thing"], **config) for n in runs)

    def verify(self):
        assert_same_rows(self.vault.project, baselines.COLUMNS, "pit_thing", f"({baselines.RANGE_JOIN})")


def core(folder, size):
    workload = Workload(folder, size)
    timings = {"First PIT build": workload.first_build(), "One more snapshot": workload.one_more_snapshot()}
    timings["One late row"] = workload.late_row()
    workload.verify()
    return timings


def compare(folder, size):
    workload = Workload(folder, size)
    first, project = workload.first_build(), workload.vault.project
    for name, sql, repeats, target in (
        ("`range_join`", baselines.RANGE_JOIN, size.repeats, {"faster": 4}),
        ("`max_join`", baselines.MAX_JOIN, 1, {"faster": 10}),
        ("copying the table", "from pit_thing", size.repeats, {"at_most": 3}),
    ):
        seconds = timed_load(project, f"create or replace table built as {sql}", repeats)
        assert_same_rows(project, baselines.COLUMNS, "pit_thing", "built")
        report("First PIT build", first, name, seconds, **target)

    sdts = f"{date_of(size.days * 3 // 4)} 23:59:59.999999"
    queries = baselines.mart_by_pit(sdts), baselines.mart_by_ranges(sdts)
    assert_same_rows(project, "totals", *(f"({query}) as totals" for query in queries))
    by_pit, by_ranges = (timed_sql(project, query, 3 * size.repeats) for query in queries)
    report("A mart query for one snapshot", Timing(by_pit), "end-dated satellites", by_ranges, faster=5)

    more = workload.one_more_snapshot()
    with beside(project) as db:
        db.execute(
            f"create or replace table built as from ({baselines.RANGE_JOIN}) where sdts < '{date_of(workload.day)}'"
        )
    seconds = timed_load(project, f"insert into built {baselines.RANGE_JOIN_NEW_ROWS}")
    assert_same_rows(project, baselines.COLUMNS, "pit_thing", "built")
    report("One more snapshot", more, "`range_join_new_rows`", seconds, faster=30)
    late = workload.late_row()
    report(f"One late row, {size.days * 5 // 6} days back", late, "one more snapshot", more.own, at_most=2)

    workload.deliver_until(size.later_days)
    timed_run(workload.vault)
    later = workload.one_more_snapshot()
    workload.verify()
    report(f"One more snapshot, after {size.later_days}", later, f"after {size.days}", more.own, at_most=1.5)
