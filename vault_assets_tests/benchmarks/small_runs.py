"""Runs with little data, in which the time goes to starting Dagster and dbt and to each file."""

import time
from itertools import count

import dagster as dg

from vault_assets_tests.benchmarks.measuring import (
    Timing,
    dagster_home,
    report,
    timed_command,
    timed_run,
    timed_vault,
    typical,
)
from vault_assets_tests.harness import BIN, Sandbox, many_sources
from vault_assets_tests.servers import dagster_dev, wait_until

ONLY_REPORTING = """
import dagster as dg

specs = [dg.AssetSpec(f"a{{n}}") for n in range({assets})]
checks = [dg.AssetCheckSpec(f"c{{n}}", asset=f"a{{n % {assets}}}") for n in range({checks})]

@dg.multi_asset(specs=specs, check_specs=checks)
def report():
    yield from (dg.MaterializeResult(asset_key=spec.key) for spec in specs)
    yield from (dg.AssetCheckResult(asset_key=each.asset_key, check_name=each.name, passed=True) for each in checks)

definitions = dg.Definitions([report], executor=dg.in_process_executor)
"""
_NUMBERS = count()


def a_login():
    number = next(_NUMBERS)
    return (
        f"logins/{number}.csv",
        f"login_id,customer_id,device,logged_in_at\nX{number},C001,d{number},{time.strftime('%F')}\n",
    )


def nothing_new(folder, size):
    vault = Sandbox(folder, example=True)
    outcome = vault.run(checks=True)
    (folder / "reporting.py").write_text(
        ONLY_REPORTING.format(assets=len(outcome.metadata), checks=len(outcome.checks))
    )
    command = [BIN / "dagster", "asset", "materialize", "-f", "reporting.py", "--select", "*"]
    timed_run(vault)
    ours = typical(timed_run(vault) for _ in range(size.repeats))
    bare = typical(timed_command(folder, *command, DAGSTER_HOME=dagster_home(vault)) for _ in range(size.repeats))
    peer = "Dagster alone, reporting as much"
    report("Nothing new, in the example", ours, peer, bare.own)
    direct = typical(timed_vault(vault, "run") for _ in range(size.repeats))
    report("`vault run`: nothing new, in the example", direct, peer, bare.own, faster=3)
    for label, run in {"One": timed_run, "`vault run`: one": lambda vault: timed_vault(vault, "run")}.items():
        timings = (vault.drop(*a_login()) and run(vault) for _ in range(size.repeats))
        report(f"{label} small file, in the example", typical(timings))


def unit_tests(folder, size):
    vault, count = Sandbox(folder, example=True), max(size.sources // 5, 2)
    examples = [path.read_text() for path in (vault.root / "tests/vault").glob("*.yml")]
    for number in range(count - len(examples)):
        vault.write(f"tests/vault/more_{number}.yml", examples[number % len(examples)].replace("Hull", f"T{number}"))
    report(f"`vault test`: {count} small tests of the example", timed_vault(vault, "test"), at_most=30)


def many_tables(folder, size):
    """What each table adds, beyond a vault of one source."""
    counts, timings = (1, max(size.sources // 10, 2), size.sources), []
    for sources in counts:
        vault = Sandbox(folder / str(sources), many_sources(sources))
        for source in range(sources):
            vault.drop(f"s{source}/2026-01-01.csv", "id,v\n1,1\n")
        timings.append([timed_run(vault).own, typical(timed_run(vault) for _ in range(size.repeats)).own])
    for index, work in enumerate(("a first build", "a run with nothing new")):
        few, many = (max(timings[n][index] - timings[0][index], 0.001) / (6 * (counts[n] - 1)) for n in (1, 2))
        report(f"Each further table in {work}, of {6 * counts[2]}", Timing(many), f"of {6 * counts[1]}", few, at_most=1)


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
        report("From a dropped file to the PIT", typical(drop(5 + 2 * n) for n in range(size.repeats)), at_most=10)
