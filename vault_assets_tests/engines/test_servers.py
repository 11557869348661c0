"""What a server's limits ask of the vault."""

import json
import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from unittest.mock import patch

import pytest

from vault_assets import read_table
from vault_assets.engines.postgres import PostgresConnection
from vault_assets_tests.harness import Sandbox, md5
from vault_assets_tests.runs.statements import before_each_write
from vault_assets_tests.runs.test_faults import assert_right, die_after_the_merge, in_a_process, loaded_then_late_news
from vault_assets_tests.servers import PASSWORD

pytestmark = pytest.mark.slow

MARTS = ("sales_by_city",)


@pytest.mark.conformance
def test_a_satellite_of_130_columns(tmp_path):
    names = [f"c{number}" for number in range(130)]
    columns = ", ".join(f"{name}: text" for name in names)
    vault = Sandbox(
        tmp_path,
        f"""
        sources: {{a: {{kind: changes, key: [id], columns: {{id: text, {columns}}}, hubs: {{thing: [id]}}}}}}
        hubs: {{thing: {{key: [id]}}}}
        satellites: {{a: {{parent: thing, source: a, columns: all}}}}
        """,
    )
    vault.drop("a/2026-01-01.csv", f"id,{','.join(names)}\nk,{','.join(map(str, range(130)))}\n")
    vault.run(["source/a", "stg_a_changes", "sat_a"])
    assert vault.column("select hashdiff from sat_a where c1 = '1'") == [md5("||".join(map(str, range(130))))]


@pytest.mark.postgres
def test_the_example_moves_with_the_same_rows_and_keys_and_the_commands_work(tmp_path):
    vault = Sandbox(tmp_path, example=True)
    vault.edit("start: 2026-01-05", "start: 2026-01-05\n    end: 2026-02-02")
    vault.environment["DBT_TARGET"] = "duckdb"
    vault.run()
    on_duckdb = vault.tables(*MARTS)
    shutil.rmtree(vault.root / "landing")
    vault.environment["DBT_TARGET"] = "postgres"
    outcome = vault.run(checks=True)
    assert (vault.tables(*MARTS) == on_duckdb, outcome.failed_checks) == (True, set())
    assert vault.command("vault", "status").returncode == 0
    assert "every table is up to date" in vault.command("vault", "plan").stdout
    assert "city 'York' -> 'Whitby'" in vault.command("vault", "history", "customer", "C002").stdout
    assert vault.command("vault", "replay", "--known-at", "2100-01-01", "--into", "past.duckdb").returncode == 0
    with vault.active():
        assert len(read_table("stg_customers_current", "2026-01-12", vault.root)) == 5
    assert "ERROR=0" in vault.command("dbt", "build", cwd=vault.root).stdout
    assert vault.command("dbt", "source", "freshness", cwd=vault.root).stdout.count("PASS freshness") == 3
    assert [path for path in tmp_path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()] == []


@pytest.mark.postgres
def test_long_names_never_collide(tmp_path):
    one, two = ("n" * 70 + end for end in "ab")
    vault = Sandbox(
        tmp_path,
        f"""
        sources: {{a: {{kind: changes, key: [id], columns: {{id: text, {one}: text, {two}: text}},
                       hubs: {{thing: [id]}}}}}}
        hubs: {{thing: {{key: [id]}}}}
        satellites:
          {one}: {{parent: thing, source: a, columns: [{one}]}}
          {two}: {{parent: thing, source: a, columns: [{two}]}}
        snapshots: {{once: {{at: [2026-02-01]}}}}
        pits: {{thing: {{parent: thing, snapshots: once, satellites: [{one}, {two}]}}}}
        """,
    )
    for number in (1, 2):
        vault.drop(f"a/2026-01-0{number}.csv", f"id,{one},{two}\nk,x{number},y{number}\n")
        outcome = vault.run(checks=True)
    assert (outcome.failed_checks, outcome.metadata[f"sat_{one}"]["rebuilt"]) == (set(), False)
    assert vault.rows(f"select {one}_{one}, {two}_{two} from pit_thing_wide") == [("x2", "y2")]
    assert "'y1' -> 'y2'" in vault.command("vault", "history", "thing", "k").stdout


@pytest.mark.postgres
def test_only_news_is_copied_and_a_load_and_its_readers_do_not_wait_for_each_other(tmp_path):
    vault, seen = loaded_then_late_news(tmp_path), []
    with vault.connection() as reader, ThreadPoolExecutor() as pool:
        reader.rows("set lock_timeout = '2s'; begin; select * from pit_a_wide, sat_a_history")
        with before_each_write(lambda *_: seen.append(reader.value("select count(*) from pit_a_wide"))):
            pool.submit(vault.run).result(timeout=120)
    assert_right(vault)
    assert len(set(seen)) <= 3 < len(seen)
    vault.drop("a/2026-01-05.csv", "id,v\nkey,C\nC,y\n")
    with patch.object(PostgresConnection, "copy_in", autospec=True, side_effect=PostgresConnection.copy_in) as copy:
        vault.run()
    assert copy.call_args_list[0].args[2].count(".parquet") == 1


@pytest.mark.postgres
def test_the_planner_knows_of_the_times_that_a_load_has_added(tmp_path):
    (vault := loaded_then_late_news(tmp_path)).run()
    known = "select concat(most_common_vals, histogram_bounds) from pg_stats where schemaname = current_schema"
    assert "2026-01-04" in vault.value(f"{known} and tablename = 'sat_a' and attname = 'ldts'")


@pytest.mark.postgres
def test_a_killed_run_and_a_dropped_connection(tmp_path):
    vault = loaded_then_late_news(tmp_path)
    before = vault.tables()["stg_a_changes"]
    assert in_a_process(die_after_the_merge, vault) == -signal.SIGKILL
    assert vault.tables()["stg_a_changes"] == before

    with vault.connection() as other:

        def drop_connections(table, verb):
            if (table, verb) == ("sat_a", "insert"):
                other.rows("select pg_terminate_backend(pid) from pg_stat_activity where state = 'idle in transaction'")

        with before_each_write(drop_connections):
            assert "sat_a failed" in vault.run(succeeds=False).error
    vault.run()
    assert_right(vault)


@pytest.mark.postgres
def test_a_server_that_is_down_is_a_message(tmp_path):
    vault = Sandbox(tmp_path, example=True)
    done = vault.command("vault", "plan", env=os.environ | {"PGPORT": "1"})
    assert (done.returncode, done.stderr.startswith("PostgreSQL at"), "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.postgres
@pytest.mark.parametrize(("width", "key", "limit"), [(460, "k", "row is too big"), (1, None, "index row size")])
def test_a_row_past_postgresqls_limits_fails_with_their_name(tmp_path, width, key, limit):
    columns = dict.fromkeys(["id", *(f"c{n}" for n in range(width))], "text")
    vault = Sandbox(tmp_path, json.dumps({"sources": {"s": {"kind": "changes", "key": ["id"], "columns": columns}}}))
    values = [key or random.Random(1).randbytes(1500).hex(), *["x" * 20] * width]
    vault.drop("s/2026-01-01.csv", f"{','.join(columns)}\n{','.join(values)}\n")
    assert limit in vault.run(succeeds=False).error


@pytest.mark.cluster
def test_more_deliveries_than_a_query_can_name(tmp_path):
    count = int(os.environ.get("VAULT_TEST_DELIVERIES", 510))
    vault = Sandbox(tmp_path, "sources: {a: {kind: changes, key: [id], columns: {id: text, v: integer}}}")
    for number in range(count):
        vault.drop(f"a/{date(1990, 1, 1) + timedelta(days=number)}.csv", f"id,v\nk,{number}\n")
    vault.run(["source/a", "stg_a_changes"])
    vault.drop("a/1989-01-01.csv", "id,v\nk,0\n")
    vault.run(["source/a", "stg_a_changes"])
    assert vault.rows("select count(*), min(year(ldts)) from stg_a_changes") == [(count, 1989)]
