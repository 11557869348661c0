"""What a tick selects: among many sources, for the calendar, and for tables that other tools fill."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from vault_assets_tests.defs.ticks import Ticker, selected
from vault_assets_tests.harness import Sandbox, many_sources

pytestmark = pytest.mark.slow


def test_two_fresh_sources_of_a_hundred_run_exactly_their_descendants(tmp_path):
    vault = Sandbox(tmp_path, many_sources(100))
    for number in range(100):
        vault.drop(f"s{number}/2026-01-01.csv", "id,v\n1,1\n")
    ticker = Ticker(vault)
    assert len(ticker.load().metadata) == 702
    vault.drop("s7/2026-01-02.csv", "id,v\n1,2\n")
    vault.drop("s70/2026-01-02.csv", "id,v\n2,2\n")
    tables = (
        "source/s{}",
        "stg_s{}_changes",
        "stg_s{}_current",
        "stg_s{}_history",
        "hub_h{}",
        "sat_s{}",
        "sat_s{}_history",
    )
    descendants = {table.format(number) for table in tables for number in (7, 70)} | {"deliveries", "rejects"}
    assert selected(ticker.tick()) == descendants == ticker.load().metadata.keys()
    assert (ticker.tick(), ticker.said) == (None, "Skipped: 100 source(s) with nothing new.")


def test_the_schedule_catches_the_calendar_up_after_downtime(tmp_path):
    now = datetime.now(UTC)
    vault = Sandbox(
        tmp_path,
        f"""
        sources: {{a: {{kind: events, key: [id], columns: {{id: text}}, hubs: {{thing: [id]}}}}}}
        hubs: {{thing: {{key: [id]}}}}
        satellites: {{a: {{parent: thing, source: a, columns: []}}}}
        snapshots: {{daily: {{every: day, start: {now - timedelta(days=5):%F}}}}}
        pits: {{thing: {{parent: thing, snapshots: daily, satellites: [a]}}}}
        """,
    )
    vault.drop("a/2026-01-01.csv", "id\n1\n")
    ticker = Ticker(vault)
    ticker.load()
    assert (ticker.tick("advance_calendars"), ticker.said) == (None, "Every calendar is up to date.")

    with patch("vault_assets.runs.run.datetime") as clock, patch("dbt.tracking.datetime") as dbt_clock:
        clock.now.return_value = dbt_clock.now.return_value = now + timedelta(days=3)
        outcome = ticker.launch(ticker.tick("advance_calendars", days=3))
    assert outcome.metadata.keys() == {"snap_daily", "pit_thing", "pit_thing_wide"}
    assert outcome.metadata["pit_thing"]["rebuilt"] is False
    assert vault.value("select count(*) from pit_thing_wide") == 9
    assert ticker.tick(days=3) is None


def test_a_delete_or_a_late_row_in_a_source_table_runs_its_descendants(tmp_path, monkeypatch):
    monkeypatch.setenv("CRM_URL", f"sqlite:///{tmp_path}/crm.db")
    vault = Sandbox(
        tmp_path,
        """
        sources:
          crm: {kind: snapshot, key: [id], columns: {id: text}, table: {url_env: CRM_URL, name: t, loaded_at: at}}
        """,
    )
    ticker = Ticker(vault)
    for statement, ids in {
        "create table t as select 'a' as id, '2026-01-05' as at union select 'b', '2026-01-05'": ["a", "b"],
        "insert into t values ('c', '2026-01-01')": ["a", "b", "c"],
        "delete from t where id = 'a'": ["b", "c"],
    }.items():
        with closing(sqlite3.connect(tmp_path / "crm.db", isolation_level=None)) as crm:
            crm.execute(statement)
        ticker.load()
        assert (vault.column("select id from stg_crm_current order by 1"), ticker.tick()) == (ids, None)


def test_the_users_own_dbt_source_runs_its_hand_written_descendants(tmp_path):
    vault = Sandbox(tmp_path, "sources: {}")
    vault.write(
        "models/marts/sources.yml",
        """
        sources:
          - name: erp
            schema: main
            config: {loaded_at_field: synced_at}
            tables: [{name: stock}, {name: prices}]
        """,
    )
    for name in ("stock", "prices"):
        vault.rows(f"create table {name} as select 1 as id, timestamp '2026-01-05' as synced_at")
        vault.write(
            f"models/marts/of_{name}.sql",
            f"{{{{ config(materialized='table') }}}} from {{{{ source('erp', '{name}') }}}}",
        )
    ticker = Ticker(vault)
    assert ticker.load().metadata.keys() == {"of_stock", "of_prices"}
    for statement, ids in {
        "insert into stock values (2, '2026-01-01')": [1, 2],
        "delete from stock where id = 1": [2],
    }.items():
        assert ticker.tick() is None
        vault.rows(statement)
        assert ticker.load().metadata.keys() == {"of_stock"}
        assert vault.column("select id from of_stock order by 1") == ids
