"""What reaches into dbt is pinned here. `fail_dagster_run` is under the tests of earlier runs."""

import duckdb

from vault_assets.engines import ask_dbt_for_target, engine_for
from vault_assets_tests.harness import Sandbox


def test_dbts_own_profile_and_connection_serve_and_let_the_file_go(tmp_path):
    vault = Sandbox(tmp_path)
    profile = (
        "{type: duckdb, path: \"{{ env_var('UNSET', 'own') }}.duckdb\", schema: Core, attach: [{path: other.duckdb}]}"
    )
    vault.write("profiles.yml", f"vault: {{outputs: {{duckdb: {profile}}}}}")
    target = ask_dbt_for_target(vault.project)
    assert (target.address, target.database, target.schema_name) == (str(vault.root / "own.duckdb"), "own", "Core")
    with engine_for(vault.project, target).connect_as_dbt(print) as connection:
        connection.rows("create table other.main.attached as select 1")
    with duckdb.connect(target.address, read_only=True) as released:
        assert released.sql("select current_database()").fetchall() == [("own",)]


def test_the_running_adapter_measures_a_users_model(tmp_path):
    vault = Sandbox(tmp_path)
    vault.write("models/marts/mart.sql", "select unnest([1, 2]) as n")
    metadata = vault.run().metadata["mart"]
    assert (metadata["dagster/row_count"], metadata["dagster/column_schema"].columns[0].type) == (2, "integer")
