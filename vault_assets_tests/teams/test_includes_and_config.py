"""A model in several files, and dbt's config on its entries."""

import pytest

from vault_assets import VaultError
from vault_assets.model.load import load_vault
from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import Sandbox, on_postgres

pytestmark = pytest.mark.slow

PEOPLE = """
sources:
  people: {kind: snapshot, key: [id], columns: {id: text, name: text, n: integer}, hubs: {person: [id]}}
satellites:
  name: {parent: person, source: people, columns: [name]}
"""


def split(folder):
    vault = Sandbox(folder, "include: [vault/*.yml]\nhubs: {person: {key: [id]}}\n")
    vault.write("vault/people.yml", PEOPLE)
    return vault


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "hubs:\n  x: {key: [a]}\n  person: {key: [id]}",
            "vault/z.yml:3: hubs.person: 'person' is defined at vault.yml:2",
        ),
        ("satellites:\n  name: {}", "vault/z.yml:2: satellites.name: 'name' is defined at vault/people.yml:4 too"),
        (
            "satellites:\n  n:\n    parent: person\n    source: peple\n    columns: []",
            "vault/z.yml:4: satellites.n.source",
        ),
        ("hubs:\n  x: {kye: [a]}", "vault/z.yml:2: hubs.x.kye: unknown key; did you mean 'key'"),
        ("hash: sha256", "vault/z.yml:1: hash: this holds for the whole vault"),
        ("hubs: {x: {key: [a], config: {materialized: view}}}", "vault/z.yml:1: hubs.x.config: the vault sets"),
        ("hubs: [", "vault/z.yml:2: not valid YAML"),
    ],
)
def test_a_mistake_names_its_file(tmp_path, text, message):
    (vault := split(tmp_path)).write("vault/z.yml", text)
    with pytest.raises(VaultError) as error:
        load_vault(vault.project.model_file)
    assert str(error.value).startswith(message)


def test_a_pattern_that_matches_nothing_is_a_mistake(tmp_path):
    with pytest.raises(VaultError, match=r"vault\.yml:1: include: 'valut/\*\.yml' matches no file"):
        load_vault(Sandbox(tmp_path, "include: [valut/*.yml]").project.model_file)


def test_the_links_and_the_sensor_know_the_included_file(tmp_path):
    ticker = Ticker(vault := split(tmp_path))
    [spec] = [each for each in ticker.definitions.resolve_all_asset_specs() if each.key.path == ["sat_name"]]
    [reference] = spec.metadata["dagster/code_references"].code_references
    assert (reference.file_path, reference.line_number) == (str(vault.root / "vault/people.yml"), 4)
    ticker.load()
    vault.write("vault/people.yml", PEOPLE.replace("columns: [name]", "columns: [name, n]"))
    assert "sat_name" in vault.command("vault", "plan").stdout
    assert selected(ticker.tick()) == {"sat_name", "sat_name_history"}


@pytest.mark.conformance
def test_config_moves_all_that_an_entry_makes(tmp_path):
    vault = split(tmp_path)
    vault.drop("people/2026-01-01.csv", "id,name,n\n1,Secret,1\n2,Secret,x\n3,Secret,1\n")
    vault.run()
    grants = ", grants: {select: [pg_monitor]}" if on_postgres() else ""
    config = f"config: {{schema: pii, tags: [private]{grants}}}, "
    vault.write("vault/people.yml", PEOPLE.replace("{kind", f"{{{config}kind").replace("{parent", f"{{{config}parent"))
    assert vault.run(checks=True).failed_checks == {
        "source/people:no_rejected_rows",
        "stg_people_current:stg_people_current_rebuilds",
    }
    listing = (
        f"select table_schema, table_name from information_schema.tables where table_schema like '{vault.schema}%'"
    )
    with vault.connection() as connection:
        telling = {
            (schema.removeprefix(vault.schema), name)
            for schema, name in connection.rows(listing)
            if "Secret" in str(connection.rows(f"select * from {schema}.{name}"))
        }
    private = {"stg_people_changes", "stg_people_current", "stg_people_history", "stg_people_rejects"}
    assert {name for schema, name in telling if schema == "_pii"} == private | {"sat_name", "sat_name_history"}
    assert {schema for schema, _ in telling} <= {"_pii", "_pii_files"}
    assert vault.rows("select line, text from rejects") == [(3, None)]
    assert vault.value(f"select count(*) from {vault.schema}_pii_log.sat_name__state") == 1
    tagged = {each.key.path[-1] for each in vault.definitions().resolve_all_asset_specs() if "private" in each.tags}
    assert tagged == private | {"people", "sat_name", "sat_name_history"}
    for table in ("_pii.sat_name_history", "_pii_log.sat_name__touches") if on_postgres() else ():
        assert vault.value(f"select has_table_privilege('pg_monitor', '{vault.schema}{table}', 'select')")
