"""Each generated check can fail, and none is reported as passed for rows that it has not read."""

import dagster as dg
import pytest

from vault_assets_tests.harness import Sandbox, md5

pytestmark = pytest.mark.conformance

MODEL = """
sources:
  a: {kind: snapshot, key: [id], columns: {id: text, team: text, v: text}, hubs: {thing: [id], team: [team]}}
hubs: {thing: {key: [id]}, team: {key: [team], ignore_case: true}}
links: {member: {between: [thing, team], sources: [a]}}
satellites:
  a: {parent: thing, source: a, columns: [v]}
  team: {parent: team, source: a, columns: [v]}
"""
CHECKS_ALONE = dg.AssetSelection.all_asset_checks()


def failed(outcome):
    return {name.partition(":")[2] for name in outcome.failed_checks}


def test_each_kind_of_check_fails_on_what_it_looks_for(tmp_path):
    vault = Sandbox(tmp_path, MODEL)
    vault.drop("a/2026-01-01.csv", "id,team,v\n1,red,x\n2,RED,y\n")
    assert failed(vault.run(checks=True)) == {"hub_team_one_spelling", "sat_team_rows_agree"}
    vault.rows(f"update hub_thing set hk_thing = uuid '{md5('2')}' where id = '1'")
    assert failed(vault.run(CHECKS_ALONE, checks=True, succeeds=False)) >= {
        "hub_thing_unique",
        "sat_a_pointers",
        "stg_a_current_rebuilds",
    }


def test_a_run_checks_new_rows_and_a_run_of_checks_alone_reads_everything(tmp_path):
    vault = Sandbox(tmp_path, MODEL)
    vault.drop("a/2026-01-01.csv", "id,team,v\n1,red,x\n")
    vault.run(checks=True)
    vault.drop("a/2026-01-02.csv", "id,team,v\n1,red,y\n")
    vault.run()
    vault.drop("a/2026-01-03.csv", "id,team,v\n1,red,z\n")

    def read_by_the_check():
        return next((vault.root / "target/vault/compiled").rglob("sat_a_pointers.sql")).read_text()

    vault.edit("satellites:", "snapshots: {elsewhere: {every: month, start: 2026-01-01}}\nsatellites:")
    vault.run(checks=True)
    assert "ldts >= timestamp '2026-01-02 00:00:00.000000'" in read_by_the_check()
    vault.run(CHECKS_ALONE, checks=True)
    assert "ldts >=" not in read_by_the_check()
