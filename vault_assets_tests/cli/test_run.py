"""`vault run`."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import dagster as dg
import pytest

from vault_assets.project.parsing import prepare
from vault_assets.project.selection import select_nodes
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import BIN, Sandbox

MODEL = """
sources:
  a: {kind: changes, key: [id], columns: {id: text, n: integer}, hubs: {thing: [id]}}
  b: {kind: changes, key: [id], columns: {id: text}}
hubs: {thing: {key: [id], config: {tags: core}}}
satellites: {n: {parent: thing, source: a, columns: [n]}}
"""


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    vault.drop("a/2026-01-01.csv", "id,n\nk,1\n")
    vault.first = vault.command("vault", "run")
    return vault


def test_a_run_ends_in_a_few_lines_and_the_sensor_only_reports_it(loaded):
    assert (loaded.first.returncode, loaded.first.stdout.splitlines()[0]) == (
        0,
        "Loaded a: 1 file(s), 1 row(s), 0 rejected.",
    )
    assert len(loaded.first.stdout.splitlines()) <= 3
    assert (ticker := Ticker(loaded)).tick() is None
    assert ticker.instance.get_latest_materialization_event(dg.AssetKey("hub_thing"))


def test_with_nothing_new_it_imports_neither_dagster_nor_dbt(vault):
    vault.command("vault", "run")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "vault", "run"], cwd=vault.folder, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.stdout, "duckdb" in imported, imported & {"dagster", "dbt"}) == ("No table changed.\n", True, set())


def test_a_file_that_has_just_landed_is_waited_for_and_a_reject_needs_a_person(vault):
    vault.write("landing/a/2026-01-02.csv", "id,n\nk,2\nl,3\nm,x\n")
    done = vault.command("vault", "run")
    assert (done.returncode, "`vault accept a/2026-01-02.csv`" in done.stdout) == (1, True)
    assert vault.column("select n from stg_a_current order by n") == [2, 3]


@pytest.mark.slow
def test_a_terminal_gets_progress_bars_and_full_refresh_rebuilds(vault):
    main, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [BIN / "vault", "run", "hub_thing", "--full-refresh"]
    with subprocess.Popen(command, cwd=vault.folder, env=environment, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the terminal is closed
            while chunk := os.read(main, 1 << 16):
                shown += chunk
    assert (process.returncode, b"Tables" in shown) == (0, True)


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ("source/b*", {"b", "stg_b_changes", "stg_b_current", "stg_b_history", "deliveries", "rejects"}),
        ("*hub_thing", {"a", "stg_a_changes", "hub_thing"}),
        ("+sat_n+,source/b", {"stg_a_changes", "sat_n", "sat_n_history", "b"}),
        ("group:sources", {"a", "b"}),
        ("tag:core", {"hub_thing"}),
    ],
)
def test_selections(loaded, selection, names):
    graph = prepare(loaded.project)
    assert {graph.nodes[id].name for id in select_nodes(graph, [selection])} == names


def test_an_unknown_asset_is_a_mistake(loaded):
    done = loaded.command("vault", "run", "hub_thng")
    assert (done.returncode, done.stderr) == (2, "Unknown asset 'hub_thng'; did you mean 'hub_thing'?\n")


def test_show_prints_the_chosen_columns_and_names_an_unknown_one(loaded):
    assert loaded.command("vault", "show", "sat_n", "N", "rsrc").stdout == "n\trsrc\n1\ta\nNULL\tSYSTEM\n"
    assert loaded.command("vault", "show", "stg_a_current", "id", "--as-of", "2025-12-31").stdout == "id\n"
    assert "first 1 rows" in loaded.command("vault", "show", "sat_n", "--limit", "1").stderr
    assert "has no column 'rsc'; did you mean 'rsrc'" in loaded.command("vault", "show", "sat_n", "rsc").stderr
