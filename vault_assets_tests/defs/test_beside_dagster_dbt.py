"""The vault in a project that has dagster-dbt assets of its own."""

import os
import shutil
from importlib.metadata import requires
from unittest.mock import patch

import dagster as dg
import pytest
from dagster_dbt import DagsterDbtTranslator, DbtCliResource, dbt_assets
from dagster_duckdb import DuckDBResource
from packaging.requirements import Requirement

from vault_assets import VaultError, VaultTranslator
from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import BIN, Outcome, Sandbox

pytestmark = pytest.mark.slow

MODEL = """
sources:
  s: {kind: changes, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}, deps: [ingest/crm]}
hubs: {thing: {key: [id]}}
publish: [mart]
"""
MART = """
{{ config(schema='gold', tags=['mart'], materialized='table',
          meta={'dagster': {'auto_materialize_policy': {'type': 'eager'}}}) }}
select id from {{ ref('hub_thing') }}
"""
SETTINGS = """
models:
  vault:
    vault:
      hubs: {+schema: raw, +meta: {dagster: {owners: ["team:data"]}}}
"""


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("dbt_project.yml", (vault.root / "dbt_project.yml").read_text() + SETTINGS)
    vault.write("models/marts/mart.sql", MART)
    vault.write("models/marts/unrelated.sql", "select 1 as n")
    vault.write("models/marts/marts.yml", "models: [{name: mart, columns: [{name: id, data_tests: [unique]}]}]")
    vault.drop("s/2026-01-01.csv", "id,v\n1,a\n")
    vault.definitions()
    return vault


def specs_of(definitions):
    return {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}


def own_definitions(vault):
    @dbt_assets(manifest=vault.root / "target/vault/manifest.json", exclude="tag:vault")
    def marts(context, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()

    dbt = DbtCliResource(str(vault.root), profiles_dir=str(vault.root), dbt_executable=str(BIN / "dbt"))
    return dg.Definitions([marts], resources={"dbt": dbt})


def test_an_installer_cannot_choose_an_old_dagster_dbt():
    bounds = {each.name: each.specifier for each in map(Requirement, requires("vault-assets"))}
    assert "0.10.9" not in bounds["dagster-dbt"]
    assert "0.10.9" not in bounds["dagster-duckdb"]


def test_the_specs_come_from_dagster_dbt_with_the_released_keys(loaded):
    definitions = loaded.definitions()
    specs = specs_of(definitions)
    assert specs["mart"].automation_condition
    assert specs["mart"].code_version
    assert specs["hub_thing"].owners == ["team:data"]
    assert specs["hub_thing"].metadata["dagster_dbt/unique_id"] == "model.vault.hub_thing"
    assert [dep.asset_key for dep in specs["source/s"].deps] == [dg.AssetKey(["ingest", "crm"])]
    assert isinstance(definitions.resources["vault_warehouse"], DuckDBResource)


@pytest.mark.parametrize("base", [DagsterDbtTranslator, VaultTranslator])
def test_a_translator_names_every_asset_check_and_event(vault, base):
    class Prefixed(base):
        def get_asset_key(self, dbt_resource_props):
            return super().get_asset_key(dbt_resource_props).with_prefix("dv")

    outcome = Ticker(vault, translator=Prefixed()).load()
    assert {"dv/source/s", "dv/hub_thing"} < set(outcome.materialised)
    assert outcome.metadata["dv/hub_thing"]["unique_id"] == "model.vault.hub_thing"
    assert "dv/source/s:no_held_files" in outcome.checks


def test_each_model_has_one_owner(vault):
    merged = dg.Definitions.merge(vault.definitions(select="tag:vault"), own_definitions(vault))
    dg.Definitions.validate_loadable(merged)
    specs = specs_of(merged)
    assert [dep.asset_key.path for dep in specs["gold/mart"].deps] == [["hub_thing"]]
    assert [dep.asset_key.path for dep in specs["published"].deps] == [["gold", "mart"]]
    with patch.dict(os.environ, DBT_SEND_ANONYMOUS_USAGE_STATS="false"):
        outcome = Outcome(dg.materialize(merged.assets, resources=merged.resources))
    assert len(outcome.materialised) == len(set(outcome.materialised))
    assert {"hub_thing", "gold/mart", "unrelated", "published"} < set(outcome.materialised)


def test_the_sensor_builds_no_model_of_others_and_publishes_theirs_once_it_is_there(vault):
    ticker = Ticker(vault, select="tag:vault")
    assert {"mart", "unrelated", "published"}.isdisjoint(ticker.load().materialised)
    assert ticker.tick() is None
    assert "unrelated" not in vault.command("vault", "plan").stdout
    assert vault.command("dbt", "run", "--select", "mart", cwd=vault.root).returncode == 0
    assert selected(ticker.tick(minutes=2)) == {"published"}


def test_exclude_spares_the_generated_tables(loaded):
    definitions = loaded.definitions(exclude="unrelated tag:vault")
    assert {"hub_thing", "mart"} <= specs_of(definitions).keys()
    assert "unrelated" not in specs_of(definitions)


def test_a_users_file_among_the_generated_ones_stays(vault):
    own = vault.write("models/vault/hubs/mine.sql", "select 1 as n")
    shutil.rmtree(vault.root / "models/marts")
    vault.model("sources: {}")
    assert "mine" in specs_of(vault.definitions())
    assert [path.name for path in (vault.root / "models/vault").rglob("*.sql")] == [own.name]
    assert "mine" not in (vault.root / "models/vault/.gitignore").read_text()
    vault.model(MODEL)
    own.rename(own.with_name("hub_thing.sql"))
    with pytest.raises(VaultError, match="in the place of a generated file"):
        vault.definitions()


@pytest.mark.parametrize("reader", ["mart", "source"])
def test_a_failing_test_of_a_dbt_source_blocks_what_reads_it(tmp_path, reader):
    entry = "{r: {kind: snapshot, key: [id], columns: {id: text}, dbt_source: raw.people}}"
    vault = Sandbox(tmp_path, f"sources: {entry if reader == 'source' else '{}'}")
    table = "{name: people, config: {loaded_at_field: id}, columns: [{name: id, data_tests: [unique, not_null]}]}"
    vault.write("models/raw.yml", f"sources: [{{name: raw, schema: main, tables: [{table}]}}]")
    if reader == "mart":
        vault.write("models/mart.sql", "{{ config(materialized='table') }} select * from {{ source('raw', 'people') }}")
    name = "mart" if reader == "mart" else "source/r"
    vault.rows("create table people as select unnest(['a', 'a']) as id")
    outcome = vault.run(succeeds=False)
    assert "source_unique_raw_people_id failed" in outcome.error
    assert name not in outcome.materialised
    assert not (vault.project.data / "archive/r").exists()
    (ticker := Ticker(vault)).load(succeeds=False)
    assert ticker.tick() is None
    vault.rows("delete from people where rowid = 0")
    assert name in ticker.load().materialised
