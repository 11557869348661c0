"""The sensor loads the descendants of fresh sources and nothing else, and loses no change."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import patch

import pytest

from vault_assets.runs.dbt_build import Build
from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.servers import wait_until

pytestmark = pytest.mark.slow

MODEL = """
sources:
  a: {kind: changes, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
  b: {kind: changes, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
  c: {kind: changes, key: [id], columns: {id: text, v: text}, freshness: {warn_after: 26 hours, error_after: 3 days}}
hubs: {thing: {key: [id]}}
satellites:
  a: {parent: thing, source: a, columns: [v]}
snapshots: {once: {at: [2026-02-01]}}
pits:
  thing: {parent: thing, snapshots: once, satellites: [a]}
"""
MART = "select id, cast(a_v as integer) as number from {{ ref('pit_thing_wide') }}"
AUDIT = {"deliveries", "rejects"}
SHARED = {"hub_thing", "pit_thing", "pit_thing_wide", "mart"}


def staged(*sources):
    return {
        name.format(s) for s in sources for name in ("source/{}", "stg_{}_changes", "stg_{}_current", "stg_{}_history")
    }


@pytest.fixture(scope="module")
def loaded(folder):
    return first_load(folder)


def first_load(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("models/marts/mart.sql", "{{ config(materialized='table') }}" + MART)
    vault.drop("a/2026-01-01.csv", "id,v\n1,1\n")
    vault.first = Ticker(vault).load()
    return vault


@pytest.fixture
def ticker(vault):
    return Ticker(vault)


def number(vault):
    return vault.value("select number from mart where id = '1'")


def test_ticks_with_nothing_new_and_a_touched_file_ask_for_no_run(ticker, vault):
    os.utime(vault.root / "landing/a/2026-01-01.csv", (time.time() - 30,) * 2)
    assert [ticker.tick() for _ in range(10)] == [None] * 10
    assert ticker.said.endswith("Skipped: 3 source(s) with nothing new.")


@pytest.mark.conformance
def test_a_fresh_source_runs_its_descendants_alone(tmp_path):
    ticker = Ticker(vault := first_load(tmp_path))
    assert ("snap_once" in vault.first.metadata, number(vault)) == (True, 1)
    vault.drop("c/2026-01-02.csv", "id,v\n1,1\n")
    outcome = ticker.load()
    assert outcome.metadata.keys() == staged("c") | AUDIT
    assert outcome.checks.keys() == {
        *(f"source/c:{name}" for name in ("no_rejected_rows", "no_held_files", "no_drift", "is_fresh")),
        *("deliveries:model_is_loaded", "deliveries:no_stray_files"),
    }
    assert ticker.tick() is None


def test_three_fresh_sources_make_one_run(ticker, vault):
    for source in "abc":
        vault.drop(f"{source}/2026-01-03.csv", "id,v\n1,3\n")
    outcome = ticker.load()
    assert sorted(outcome.materialised) == sorted(staged("a", "b", "c") | AUDIT | SHARED | {"sat_a", "sat_a_history"})
    assert (number(vault), ticker.tick()) == (3, None)


def test_a_change_during_a_run_gets_one_more_run_afterwards(ticker, vault):
    vault.drop("a/2026-01-04.csv", "id,v\n1,4\n")
    request, build, during = ticker.tick(), Build.run, []

    def build_while_a_file_lands(*arguments):
        vault.drop("a/2026-01-05.csv", "id,v\n1,5\n")
        during.extend([ticker.tick(), ticker.said])
        return build(*arguments)

    with patch.object(Build, "run", build_while_a_file_lands):
        ticker.launch(request)
    assert during == [None, "A run is at work. What arrives meanwhile is loaded after it."]
    assert number(vault) == 4
    ticker.load()
    assert (number(vault), ticker.tick()) == (5, None)


def test_retries_slow_down_and_the_work_is_done_once_the_cause_is_gone(ticker, vault):
    vault.rows("create table in_the_way as select 1; drop table mart")
    vault.write("models/marts/mart.sql", "{{ config(materialized='table') }}" + MART + ", needed")
    ticker.load(succeeds=False)
    for pause in (0, 30, 120, 480, 1800, 1800):
        if pause:
            assert ticker.tick(seconds=pause - 5) is None
            assert "Blocked: mart: failed" in ticker.said and "needed does not exist" in ticker.said
        assert ticker.load(succeeds=False, seconds=pause).metadata == {}
    vault.drop("c/2026-01-06.csv", "id,v\n1,6\n")
    assert ticker.load().metadata.keys() == staged("c") | AUDIT

    vault.rows("alter table in_the_way rename to needed")
    assert ticker.load(seconds=1800).metadata.keys() == {"mart"}
    assert number(vault) == 1


def test_an_unreadable_source_is_reported_and_not_retried_while_a_fresh_one_loads(ticker, vault):
    broken = vault.drop("b/2026-01-07.csv", "id,other\n1,7\n")
    vault.drop("a/2026-01-07.csv", "id,v\n1,7\n")
    outcome = ticker.load(succeeds=False)
    assert "b/2026-01-07.csv is held: the header lacks 'v'" in outcome.error
    assert "stg_b_changes" not in outcome.written
    assert (number(vault), ticker.tick(hours=5)) == (7, None)
    assert "Blocked: b/2026-01-07.csv is held" in ticker.said
    vault.drop(broken.relative_to(vault.root / "landing"), "id,v\n1,7\n")
    assert "stg_b_changes" in ticker.load().written


def test_after_a_restart_the_first_tick_loads_what_waits_and_no_more(ticker, vault):
    vault.drop("c/2026-01-08.csv", "id,v\n1,8\n")
    vault.run(["source/c", "stg_c_changes"])
    ticker.restart()
    assert ticker.load().metadata.keys() == {"stg_c_current", "stg_c_history"} | AUDIT


def test_a_tick_a_manual_run_and_a_reader_wait_for_each_other(ticker, vault):
    vault.drop("a/2026-01-10.csv", "id,v\n1,10\n")
    request = ticker.tick()
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()"
    command = [sys.executable, "-c", hold, vault.project.data / "warehouse.duckdb"]
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader,
    ):
        reader.stdout.readline()
        manual = vault.materialise_in_background("source/a*")
        waiting = next(line for line in manual.stdout if "Waiting for warehouse.duckdb" in line)
        automatic = pool.submit(ticker.launch, request)
        wait_until(ticker.instance.get_runs, 60, "the run")
        latest = partial(ticker.instance.all_logs, ticker.instance.get_runs()[0].run_id)
        wait_until(lambda: any("Waiting for another run" in entry.user_message for entry in latest()), 60, "the wait")
        reader.communicate(b"\n")
        output = manual.communicate()[0]
    assert f"(PID {reader.pid})" in waiting
    assert manual.returncode == 0, output
    assert automatic.result().written == set()
    assert number(vault) == 10


def test_a_held_file_leaves_the_other_sources_green(vault):
    vault.drop("b/2026-01-07.csv", "id,other\n1,7\n")
    vault.drop("c/2026-01-07.csv", "id,v\n1,7\n")
    outcome = vault.run(["source/a", "source/b", "source/c"], checks=True, succeeds=False)
    assert (outcome.metadata.keys(), outcome.failed_checks) == ({"source/a", "source/c"}, {"source/b:no_held_files"})


def test_a_source_is_overdue_however_often_it_is_looked_at(ticker, vault):
    vault.drop("c/2026-01-07.csv", "id,v\n1,7\n")
    ticker.load()
    vault.run(["source/c"])
    assert (ticker.tick(hours=25), "Overdue" in ticker.said) == (None, False)
    assert (ticker.tick(hours=27), "Overdue: c: no delivery for more than 26 hour(s)" in ticker.said) == (None, True)


def test_the_daily_checks_write_no_table(ticker, vault):
    outcome = ticker.launch(ticker.tick("daily_checks"))
    assert (outcome.metadata, "pit_thing:pit_thing_pointers" in outcome.checks) == ({}, True)


def test_runs_leave_no_target_folders_behind(vault):
    assert [path.name for path in (vault.root / "target").iterdir()] == ["vault"]


def test_a_changed_macro_makes_the_marts_that_call_it_due(ticker, vault):
    macros = (
        "{% macro factor() %}FACTOR{% endmacro %}{% macro scaled(value) %}{{ value }} * {{ factor() }}{% endmacro %}"
    )
    vault.write("models/marts/mart.sql", MART.replace("cast(a_v as integer)", "{{ scaled('cast(a_v as integer)') }}"))
    for factor in (2, 3):
        vault.write("macros/scaled.sql", macros.replace("FACTOR", str(factor)))
        assert (ticker.load().metadata.keys(), number(vault)) == ({"mart"}, factor)


def test_a_warehouse_that_is_put_back_from_a_backup_catches_up(ticker, vault):
    file = vault.project.data / "warehouse.duckdb"
    backup = file.read_bytes()
    vault.drop("c/2026-01-11.csv", "id,v\n1,11\n")
    ticker.load()
    assert ticker.tick() is None
    file.write_bytes(backup)
    assert ticker.load().written == {"stg_c_changes", "stg_c_current", "deliveries"}
    assert (vault.value("select v from stg_c_current"), ticker.tick()) == ("11", None)


def test_a_deleted_warehouse_is_loaded_again(ticker, vault):
    (vault.project.data / "warehouse.duckdb").unlink()
    assert {"snap_once", "stg_a_changes", "mart"} <= selected(ticker.tick())
