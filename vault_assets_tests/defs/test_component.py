"""A `dg` project with an upstream asset, the vault, and dagster-dbt's component for the marts, under a key prefix."""

import os
import subprocess
from contextlib import suppress

import duckdb
import pytest

from vault_assets import VaultError
from vault_assets_tests.defs.test_screens import Server
from vault_assets_tests.harness import BIN, Sandbox
from vault_assets_tests.servers import dagster_dev, wait_until
from vault_assets_tests.test_manual import block_of

pytestmark = pytest.mark.slow

PROJECT = """
[project]
name = "shop"
version = "1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "shop"
"""
DEFINITIONS = """
from pathlib import Path
import dagster as dg

@dg.definitions
def defs():
    return dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
"""
INGEST = """
import dagster as dg

@dg.asset(key=["ingest", "crm"])
def crm(): ...
"""
MODEL = """
sources:
  s: {kind: changes, key: [id], columns: {id: text}, hubs: {thing: [id]}, deps: [ingest/crm]}
hubs: {thing: {key: [id]}}
"""
MART = "{{ config(materialized='table') }} select id from {{ ref('hub_thing') }} where id is not null"


def test_one_new_file_reaches_the_marts(tmp_path):
    root = tmp_path / "shop"
    files = {"pyproject.toml": PROJECT, "shop/__init__.py": "", "shop/definitions.py": DEFINITIONS}
    for name, content in (files | {"shop/defs/__init__.py": "", "shop/defs/ingest.py": INGEST}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(root), "PATH": f"{BIN}:{os.environ['PATH']}"}
    environment |= {"DG_DISABLE_TELEMETRY": "1", "DAGSTER_DG_UPDATE_CHECK_ENABLED": "false"}

    def dg(*arguments):
        done = subprocess.run([BIN / "dg", *arguments], cwd=root, env=os.environ | environment, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()

    dg("scaffold", "defs", "vault_assets.VaultComponent", "vault")
    scaffolded = (root / "shop/defs/vault/defs.yaml").read_text()
    assert "project_root }}/dbt_project" in scaffolded
    vault = Sandbox(root, MODEL)
    vault.environment = environment
    vault.write("models/marts/mart.sql", MART)
    (root / "shop/defs/vault/defs.yaml").write_text(block_of("dagster-project.md", "type: vault_assets"))
    (root / "shop/defs/marts").mkdir()
    (root / "shop/defs/marts/defs.yaml").write_text(block_of("dagster-project.md", "dagster_dbt.DbtProjectComponent"))
    (root / "shop/defs/automation.py").write_text(block_of("dagster-project.md", "AutomationConditionSensor"))
    assert not (vault.root / "models/vault").exists()
    dg("check", "defs")

    with dagster_dev(vault, "dg") as url:
        server = Server(url)

        def is_materialised(asset):
            return server.assets()[asset]["assetMaterializations"]

        wait_until(lambda: is_materialised("hub_thing"), 240, "the first run")
        vault.drop("s/2026-01-01.csv", "id\na\n")
        assert {"ingest/crm", "source/s", "analytics/mart"} < server.assets().keys()
        assert "mart" not in server.assets()

        def mart_has_the_file():
            with suppress(VaultError, duckdb.Error):  # it is not there yet
                return is_materialised("analytics/mart") and vault.column("select id from mart") == ["a"]

        wait_until(mart_has_the_file, 240, "the mart")
        server.look("component", "/asset-groups", "/runs")
