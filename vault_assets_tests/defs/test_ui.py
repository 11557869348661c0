"""`dagster dev` with its real daemon and web server, seen in a browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from vault_assets_tests.harness import Sandbox, need
from vault_assets_tests.servers import dagster_dev, wait_until

pytestmark = pytest.mark.slow

RUNS = """{ runsOrError { ... on Runs { results { id status assetMaterializations { assetKey { path } } } } } }"""
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def vault(tmp_path):
    need(shutil.which("chromium"), "Chromium")
    vault = Sandbox(tmp_path, example=True)
    vault.environment["HOME"] = str(tmp_path)  # Dagster remembers there what the UI has shown
    with dagster_dev(vault) as vault.url:
        yield vault


def test_a_dropped_file_runs_its_descendants_with_nothing_switched_on(vault, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1800, "height": 1100})

        def runs():
            found = page.request.post(f"{vault.url}/graphql", data={"query": RUNS}).json()["data"]["runsOrError"]
            assert "FAILURE" not in [run["status"] for run in found["results"]]
            return [run for run in found["results"] if run["status"] == "SUCCESS"]

        wait_until(runs, 300, "the first load")
        vault.write(
            "landing/logins/2026-02-02.csv", "login_id,customer_id,device,logged_in_at\nL99,C001,watch,2026-02-01\n"
        )
        run, _ = wait_until(lambda: len(found := runs()) == 2 and found, 300, "the file's run")

        page.goto(f"{vault.url}/runs/{run['id']}")
        expect(page.get_by_text("Success").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text("fresh_sources").first).to_be_visible(timeout=60_000)
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.screenshot(path=tmp_path / "run.png")
        page.goto(f"{vault.url}/assets/sat_customer_device?view=events")
        expect(page.get_by_text("rows_added").first).to_be_visible(timeout=60_000)
        page.screenshot(path=tmp_path / "asset.png")
        page.goto(f"{vault.url}/asset-groups")
        expect(page.get_by_text("satellites").first).to_be_visible(timeout=60_000)
        page.screenshot(path=tmp_path / "graph.png")

    assert {"/".join(each["assetKey"]["path"]) for each in run["assetMaterializations"]} == {
        *("source/logins", "stg_logins_changes", "stg_logins_current", "stg_logins_history", "deliveries", "rejects"),
        *("hub_customer", "hub_login", "link_login_customer", "sat_customer_device", "sat_customer_device_history"),
        *("pit_customer", "pit_customer_wide", "dim_customer", "fct_orders", "sales_by_city", "published"),
    }
    assert (
        vault.value("select customer_device_device from dim_customer where customer_id = 'C001' and is_current")
        == "watch"
    )
