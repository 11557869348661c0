"""Dagster: assets, checks, the sensor and the schedules."""

from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

from vault_assets.defs.assets import build_assets
from vault_assets.defs.automation import Automation
from vault_assets.defs.clean_up import clean_up_definitions
from vault_assets.defs.specs import Specs
from vault_assets.engines.warehouse import Warehouse
from vault_assets.model.project import Project
from vault_assets.runs.graph import prepare


def build_definitions(project_dir: str | Path | None = None) -> dg.Definitions:
    """The vault's definitions, to serve as they are or to merge with your own by `Definitions.merge`.

    The resource `vault_warehouse` gives your own assets a connection to a DuckDB warehouse.
    """
    project = Project.find(project_dir)
    specs = Specs(prepare(project))
    file = Warehouse(project).file
    settings = {"autoinstall_known_extensions": False}
    resource = DuckDBResource(database=str(file), connection_config=settings)
    of_engine = dg.Definitions(resources={"vault_warehouse": resource}) if file else clean_up_definitions(project)
    if not specs.assets:
        return of_engine
    assets = build_assets(specs)
    automation = Automation(specs, assets)
    loading = dg.Definitions(
        assets=[assets],
        jobs=[automation.load_job, automation.check_job],
        sensors=[automation.sensor()],
        schedules=automation.schedules(),
    )
    return dg.Definitions.merge(loading, of_engine)
