"""Published tables stay readable, and of one finished run, whatever the loads do."""

import subprocess
import sys
from unittest.mock import patch

import dagster as dg
import duckdb
import pytest

from vault_assets import read_table
from vault_assets.archive.lock import locked
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

MODEL = """
sources:
  a: {kind: changes, key: [id], columns: {id: text, v: text}}
  b: {kind: changes, key: [id], columns: {id: text, v: text}}
publish: [mart, stg_a_current, stg_b_current]
"""
READ = "import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).sql(sys.argv[2]).fetchall())"


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    vault.write(
        "models/marts/mart.sql",
        "{{ config(materialized='table') }} select v::integer as n from {{ ref('stg_a_current') }}",
    )
    vault.drop("a/2026-01-01.csv", "id,v\n1,1\n")
    vault.run()
    return vault


def newly_read(vault):
    command = [sys.executable, "-c", READ, vault.project.published, "select n, v from mart, stg_a_current"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_a_reader_that_never_lets_go_blocks_no_load(vault):
    with duckdb.connect(vault.project.published, read_only=True) as held:
        vault.drop("a/2026-01-02.csv", "id,v\n1,2\n")
        assert Ticker(vault).load().metadata["published"]["tables_written"] == "mart, stg_a_current"
        assert (held.sql("from mart").fetchall(), newly_read(vault)) == ([(1,)], "[(2, '2')]")
        with locked(vault.project, print), vault.connection():
            assert list(read_table("mart", project_dir=vault.root)["n"]) == [2]
    assert sorted(path.name for path in vault.project.data.glob("*published*")) == ["published.duckdb"]


def test_a_failed_run_leaves_the_last_good_state(vault):
    vault.drop("a/2026-01-02.csv", "id,v\n1,x\n")
    ticker = Ticker(vault)
    assert "stg_a_current" in ticker.load(succeeds=False).written
    ticker.load(succeeds=False)
    assert (newly_read(vault), ticker.tick()) == ("[(1, '1')]", None)
    vault.drop("a/2026-01-02.csv", "id,v\n1,3\n")
    with (
        patch("os.fsync", side_effect=lambda _: None),
        patch("vault_assets.runs.publish.shutil.copyfile", side_effect=OSError("full")),
    ):
        assert "publishing failed" in ticker.load(succeeds=False).error
    assert newly_read(vault) == "[(1, '1')]"
    ticker.load()
    assert newly_read(vault) == "[(3, '3')]"


def test_a_users_asset_takes_turns_with_a_load(vault):
    @dg.asset(required_resource_keys={"vault_warehouse"})
    def report(context):
        with context.resources.vault_warehouse.get_connection() as connection:
            return connection.sql("from mart").fetchall()

    vault.drop("a/2026-01-02.csv", "id,v\n1,2\n")
    resources = vault.definitions().resources
    with vault.materialise_in_background() as load:
        next(line for line in load.stdout if ": read '2026-01-02.csv'" in line)
        assert dg.materialize([report], resources=resources).output_for_node("report") == [(2,)]
        load.communicate()
    assert load.returncode == 0
