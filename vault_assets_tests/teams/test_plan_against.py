"""`vault plan --against`, in a clean clone."""

import json
import subprocess

import pytest

from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

MODEL = """
sources:
  people: {kind: snapshot, key: [id], columns: {id: text, name: text, city: text}, hubs: {person: [id]}}
  pets: {kind: snapshot, key: [id], columns: {id: text}, hubs: {pet: [id]}}
hubs: {person: {key: [id]}, pet: {key: [id]}}
satellites:
  name: {parent: person, source: people, columns: [name]}
"""


def git(folder, *arguments):
    subprocess.run(
        ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments], cwd=folder, check=True
    )


@pytest.fixture(scope="module")
def production(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("models/mart.sql", "select count(*) as n from {{ ref('hub_person') }}")
    vault.drop("people/2026-01-01.csv", "id,name,city\na,Secret,Ely\nA,Secret,Ely\n")
    vault.run("source/people")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return vault


@pytest.fixture
def clone(production, tmp_path):
    git(tmp_path, "clone", "-q", production.folder, ".")
    return Sandbox(tmp_path)


def compare(clone, *options):
    done = clone.command("vault", "plan", "--against", "main", "--json", *options)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    return {table["name"]: table for table in found["tables"]}, found["stops"]


def test_a_clean_clone_has_no_change_and_a_wrong_commit_is_a_mistake(clone):
    assert clone.command("vault", "plan", "--against", "main").stdout == "Tables against main: no change.\n"
    assert "git knows no commit '--output=x'" in clone.command("vault", "plan", "--against=--output=x").stderr


def test_each_table_has_its_cost(clone):
    clone.edit("columns: [name]}", "columns: [name, city]}\n  city: {parent: person, source: people, columns: [city]}")
    tables, stops = compare(clone)
    assert {name: (table["change"], table["cost"]) for name, table in tables.items()} == {
        "sat_name": ("changed", "rebuild"),
        "sat_name_history": ("changed", "view"),
        "sat_city": ("added", "load"),
        "sat_city_history": ("added", "view"),
    }
    assert (tables["sat_name"]["columns_added"], stops) == (["city"], [])


def test_ignore_case_changes_hash_keys(clone):
    clone.edit("person: {key: [id]}", "person: {key: [id], ignore_case: true}")
    rekeyed = {name for name, table in compare(clone)[0].items() if table["hash_keys_change"]}
    assert rekeyed == {"stg_people_changes", "hub_person", "sat_name", "sat_name_history"}
    assert "**Hash keys change** in hub_person" in clone.command("vault", "plan", "--against", "main").stdout


def test_a_source_may_stop_and_with_the_archive_it_will(clone, production):
    clone.edit("city: text", "city: text, vip: text")
    assert compare(clone)[1][0].startswith("people may stop, as loaded files may lack vip")
    clone.environment["VAULT_ARCHIVE_URL"] = production.project.archive_url
    assert compare(clone)[1][0].startswith("people will stop: people/2026-01-01.csv was loaded, but")


def test_rows_are_counted_on_productions_archive_without_a_write_or_a_value(clone, production):
    def state():
        return {path: path.stat().st_mtime_ns for vault in (clone, production) for path in vault.root.rglob("*")}

    clone.edit("person: {key: [id]}", "person: {key: [id], ignore_case: true}")
    clone.environment["VAULT_ARCHIVE_URL"], before = production.project.archive_url, state()
    tables, _ = compare(clone, "--rows")
    assert tables["hub_person"]["rows"] == {"before": 3, "after": 2, "gone": 1, "new": 0}
    assert tables["mart"]["rows"] == {"before": 1, "after": 1, "gone": 1, "new": 1}
    assert "Secret" not in str(tables)
    assert state() == before
