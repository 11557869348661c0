"""Runs with little data, in which the time goes to starting Dagster and dbt and to each file."""

import shutil
import time
from itertools import count

import dagster as dg

from vault_assets_tests.benchmarks.measuring import Timing, dagster_home, report, timed_command, timed_run, typical
from vault_assets_tests.benchmarks.pit import date_of
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import BIN, Sandbox, many_sources
from vault_assets_tests.servers import dagster_dev, wait_until

_NUMBERS = count()


def a_login():
    number = next(_NUMBERS)
    return (
        f"logins/{number}.csv",
        f"login_id,customer_id,device,logged_in_at\nX{number},C001,d{number},{time.strftime('%F')}\n",
    )


def customers_of(day):
    """A hundred customers, five of whom have moved since the day before."""
    rows = "".join(f"K{key},Name {key},City {(key + day) // 20},1990-01-01,{key}.50\n" for key in range(100))
    return f"customers/{date_of(day)}.csv", f"customer_id,name,city,born,Credit limit\n{rows}"


def waiting(folder, size):
    timings = []
    for deliveries in (1, size.waiting):
        vault = Sandbox(folder / str(deliveries), example=True)
        shutil.rmtree(vault.root / "landing" / "customers")
        vault.drop(*customers_of(0))
        timed_run(vault)
        for day in range(1, deliveries + 1):
            vault.drop(*customers_of(day))
        timings.append(timed_run(vault, "source/customers*"))
        assert vault.value("select count(*) from stg_customers_changes where change = 'change'") == 5 * deliveries
    report(f"{size.waiting} small deliveries waiting", timings[1], "one waiting", timings[0].own, at_most=3)


def one_fresh_source(folder, size):
    repeats = range(size.repeats)
    bare = Sandbox(folder / "bare")
    bare.write("models/one.sql", "select 1 as id")
    bare_runs = [timed_command(bare.root, BIN / "dbt", "run") for _ in range(size.repeats + 1)]

    example = Sandbox(folder / "example", example=True)
    timed_run(example)
    small = typical(example.drop(*a_login()) and timed_run(example, "source/logins*") for _ in repeats)
    report("A run for one small source", small, "`dbt run` of one model", typical(bare_runs[1:]).own, at_most=2)

    large = Sandbox(folder / "large", many_sources(size.sources))
    for source in range(size.sources):
        for day in range(1, size.files + 1):
            large.drop(f"s{source}/{date_of(day)}.csv", f"id,v\n1,{day}\n")
    timed_run(large)
    among = typical(large.drop(f"s1/{n}.csv", f"id,v\n2,{n}\n") and timed_run(large, "source/s1*") for n in repeats)
    report(f"The same among {size.sources} sources", among, "in the example", small.own, at_most=2)

    ticker = Ticker(large)

    def tick():
        started = time.perf_counter()
        assert ticker.tick() is None
        return Timing(time.perf_counter() - started)

    work = f"An idle tick over {size.sources} sources and {size.sources * size.files:,} files"
    report(work, typical(tick() for _ in range(3 * size.repeats)), at_most=0.5)


def drop_to_pit(folder, size):
    vault = Sandbox(folder, example=True)
    timed_run(vault)
    vault.environment["DAGSTER_HOME"] = dagster_home(vault)
    with dagster_dev(vault), dg.DagsterInstance.from_config(dagster_home(vault)) as instance:

        def built_at():
            return instance.get_latest_materialization_event(dg.AssetKey("pit_customer")).timestamp

        def drop(pause):
            wait_until(lambda: all(run.is_finished for run in instance.get_runs()), 120, "the run's end")
            time.sleep(pause)
            (path, content), started = a_login(), time.time()
            vault.write(f"landing/{path}", content)
            wait_until(lambda: built_at() > started, 120, "the PIT")
            return Timing(built_at() - started)

        drop(0)  # the daemon may still be starting
        report("From a dropped file to the PIT", typical(drop(5 + 2 * n) for n in range(size.repeats)), at_most=20)
