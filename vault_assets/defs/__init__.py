"""Dagster: assets, checks, the sensor and the schedules."""

from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

from vault_assets.dbt.graph import prepare
from vault_assets.dbt.warehouse import Warehouse
from vault_assets.defs.assets import build_assets
from vault_assets.defs.automation import Automation
from vault_assets.defs.specs import Specs
from vault_assets.model.project import Project


def build_definitions(project_dir: str | Path | None = None) -> dg.Definitions:
    """The vault's definitions, to serve as they are or to merge with your own by `Definitions.merge`.

    The resource `vault_warehouse` gives your own assets a connection to a DuckDB warehouse.
    """
    project = Project.find(project_dir)
    specs = Specs(prepare(project))
    file = Warehouse(project).file
    settings = {"autoinstall_known_extensions": False}
    resources = {"vault_warehouse": DuckDBResource(database=str(file), connection_config=settings)} if file else {}
    if not specs.assets:
        return dg.Definitions(resources=resources)
    assets = build_assets(specs)
    automation = Automation(specs, assets)
    return dg.Definitions(
        assets=[assets],
        resources=resources,
        jobs=[automation.load_job, automation.check_job],
        sensors=[automation.sensor()],
        schedules=automation.schedules(),
    )
