"""What Dagster shows of the example vault."""

import socket
from unittest.mock import patch

import dagster as dg
import pytest

from vault_assets_tests.harness import Sandbox


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder, example=True)
    with patch.object(socket.socket, "connect") as connect, patch.object(socket, "getaddrinfo") as look_up:
        vault.outcome = vault.run(checks=True)
    vault.calls = connect.call_args_list + look_up.call_args_list
    return vault


def test_the_assets_by_layer(vault):
    groups = {}
    for spec in vault.definitions().resolve_all_asset_specs():
        groups.setdefault(spec.group_name, set()).add(spec.key.to_user_string())
    sources = ("customers", "orders", "logins")
    satellites = (
        "customer_details",
        "customer_credit",
        "customer_device",
        "order_details",
        "order_customer_effectivity",
    )
    assert groups == {
        "sources": {f"source/{name}" for name in sources},
        "staging": {f"stg_{name}_{table}" for name in sources for table in ("changes", "current", "history")},
        "hubs": {"hub_customer", "hub_order", "hub_login"},
        "links": {"link_order_customer", "link_login_customer"},
        "satellites": {f"sat_{name}{view}" for name in satellites for view in ("", "_history")},
        "snapshots": {"snap_daily"},
        "pits": {"pit_customer", "pit_customer_wide", "pit_order", "pit_order_wide"},
        "bridges": {"bridge_order_customer"},
        "audit": {"deliveries", "rejects"},
        "dimensions": {"dim_customer"},
        "facts": {"fct_orders"},
        "marts": {"sales_by_city", "published"},
    }


def test_the_automation_is_on_and_merges_with_other_definitions(vault):
    definitions = dg.Definitions.merge(
        vault.definitions(), dg.Definitions([dg.AssetSpec("report", deps=["fct_orders"])])
    )
    dg.Definitions.validate_loadable(definitions)
    assert [job.name for job in definitions.jobs] == [
        "load_vault",
        "check_vault",
        "accept_delivery",
        "withdraw_delivery",
    ]
    assert {each.name: each.default_status.value for each in (*definitions.sensors, *definitions.schedules)} == {
        "fresh_sources": "RUNNING",
        "advance_calendars": "RUNNING",
        "daily_checks": "RUNNING",
    }
    upstream = dg.AssetSelection.assets("report").upstream().resolve(definitions.resolve_asset_graph())
    assert dg.AssetKey(["source", "orders"]) in upstream


def test_every_asset_has_a_description_a_kind_its_columns_and_a_row_count(vault):
    for spec in vault.definitions().resolve_all_asset_specs():
        if spec.key.path == ["published"]:
            continue
        metadata = dict(spec.metadata) | vault.outcome.metadata[spec.key.to_user_string()]
        assert spec.description and spec.kinds and metadata["dagster/column_schema"].columns, spec.key
        assert isinstance(metadata["dagster/row_count"], int), spec.key


def test_every_check_passes(vault):
    assert (len(vault.outcome.checks) > 30, vault.outcome.failed_checks) == (True, set())


def test_no_value_reaches_metadata_or_logs_and_no_host_is_called(vault):
    names = vault.column("select distinct name from stg_customers_changes")
    shown = str(vault.outcome.metadata) + (vault.root / "logs" / "dbt.log").read_text()
    assert ([name for name in names if name in shown], vault.calls) == ([], [])
