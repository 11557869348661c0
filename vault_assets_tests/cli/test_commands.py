"""The `vault` command and `read_table`, on the example."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date

import pytest

from vault_assets import VaultError, read_table
from vault_assets.archive.cache import SourceCache
from vault_assets_tests.harness import Sandbox

pytestmark = pytest.mark.slow

HEADER = "customer_id,name,city,born,Credit limit\n"


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, example=True)
    vault.edit("start: 2026-01-05", "start: 2026-01-05\n    end: 2026-01-31")
    vault.run()
    return vault


def said(vault, *arguments, code=0):
    done = vault.command("vault", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stdout + done.stderr


def table(text):
    return {line.split("\t")[0]: line.split("\t")[1:] for line in text.splitlines() if "\t" in line}


def test_history(vault):
    events = [line.split("\t") for line in said(vault, "history", "customer", "C003").splitlines()]
    assert [
        (at[:10], what.split(":")[0], file) for at, name, what, file in events if name == "sat_customer_details"
    ] == [
        ("2026-01-05", "added", "customers/2026-01-05.csv"),
        ("2026-01-12", "deleted", "customers/2026-01-12.csv"),
        ("2026-01-26", "returned", "customers/2026-01-26.csv"),
    ]
    events = said(vault, "history", "customer", "C002")
    assert "city 'York' -> 'Whitby'\tcustomers/2026-01-19.csv" in events
    assert "order 1003, customer C002: ended\torders/2026-01-19.csv" in events


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "custmer", "C002"], "did you mean 'customer'"),
        (["history", "customer", "' or true --"], "hub_customer has no key"),
        (["accept", "customers/2026-01-05.csv"], "nothing to accept"),
        (["withdraw", "2026-01-12.csv"], "name the source too"),
    ],
)
def test_a_mistake_is_a_message(vault, arguments, message):
    assert message in said(vault, *arguments, code=2)


def test_diagram(vault):
    lines = {line.strip() for line in said(vault, "diagram").splitlines()}
    assert {"flowchart LR", "link_order_customer --- hub_order", "sat_customer_credit -.-> pit_customer"} <= lines


def test_no_command_imports_dagster_or_dbt(vault):
    for command in ("status", "plan", "diagram", "suggest", "--help"):
        imports = vault.command("vault", command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert modules & {"typer", "dagster", "dbt"} == {"typer"}, command


def test_read_table_as_of_a_time_and_release_the_file(vault):
    def cities(name, column, as_of):
        return sorted(read_table(name, as_of, vault.folder)[column].dropna())

    then = ["Derby", "Ely", "Hull", "Leeds", "York"]
    assert cities("stg_customers_current", "city", "2026-01-18") == then
    assert cities("sat_customer_details", "city", date(2026, 1, 18)) == then
    assert cities("pit_customer_wide", "customer_details_city", "2026-01-19T12:00+02:00") == then
    assert "Whitby" in cities("dim_customer", "customer_details_city", None)
    with pytest.raises(VaultError, match="did you mean 'dim_customer'"):
        read_table("dim_customers", project_dir=vault.root)
    write = [sys.executable, "-c", "import duckdb; duckdb.connect('data/warehouse.duckdb')"]
    assert subprocess.run(write, cwd=vault.root).returncode == 0


def test_plan_says_what_a_run_then_does_and_writes_nothing(vault):
    def files():
        return {path: path.stat().st_mtime_ns for path in vault.folder.rglob("*")}

    assert "every table is up to date" in said(vault, "plan")
    vault.drop("customers/2026-01-08.csv", HEADER + "C001,Ada Brook,Leeds,1985-03-14,1\n")
    vault.edit("columns: [status, total]", "columns: [status, total, buyer]")
    vault.edit(
        "satellites:\n  customer_d", "satellites:\n  seen: {parent: login, source: logins, columns: []}\n  customer_d"
    )
    before, plan = files(), table(said(vault, "plan"))
    assert files() == before
    actions = {
        name: plan[name][0] for name in ("customers/2026-01-08.csv", "sat_customer_credit", "sat_seen", "pit_order")
    }
    assert list(actions.values()) == ["take in", "rewind", "add", "rebuild"]
    assert "stg_orders_changes" not in plan
    assert vault.run().written - {"deliveries"} <= plan.keys()


def test_status_accept_and_withdraw(vault):
    before = vault.tables()
    assert table(said(vault, "status"))["customers"] == ["2026-01-26 00:00:00", "2026-01-26.csv", "6", "0"]
    shutil.rmtree(SourceCache(vault.project, "customers").folder)
    assert table(said(vault, "status"))["customers"] == ["2026-01-26 00:00:00", "2026-01-26.csv", "", ""]
    vault.drop("customers/2026-01-29.csv", HEADER)
    vault.drop(
        "logins/2026-01-29.csv", "login_id,customer_id,device,logged_in_at\nA,C001,tv,2026-01-28\nB,C001,tv,never\n"
    )
    assert "waiting: customers/2026-01-29.csv" in said(vault, "status")

    assert "customers/2026-01-29.csv is held" in (outcome := vault.run(checks=True, succeeds=False)).error
    assert outcome.failed_checks == {"source/logins:no_rejected_rows", "source/customers:no_held_files"}
    customers, _, logins = json.loads(said(vault, "status", "--json", code=1))["sources"]
    assert (list(customers["held"]), logins["rejected"]) == (["2026-01-29.csv"], {"2026-01-29.csv": 1})

    for source in ("customers", "logins"):
        said(vault, "accept", f"dbt_project/landing/{source}/2026-01-29.csv")
    vault.run()
    assert (vault.value("select count(*) from stg_customers_current"), "held" in said(vault, "status")) == (0, False)

    for source in ("customers", "logins"):
        said(vault, "withdraw", f"{source}/2026-01-29.csv")
    vault.run()
    assert vault.tables() == before


def test_a_wrong_model_stops_a_run_with_its_line(vault):
    before = vault.tables()
    vault.edit("kind: events", "kind: event")
    done = vault.command("dagster", "asset", "materialize", "-m", "vault_assets", "--select", "*")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "vault.yml:38: sources.logins.kind: unknown value 'event'; did you mean 'events'?" in done.stderr
    vault.edit("kind: event", "kind: events")
    assert vault.tables() == before


@pytest.mark.parametrize("command", ["plan", "status"])
def test_misplaced_files_are_named(tmp_path, command):
    vault = Sandbox(tmp_path, example=True)
    for path in ("order/2026-02-01.csv", "stray.csv", "README.txt"):
        vault.drop(path, "id\n1\n")
    order, stray = (line for line in said(vault, command).splitlines() if "not read" in line)
    assert ("did you mean 'orders'?" in order, "stray.csv" in stray) == (True, True)


def test_an_empty_model_file(tmp_path):
    vault = Sandbox(tmp_path)
    vault.model("")
    assert "the file is empty" in said(vault, "plan", code=2)


def test_a_source_folder_that_cannot_be_read_is_that_sources_problem(tmp_path):
    vault = Sandbox(tmp_path, example=True)
    (vault.root / "landing/orders/loop").symlink_to("loop")
    status = json.loads(said(vault, "status", "--json", code=1))
    assert {source["name"]: (bool(source["problems"]), bool(source["waiting"])) for source in status["sources"]} == {
        "customers": (False, True),
        "orders": (True, False),
        "logins": (False, True),
    }
