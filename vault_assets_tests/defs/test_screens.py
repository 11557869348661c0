"""What the real web server tells the UI, step by step. With VAULT_TEST_SCREENSHOTS set to a folder, it is shown too."""

import json
import os
import shutil
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import sync_playwright

from vault_assets_tests.defs.test_ui import OFFLINE
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.servers import as_variables, dagster_dev, postgres, wait_until
from vault_assets_tests.test_manual import block_of

pytestmark = pytest.mark.slow

ASSETS = """{
  assetNodes {
    assetKey { path }
    assetMaterializations(limit: 1) { runId metadataEntries { label ... on MarkdownMetadataEntry { mdStr }
      ... on TableSchemaMetadataEntry { schema { columns { name } } }
      ... on TableColumnLineageMetadataEntry { lineage { columnName columnDeps { assetKey { path } columnName } } } } }
    dataVersion
    metadataEntries { label }
  }
}"""
LATEST = """query($keys: [AssetKeyInput!]!) { assetsLatestInfo(assetKeys: $keys) {
  assetKey { path } latestRun { id status } latestMaterialization { runId } } }"""
CHECK = """query($key: AssetKeyInput!, $name: String!) {
  assetCheckExecutions(assetKey: $key, checkName: $name, limit: 1) { evaluation { success severity description } } }"""
RUNS = "{ runsOrError { ... on Runs { results { status } } } }"
TICK = """{ repositoriesOrError { ... on RepositoryConnection { nodes { sensors { sensorState {
  ticks(limit: 1, statuses: [SKIPPED, FAILURE]) { status skipReason } } } } } } }"""
SOURCES = "/locations/vault_assets/asset-groups/sources"
HEADER = "customer_id,name,city,born,Credit limit\n"


class Server:
    def __init__(self, url):
        self.url = url

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        with urlopen(Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer
        return answer["data"]

    def assets(self):
        return {"/".join(node["assetKey"]["path"]): node for node in self.ask(ASSETS)["assetNodes"]}

    def failed(self):
        """As the graph decides it: the latest run failed, and did not materialise the asset."""
        found = self.ask(LATEST, keys=[{"path": name.split("/")} for name in self.assets()])["assetsLatestInfo"]
        return {
            "/".join(each["assetKey"]["path"])
            for each in found
            if (run := each["latestRun"])
            and run["status"] == "FAILURE"
            and run["id"] != (each["latestMaterialization"] or {}).get("runId")
        }

    def check(self, asset, name):
        executions = self.ask(CHECK, key={"path": asset.split("/")}, name=name)["assetCheckExecutions"]
        return (executions and executions[0]["evaluation"]) or {}

    def fails(self, asset, name):
        return wait_until(lambda: (found := self.check(asset, name)).get("success") is False and found, 120, name)

    def finish_run(self, number):
        def statuses():
            found = [run["status"] for run in self.ask(RUNS)["runsOrError"]["results"]]
            return len(found) >= number and set(found) <= {"SUCCESS", "FAILURE"} and found

        return wait_until(statuses, 300, f"run {number}")[0]

    def tick(self):
        def ticks():
            return self.ask(TICK)["repositoriesOrError"]["nodes"][0]["sensors"][0]["sensorState"]["ticks"]

        return wait_until(ticks, 60, "the first tick")[0]

    def metadata(self, asset):
        return {entry["label"]: entry for entry in self.assets()[asset]["assetMaterializations"][0]["metadataEntries"]}

    def look(self, step, *pages):
        if folder := os.environ.get("VAULT_TEST_SCREENSHOTS"):
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
                page = browser.new_page(viewport={"width": 1500, "height": 900})
                for number, path in enumerate(pages):
                    page.goto(self.url + path)
                    page.wait_for_timeout(7000)
                    page.screenshot(path=Path(folder) / f"{step} {number}.png")


@pytest.fixture
def engine():
    return {}


@pytest.fixture
def vault(tmp_path, engine):
    vault = Sandbox(tmp_path, example=True)
    vault.environment |= {"HOME": str(tmp_path), "PYTHONUNBUFFERED": "1"} | engine
    vault.edit("kind: events", "freshness: {warn_after: 1 second}\n    kind: events")
    assert vault.command("dagster", "asset", "materialize", "-m", "vault_assets", "--select", "*").returncode == 0
    return vault


def check_a_new_instance(vault, schema):
    with dagster_dev(vault) as url:
        server = Server(url)
        assert server.fails("source/logins", "is_fresh")["severity"] == "WARN"
        assert "Overdue: logins" in wait_until(lambda: server.tick()["skipReason"], 60, "a tick")
        assets = server.assets()
        assert [
            name for name, node in assets.items() if not (node["assetMaterializations"] and node["dataVersion"])
        ] == []
        assert all("dagster/code_references" in str(node["metadataEntries"]) for node in assets.values())
        assert server.ask(RUNS)["runsOrError"]["results"] == []
        assert f'from {schema}."hub_customer"' in server.metadata("pit_customer")["sql"]["mdStr"]
        server.look("restart", "/assets/source?view=folder", SOURCES, "/assets/pit_customer")

        name, column = "sales_by_city", "city"
        while not name.startswith("source/"):
            lineage = {
                each["columnName"]: each["columnDeps"]
                for each in server.metadata(name)["dagster/column_lineage"]["lineage"]
            }
            name, column = "/".join(lineage[column][0]["assetKey"]["path"]), lineage[column][0]["columnName"]
        assert (name, column) == ("source/customers", "city")

        vault.drop("order/2026-02-01.csv", "id\n1\n")
        assert "did you mean 'orders'" in server.fails("deliveries", "no_stray_files")["description"]
        vault.edit("kind: events", "kind: event")
        assert "did you mean 'events'" in server.fails("deliveries", "model_is_loaded")["description"]
        wait_until(lambda: server.tick()["status"] == "FAILURE", 60, "a red tick")
        server.look("typo", "/assets", "/automation")
        vault.edit("kind: event", "kind: events")
        wait_until(lambda: server.check("deliveries", "model_is_loaded")["success"], 60, "the mended model")

        vault.edit(
            "[{name: order_details, mandatory: true}]",
            "[{name: order_details, mandatory: true}, {model: sat_order_details, key: hk_order, name: again}]",
        )
        assert "Reload the definitions" in server.fails("deliveries", "model_is_loaded")["description"]
        server.look("reload", "/assets/deliveries?view=checks")


class TestOnPostgres:
    @pytest.fixture
    def engine(self):
        with postgres() as url:
            yield as_variables(url) | {"DBT_TARGET": "postgres"}

    def test_a_new_instance(self, vault):
        check_a_new_instance(vault, '"postgres"."vault"')

    def test_a_bad_file_with_the_manuals_alert_sensor(self, vault):
        (vault.folder / "definitions.py").write_text(block_of("automation.md", "run_failure_sensor"))
        check_a_bad_file(vault, "-f", "definitions.py")
        alerts = (line for line in (vault.folder / "dagster.log").read_text().splitlines() if " - " not in line)
        assert any(line.startswith("ALERT") and "2026-02-02.csv is held" in line for line in alerts)


def test_a_new_instance_shows_the_warehouse_and_problems_that_need_no_run(vault):
    check_a_new_instance(vault, '"warehouse"."main"')


def test_a_bad_file_marks_its_source_and_nothing_else(vault):
    check_a_bad_file(vault)


def check_a_bad_file(vault, *arguments):
    with dagster_dev(vault, "dagster", *arguments) as url:
        server = Server(url)
        server.fails("source/logins", "is_fresh")
        vault.drop("customers/2026-02-02.csv", "number,name\n1,Secret\n")
        assert (server.finish_run(1), server.failed()) == ("FAILURE", {"source/customers"})
        held = server.check("source/customers", "no_held_files")["description"]
        assert "2026-02-02.csv is held: the header lacks" in held and "vault withdraw" in held
        server.look("held", "/assets", SOURCES, "/assets/source/customers?view=checks")

        vault.drop("customers/2026-02-03.csv", "")
        vault.drop("customers/2026-02-02.csv", HEADER + "C001,Ada,Ely,Secret,1\nC002,Ben,Ely,,1\nC003,Cy,Ely,,1\n")
        wait_until(
            lambda: (
                "line 2: column 'born'" in server.check("source/customers", "no_rejected_rows").get("description", "")
            ),
            120,
            "the run",
        )
        server.finish_run(2)
        assert server.failed() == set()
        assert (
            "2026-02-03.csv is held: the file is empty. If the file is wrong"
            in server.fails("source/customers", "no_held_files")["description"]
        )
        assert "Secret" not in str(server.check("source/customers", "no_rejected_rows"))
        server.look("rejected", SOURCES, "/assets/source/customers?view=checks")
