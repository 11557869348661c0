"""A changed model gives what a fresh vault would hold, and the archive restores everything."""

import shutil

import pytest

from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

MODEL = """
sources:
  a: {kind: snapshot, key: [id], columns: {id: text, code: integer}, hubs: {thing: [id]}}
  b: {kind: changes, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
hubs: {thing: {key: [id]}}
satellites:
  a: {parent: thing, source: a, columns: all}
  b: {parent: thing, source: b, columns: [v]}
snapshots: {daily: {every: day, start: 2026-01-01, end: 2026-01-03}}
pits:
  b: {parent: thing, snapshots: daily, satellites: [b]}
"""
OF_A = {"stg_a_changes", "stg_a_current", "sat_a"}


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder, MODEL)
    vault.drop("a/2026-01-01.csv", "id,code,colour\n1,007,red\n2,1,red\n")
    vault.drop("a/2026-01-02.csv", "id,code,colour,size\n1,7,red,S\n2,1,blue,M\n")
    vault.drop("b/2026-01-01.csv", "id,v\n1,x\n")
    vault.drop("c/2026-01-02.csv", "id\n9\n")
    vault.run()
    return vault


def test_a_retyped_and_an_added_column_come_with_their_history(vault):
    vault.edit("code: integer", "code: text, colour: text")
    assert vault.run().written == OF_A
    assert vault.rows("select code, colour from sat_a where rsrc = 'a' order by ldts, code") == [
        ("007", "red"), ("1", "red"), ("1", "blue"), ("7", "red")
    ]  # fmt: skip


def test_a_column_that_old_files_lack_erases_no_history(vault):
    before = vault.tables()
    vault.edit("colour: text", "colour: text, size: text")
    assert "a/2026-01-01.csv was loaded, but" in vault.run(succeeds=False).error
    assert vault.tables() == before
    vault.edit("size: text", "size: {type: text, optional: true}")
    assert vault.run().written == OF_A


def test_additions_leave_the_other_tables_alone_and_dropped_ones_stay(vault, capfd):
    vault.edit(
        "hubs: {thing: {key",
        "  c: {kind: events, key: [id], columns: {id: text}, hubs: {thing: [id]}}\nhubs: {thing: {key",
    )
    vault.edit(
        "  a: {parent: thing, source: a, columns: all}", "  colour: {parent: thing, source: a, columns: [colour]}"
    )
    vault.edit("pits:", "pits:\n  colour: {parent: thing, snapshots: daily, satellites: [colour]}")
    outcome = vault.run()
    rebuilt = {name for name in outcome.written if outcome.metadata[name]["rebuilt"]}
    assert rebuilt == {"stg_c_changes", "stg_c_current", "sat_colour", "pit_colour"}
    assert outcome.written - rebuilt == {"hub_thing", "pit_b", "deliveries"}
    assert "left as they are: sat_a" in capfd.readouterr().err
    assert vault.value("select count(*) from sat_a") == 5


def test_a_missing_archive_stops_the_run_before_it_touches_a_table(vault):
    before, archive = vault.tables(), vault.project.data / "archive"
    backup = archive.rename(vault.folder / "backup")
    vault.drop("b/2026-01-02.csv", "id,v\n1,y\n")
    assert "Restore the archive" in vault.run(succeeds=False).error
    assert (vault.tables(), archive.exists()) == (before, False)
    backup.rename(archive)


def test_after_a_change_of_key_the_archive_alone_restores_the_same_tables(vault):
    vault.edit("b: {kind: changes, key: [id]", "b: {kind: changes, key: [id, v]")
    vault.run()
    assert vault.rows("select change, v from stg_b_changes order by ldts") == [("add", "x"), ("add", "y")]
    before = vault.tables()
    (vault.project.data / "warehouse.duckdb").unlink()
    shutil.rmtree(vault.root / "landing")
    shutil.rmtree(vault.project.cache)
    vault.run()
    assert vault.tables() == before
