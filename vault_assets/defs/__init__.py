"""Dagster: assets, checks, the sensor and the schedules."""

from pathlib import Path

import dagster as dg

from vault_assets.defs.assets import build_assets
from vault_assets.defs.automation import Automation
from vault_assets.defs.clean_up import clean_up_definitions
from vault_assets.defs.resource import VaultWarehouse
from vault_assets.defs.specs import Specs
from vault_assets.model.project import Project
from vault_assets.project.parsing import prepare


def build_definitions(project_dir: str | Path | None = None) -> dg.Definitions:
    """The vault's definitions, to serve as they are or to merge with your own by `Definitions.merge`.

    The resource `vault_warehouse` gives your own assets a connection to a DuckDB warehouse.
    """
    graph = prepare(Project.find(project_dir))
    specs, parts = Specs(graph), []
    if file := graph.engine.file:
        resource = VaultWarehouse(database=str(file), project_dir=str(graph.project.root))
        parts.append(dg.Definitions(resources={"vault_warehouse": resource}))
    if graph.engine.needs_clean_up:
        parts.append(clean_up_definitions(graph.project))
    if specs.assets:
        automation = Automation(specs, assets := build_assets(specs))
        jobs = [automation.load_job, automation.check_job]
        parts.append(dg.Definitions([assets], automation.schedules(), [automation.sensor()], jobs))
    return dg.Definitions.merge(dg.Definitions(), *parts)
