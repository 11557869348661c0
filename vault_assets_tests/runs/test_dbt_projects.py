"""The vault follows dbt's own settings, and the plan notices whatever changes a model's result."""

import json
import os
import re

import pytest

from vault_assets import VaultError, read_table
from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import Sandbox, many_sources

pytestmark = pytest.mark.slow

MODEL = """
sources: {a: {kind: changes, key: [id], columns: {id: text, v: {type: text, description: The value.}},
              hubs: {thing: [id]}}}
hubs: {thing: {key: [id]}}
satellites: {a: {parent: thing, source: a, columns: [v], description: Values.}}
"""
SETTINGS = """
vars: {factor: 2}
models: {vault: {+persist_docs: {relation: true, columns: true}, vault: {+schema: raw, satellites: {+schema: sats}}}}
"""


def append(vault, file, text):
    vault.write(file, (vault.root / file).read_text() + text)


def replace(vault, file, old, new):
    vault.write(file, (vault.root / file).read_text().replace(old, new))


def planned(vault):
    return {line.split("\t")[0] for line in vault.command("vault", "plan").stdout.splitlines()[2:]}


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    append(vault, "dbt_project.yml", SETTINGS)
    replace(vault, "profiles.yml", "threads: 1", "schema: Analytics\n      threads: 8")
    vault.write(
        "models/Sales Reports/scaled.sql", "select {{ var('factor') }} * count(*) as n from {{ ref('hub_thing') }}"
    )
    vault.write(
        "seeds/large.csv", "id,text\n1," + "x" * 100_000 + "".join(f"\n{n}," + "y" * 100_000 for n in range(11))
    )
    vault.drop("a/2026-01-01.csv", "id,v\n1,1\n")
    vault.run()
    return vault


def test_custom_schemas(vault):
    assert list(read_table("sat_a", "2026-01-02", vault.root)["v"].dropna()) == ["1"]
    assert "added: v '1'" in vault.command("vault", "history", "thing", "1").stdout
    assert "every table is up to date" in vault.command("vault", "plan").stdout
    vault.drop("a/2026-01-02.csv", "id,v\n1,2\n")
    vault.run()
    statements = (vault.root / "target/vault/run/vault/models/vault/satellites/sat_a.sql").read_text()
    assert '"analytics_sats_log"."sat_a__state"' in statements


def test_persist_docs(vault):
    assert vault.value("select comment from duckdb_tables() where table_name = 'sat_a'") == "Values."
    assert (
        vault.value("select comment from duckdb_columns() where table_name = 'sat_a' and column_name = 'v'")
        == "The value."
    )


def test_a_var_a_large_seed_and_a_dropped_table_are_due_for_the_plan_and_the_sensor_alike(vault):
    replace(vault, "dbt_project.yml", "factor: 2", "factor: 3")
    replace(vault, "seeds/large.csv", "xxxx\n", "xxxz\n")
    vault.rows("drop table analytics_sats.sat_a")
    ticker = Ticker(vault)
    assert planned(vault) == selected(ticker.tick()) == {"scaled", "large", "sat_a"}
    ticker.load()
    assert (vault.value("select n from analytics.scaled"), ticker.tick()) == (6, None)


def test_a_failed_cast_shows_no_value(vault, capfd):
    vault.drop("a/2026-01-02.csv", "id,v\n1,Secret\n")
    vault.write(
        "models/bad.sql", "{{ config(materialized='table') }} select cast(v as integer) as n from {{ ref('sat_a') }}"
    )
    error = vault.run(succeeds=False).error
    assert "bad failed" in error and "Conversion Error" in error
    written = [error, str(capfd.readouterr()), vault.command("vault", "status").stdout]
    assert [
        text
        for text in (*written, *map(str, (p.read_bytes() for p in vault.project.cache.glob("*.json"))))
        if "Secret" in text
    ] == []


def test_dbts_other_variable_for_the_target(tmp_path, monkeypatch):
    vault = Sandbox(tmp_path, MODEL)
    append(vault, "profiles.yml", "    prod: {type: duckdb, path: prod.duckdb}\n")
    monkeypatch.delenv("DBT_TARGET")
    monkeypatch.setenv("DBT_ENGINE_TARGET", "prod")
    vault.run("hub_thing", succeeds=None)
    vault.run()
    assert sorted(path.name for path in vault.root.rglob("*.duckdb")) == ["prod.duckdb"]
    monkeypatch.delenv("DBT_ENGINE_TARGET")
    assert "hub_thing" in selected(Ticker(vault).tick())


@pytest.mark.parametrize("path", ["md:shop?motherduck_token=Secret", "ducklake:postgres:password=Secret"])
def test_a_path_that_is_no_file_is_refused(tmp_path, path):
    vault = Sandbox(tmp_path, MODEL)
    vault.write("profiles.yml", json.dumps({"vault": {"outputs": {"duckdb": {"type": "duckdb", "path": path}}}}))
    with pytest.raises(VaultError, match="needs a local file") as failure:
        vault.definitions()
    assert "Secret" not in str(failure.value)


def test_plain_dbt_with_many_threads_on_a_new_warehouse(tmp_path):
    vault = Sandbox(tmp_path, many_sources(8))
    replace(vault, "profiles.yml", "threads: 1", "threads: 8")
    vault.command("vault", "generate")
    assert re.search(r"ERROR=0 SKIP=0", output := vault.command("dbt", "run", cwd=vault.root, env=os.environ).stdout), (
        output
    )


def test_a_renamed_source_stops_until_it_names_its_earlier_name(vault):
    before = vault.rows("select ldts, v from analytics_sats.sat_a order by 1")
    (vault.root / "landing/a").rename(vault.root / "landing/b")
    (vault.root / "landing/b/2026-01-01.csv").unlink()
    vault.drop("b/2026-01-02.csv", "id,v\n2,2\n")
    vault.edit("sources: {a:", "sources: {b:")
    vault.edit("source: a", "source: b")
    assert "set `renamed_from: a`" in vault.run(succeeds=False).error
    assert vault.rows("select ldts, v from analytics_sats.sat_a order by 1") == before
    assert vault.command("vault", "status").returncode == 1
    vault.edit("kind: changes", "kind: changes, renamed_from: a")
    vault.run()
    assert vault.column("select v from analytics_sats.sat_a where v is not null order by 1") == ["1", "2"]


def test_plain_dbt_fails_clearly_without_the_typed_rows_and_a_run_mends_it(vault):
    for path in vault.project.typed.glob("rows/*/*/*"):
        path.unlink()
    assert "Materialise source/a first" in vault.command("dbt", "run", "--full-refresh", cwd=vault.root).stdout
    vault.run(full_refresh=True)
    assert vault.value("select count(*) from analytics_raw.stg_a_current") == 1
