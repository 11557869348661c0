"""Whatever stops a run, no table is left half loaded, and the next run ends in the right tables."""

import multiprocessing
import os
import resource
import shutil
import signal
from collections import Counter
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest

from vault_assets_tests.harness import Sandbox, day, end_of, md5, on_postgres
from vault_assets_tests.runs.statements import before_each_write

pytestmark = pytest.mark.slow

MODEL = """
sources:
  a: {kind: snapshot, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
hubs: {thing: {key: [id]}}
snapshots: {daily: {every: day, start: 2026-01-01, end: 2026-01-03}}
satellites:
  a: {parent: thing, source: a, columns: [v]}
pits:
  a: {parent: thing, snapshots: daily, satellites: [a]}
"""


def drop(vault, number, value, others=0):
    rows = "".join(f"other {n},{md5(f'{n} {number}')}\n" for n in range(others))
    vault.drop(f"a/2026-01-0{number}.csv", f"id,v\nkey,{value}\n{value},x\n{rows}")


def loaded_then_late_news(folder, model=MODEL, others=0):
    """The next run has all kinds of work: a late delivery, a correction, a new one and a new snapshot."""
    vault = Sandbox(folder, model)
    drop(vault, 1, "A"), drop(vault, 3, "mistake")
    vault.run()
    drop(vault, 2, "B", others), drop(vault, 3, "A", others), drop(vault, 4, "C", others)
    vault.edit("end: 2026-01-03", "end: 2026-01-04")
    return vault


def assert_right(vault, pit="pit_a", satellite="sat_a"):
    assert vault.rows(f"""
        select pit.sdts, sat.ldts, sat.v from {pit} pit
        join {satellite} sat on sat.hk_thing = pit.hk_{satellite} and sat.ldts = pit.ldts_{satellite}
        where pit.hk_thing in (uuid '{md5("key")}', uuid '{md5("mistake")}') order by 1""") == [
        (end_of(number), day(number), value) for number, value in enumerate("ABAC", start=1)
    ]


@pytest.mark.conformance
def test_a_load_cut_short_between_any_two_statements(tmp_path):
    """Satellite n and PIT n each stop after n writes. One more PIT reads all of those satellites."""
    cuts = {f"sat_s{n}": n for n in range(1, 4)} | {f"pit_p{n}": n for n in range(1, 7 if on_postgres() else 5)}
    satellites = [table[4:] for table in cuts if table.startswith("sat")]
    model = MODEL.replace(
        "pits:", "".join(f"  {s}: {{parent: thing, source: a, columns: [v]}}\n" for s in satellites) + "pits:"
    )
    for pit, reads in (
        {table[4:]: "a" for table in cuts if table.startswith("pit")} | {"all": ", ".join(satellites)}
    ).items():
        model += f"  {pit}: {{parent: thing, snapshots: daily, satellites: [{reads}]}}\n"
    vault, writes = loaded_then_late_news(tmp_path, model), Counter()

    def cut(table, _):
        if writes[table] == cuts.get(table):
            raise ConnectionError("cut short")
        writes[table] += 1

    with before_each_write(cut):
        assert "sat_s1 failed" in vault.run(succeeds=False).error
    assert writes["sat_a"] <= 4 and writes["pit_a"] <= len(cuts) - 2, "a gap between two writes is not tried"
    vault.run()
    tables = vault.tables()
    for table in cuts:
        assert tables[table] == tables[f"{table[:3]}_a"], table
    for satellite in satellites:
        assert_right(vault, "pit_all", f"sat_{satellite}")


def run_until(vault, last_step):
    """Run, and die by SIGKILL before that step. A step is a write of dbt's or a rename under data/."""
    numbers, replace = count(1), os.replace

    def step(*_):
        if next(numbers) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def rename(draft, path):
        if Path(path).is_relative_to(vault.project.data):
            step()
        replace(draft, path)

    with before_each_write(step), patch("os.replace", rename):
        vault.run()


def run_with_space(vault, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1), os.dup2(1, 2)  # the captured output is a file too
    vault.run()


def in_a_process(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "dbt.cli.main", "vault_assets.defs"])
    process = context.Process(target=target, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def assert_survived(vault, faults):
    """Each fault meets the same state."""
    saved, old = shutil.copytree(vault.project.data, vault.folder / "saved"), vault.tables()
    vault.run(["snap_daily", "pit_a"])
    advanced = vault.tables()  # the calendar goes on while a source cannot be taken in
    vault.run()
    assert_right(vault)
    new = vault.tables()
    for fault in faults:
        shutil.rmtree(vault.project.data)
        shutil.copytree(saved, vault.project.data)
        fault()
        stored = {name: rows for name, rows in vault.tables().items() if not name.endswith("_wide")}
        assert [name for name, rows in stored.items() if rows not in (old[name], advanced[name], new[name])] == []
        vault.run()
        assert vault.tables() == new
        assert vault.column("select status from deliveries order by entry") == ["loaded", "replaced", *["loaded"] * 3]


def test_kill_9_at_any_step(tmp_path):
    vault = loaded_then_late_news(tmp_path)
    exit_codes = []

    def kills():
        for step in count(1, 2):
            yield lambda step=step: exit_codes.append(in_a_process(run_until, vault, step))
            if exit_codes[-1] != -signal.SIGKILL:
                return

    assert_survived(vault, kills())
    assert (len(exit_codes) > 15, exit_codes[-1]) == (True, 0)


def test_a_disk_that_fills_up(tmp_path):
    """Files may grow only so far: first the archive's copy fails, then the typed files, then the warehouse."""
    vault, exit_codes = loaded_then_late_news(tmp_path, others=20_000), []
    sizes = (100_000, 990_000, 2_000_000, 5_000_000)
    assert_survived(vault, [lambda n=n: exit_codes.append(in_a_process(run_with_space, vault, n)) for n in sizes])
    assert exit_codes == [1] * len(sizes)


@pytest.mark.cluster
def test_kill_9_on_trino(tmp_path):
    vault = loaded_then_late_news(tmp_path)
    assert in_a_process(die_after_the_merge, vault) == -signal.SIGKILL
    vault.run()
    assert_right(vault)


def die_after_the_merge(vault):
    verbs = []

    def step(table, verb):
        if table == "stg_a_changes":
            if "merge" in verbs:
                os.kill(os.getpid(), signal.SIGKILL)
            verbs.append(verb)

    with before_each_write(step):
        vault.run()


def test_two_runs_at_once_in_two_time_zones(tmp_path):
    vault = loaded_then_late_news(tmp_path)
    runs = []
    for zone in ("Pacific/Auckland", "America/Los_Angeles"):
        vault.environment["TZ"] = zone
        runs.append(vault.materialise_in_background())
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert sum("Waiting for another run" in output for output in outputs) == 1
    assert_right(vault)
    del vault.environment["TZ"]
    tables = vault.tables()
    shutil.rmtree(vault.project.data)
    vault.run()
    assert vault.tables() == tables
