"""Each generated check can fail, and says whether it has read the rows."""

import dagster as dg
import pytest

from vault_assets_tests.harness import Sandbox, md5

pytestmark = [pytest.mark.conformance, pytest.mark.slow]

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


def test_a_load_reads_only_what_it_must_and_a_run_of_checks_alone_reads_everything(tmp_path):
    vault = Sandbox(tmp_path, MODEL.replace("columns: [v]}\n  team", "columns: []}\n  team"))
    vault.drop("a/2026-01-01.csv", "id,team,v\n1,red,x\n")
    vault.run(checks=True)
    vault.drop("a/2026-01-02.csv", "id,team,v\n1,red,y\n")
    vault.run()
    vault.drop("a/2026-01-03.csv", "id,team,v\n1,red,z\n")

    def read_by_the_check():
        return next((vault.root / "target/vault/compiled").rglob("stg_a_current_rebuilds.sql")).read_text()

    implied = vault.run(checks=True).checks["sat_a:sat_a_pointers"]
    assert (implied.passed, implied.metadata["read_rows"].value) == (True, False)
    assert "follows from how this run wrote the rows" in implied.description
    assert "ldts >= timestamp '2026-01-02 00:00:00.000000'" in read_by_the_check()
    assert vault.run(CHECKS_ALONE, checks=True).checks["sat_a:sat_a_pointers"].metadata["read_rows"].value
    assert "ldts >= timestamp" not in read_by_the_check()
