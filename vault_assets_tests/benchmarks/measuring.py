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
    sources: int
    files: int
    repeats: int


@dataclass(frozen=True)
class Timing:
    own: float
    megabytes: float | None = None
    whole: float | None = None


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
    return Timing(seconds, int(done.stdout) / 1024)


def dagster_home(vault):
    home = vault.folder / "home"
    home.mkdir(exist_ok=True)
    shutil.copy(vault.folder / "dagster.yaml", home)
    return str(home)


def timed_run(vault, selection="*", own=(), **config):
    """`dagster asset materialize`, with its checks. The own time is that of the assets in `own`, or else the whole."""
    home, settings = dagster_home(vault), json.dumps({"ops": {"vault": {"config": config}}})
    command = ["asset", "materialize", "-m", "vault_assets", "--select", selection, "--config-json", settings]
    whole = timed_command(vault.folder, BIN / "dagster", *command, DAGSTER_HOME=home, **vault.environment)
    with dg.DagsterInstance.from_config(home) as instance:
        [run] = instance.get_runs(limit=1)
        events = [entry.dagster_event for entry in instance.all_logs(run.run_id) if entry.is_dagster_event]
    checks = [event.event_specific_data for event in events if event.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert all(check.passed or check.severity == dg.AssetCheckSeverity.WARN for check in checks)
    built = {event.asset_key.to_user_string(): event for event in events if event.is_step_materialization}
    seconds = [built[asset].materialization.metadata["seconds"].value for asset in own]
    return Timing(sum(seconds) or whole.own, None if own else whole.megabytes, whole.own)


def timed_vault(vault, *arguments, **environment):
    return timed_command(vault.folder, BIN / "vault", *arguments, **vault.environment | environment)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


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
    print("| Work | Time | Peak memory | Beside | Its time | Result | Target |\n" + "|---" * 7 + "|")


def report(work, timing, baseline="", seconds=None, *, faster=None, at_most=None):
    """Without a baseline, `at_most` is in seconds."""
    share = timing.own / seconds if seconds else timing.own
    result = "" if not seconds else f"{1 / share:.1f}x as fast" if faster or share < 1 else f"{share:.1f}x the time"
    target = (
        f"{faster}x as fast" if faster else "" if not at_most else f"{at_most}x the time" if seconds else f"{at_most} s"
    )
    is_missed = share > (1 / faster if faster else at_most or share)
    memory = f"{timing.megabytes / 1024:.1f} GB" if timing.megabytes else ""
    _print_row(work, _seconds(timing.own), memory, baseline, _seconds(seconds), result, target, is_missed=is_missed)


def report_figure(work, share, at_most):
    _print_row(work, "", "", "", "", f"{share:.2f}x", f"{at_most}x", is_missed=share > at_most)


def _print_row(*cells, is_missed):
    print(f"| {' | '.join(cells)}{': **missed**' if is_missed else ''} |", flush=True)


def _seconds(seconds):
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 1}f} s" if seconds else ""
