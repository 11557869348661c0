"""Time real runs and baselines, and print them as a Markdown table."""

import json
import os
import shutil
import subprocess
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

import dagster as dg
import duckdb

from vault_assets_tests.harness import BIN

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Size:
    keys: int
    days: int
    later_days: int
    rows: int
    """Of the CSV snapshot."""
    waiting: int
    sources: int
    files: int
    """For each of those sources."""
    repeats: int


@dataclass(frozen=True)
class Timing:
    own: float
    whole: float | None = None
    megabytes: float | None = None


def typical(timings):
    return sorted(timings := list(timings), key=lambda timing: timing.own)[len(timings) // 2]


def timed_command(folder, *command, **environment):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    assert done.returncode == 0, done.stderr[-5000:]
    return Timing(seconds, seconds, int(done.stdout) / 1024)


def dagster_home(vault):
    home = vault.folder / "home"
    home.mkdir(exist_ok=True)
    shutil.copy(vault.folder / "dagster.yaml", home)
    return str(home)


def timed_run(vault, selection="*", own=(), **config):
    """`dagster asset materialize`, with its checks. The own time is that of the assets in `own`, or else the whole."""
    home, settings = dagster_home(vault), json.dumps({"ops": {"vault": {"config": config}}})
    command = ["asset", "materialize", "-m", "vault_assets", "--select", selection, "--config-json", settings]
    whole = timed_command(vault.folder, BIN / "dagster", *command, DAGSTER_HOME=home)
    with dg.DagsterInstance.from_config(home) as instance:
        [run] = instance.get_runs(limit=1)
        events = [entry.dagster_event for entry in instance.all_logs(run.run_id) if entry.is_dagster_event]
    checks = [event.event_specific_data for event in events if event.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert all(check.passed for check in checks)
    built = {event.asset_key.to_user_string(): event for event in events if event.is_step_materialization}
    seconds = [built[asset].materialization.metadata["seconds"].value for asset in own]
    return Timing(sum(seconds) or whole.own, whole.whole, whole.megabytes)


@contextmanager
def beside(project):
    """A DuckDB file of its own, which reads the vault's tables."""
    file, warehouse = project.data / "baseline.duckdb", project.data / "warehouse.duckdb"
    with duckdb.connect(file, config={"autoinstall_known_extensions": False}) as db:
        db.execute(f"attach '{warehouse}' (read_only); set search_path = 'baseline.main,warehouse.main'")
        db.execute("set enable_progress_bar = false")
        yield db


def timed_sql(project, sql, repeats=1):
    with beside(project) as db:
        return median(timeit.repeat(lambda: db.execute(sql).fetchall(), number=1, repeat=repeats))


def timed_load(project, sql, repeats=1):
    """Each in a new process, as the product's loads are: a process that has its memory already is faster."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return median(pool.submit(timed_sql, project, sql).result() for _ in range(repeats))


def assert_same_rows(project, columns, first, second):
    with beside(project) as db:
        found = [db.sql(f"select count(*), sum(hash({columns})) from {each}").fetchall() for each in (first, second)]
    assert found[0] == found[1] and found[0][0][0], f"{first} and {second} differ"


def report_header():
    print("| Work | Time | Compared with | Its time | Ratio | Target | Whole run | Peak memory |\n" + "|---" * 8 + "|")


def report(work, timing, baseline="", seconds=None, *, faster=None, at_most=None):
    """Without a baseline, `at_most` is in seconds."""
    if faster:
        ratio, target, is_met = (
            f"{seconds / timing.own:.1f}x faster",
            f"{faster}x faster",
            seconds / timing.own >= faster,
        )
    elif seconds:
        ratio, target, is_met = f"{timing.own / seconds:.1f}x", f"within {at_most}x", timing.own / seconds <= at_most
    else:
        ratio, target, is_met = "", f"within {at_most} s", timing.own <= at_most
    cells = [
        work,
        _seconds(timing.own),
        baseline,
        _seconds(seconds),
        ratio,
        target + ("" if is_met else ": **missed**"),
    ]
    cells += [_seconds(timing.whole), f"{timing.megabytes:,.0f} MB" if timing.megabytes else ""]
    print(f"| {' | '.join(cells)} |", flush=True)


def _seconds(seconds):
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 1}f} s" if seconds else ""
