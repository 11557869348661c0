"""Dagster: assets, checks, jobs, the sensor and the schedules."""

import os
from pathlib import Path

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from vault_assets.defs.archiving import archiving_definitions
from vault_assets.defs.assets import build_assets
from vault_assets.defs.automation import Automation
from vault_assets.defs.clean_up import clean_up_definitions
from vault_assets.defs.decisions import decision_jobs
from vault_assets.defs.resource import VaultWarehouse
from vault_assets.defs.specs import Specs, dbt_selection
from vault_assets.defs.translator import VaultTranslator
from vault_assets.model.project import Project
from vault_assets.project.graph import Selection
from vault_assets.project.parsing import BrokenProject, prepare


def build_definitions(
    project_dir: str | Path | None = None,
    *,
    select: str | None = None,
    exclude: str | None = None,
    translator: DagsterDbtTranslator | None = None,
) -> dg.Definitions:
    """The vault's definitions, to serve as they are or to merge with your own by `Definitions.merge`.

    The generated tables always belong to them. `select` and `exclude` are dbt selectors that say which of your own
    models and tests do too; by default, all. The resource `vault_warehouse` opens a DuckDB warehouse for your assets.
    """
    return definitions_of(
        Project.find(project_dir), dbt_selection(select, exclude), translator or VaultTranslator(), "vault"
    )


def definitions_of(
    project: Project, selection: Selection, translator: DagsterDbtTranslator, op_name: str
) -> dg.Definitions:
    try:
        graph = prepare(project).narrowed(selection)
    except BrokenProject as error:
        if os.environ.get("DAGSTER_IS_DEFS_VALIDATION_CLI"):
            raise
        return archiving_definitions(project, translator, op_name, error)
    if isinstance(translator, VaultTranslator):
        translator.left_out = graph.left_out
    specs, parts = Specs(graph, translator), []
    if file := graph.engine.file:
        resource = VaultWarehouse(database=str(file), project_dir=str(project.root))
        parts.append(dg.Definitions(resources={"vault_warehouse": resource}))
    if graph.engine.needs_clean_up:
        parts.append(clean_up_definitions(project))
    if specs.assets:
        automation = Automation(specs, assets := build_assets(specs, op_name))
        jobs = [automation.load_job, automation.check_job]
        parts.append(dg.Definitions([assets], automation.schedules(), [automation.sensor()], jobs))
    return dg.Definitions.merge(*parts, dg.Definitions(jobs=decision_jobs(project)))
