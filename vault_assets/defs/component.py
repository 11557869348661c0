"""The vault as a component of a `dg` project."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import dagster as dg
from dagster.components.utils.translation import TranslationFn, TranslationFnResolver
from dagster_dbt import DagsterDbtTranslatorSettings, DbtProject
from pydantic import BaseModel

from vault_assets.codegen.generate import generate
from vault_assets.codegen.scaffold import scaffold
from vault_assets.defs import definitions_of
from vault_assets.defs.specs import dbt_selection
from vault_assets.defs.translator import VaultTranslator
from vault_assets.model.errors import VaultError
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project

Translation = TranslationFn[Mapping[str, Any]]


class ScaffoldParams(BaseModel):
    project_path: str = "dbt_project"
    """A dbt project. What it lacks to be a vault is added, as by `vault init --empty`."""


class VaultScaffolder(dg.Scaffolder[ScaffoldParams]):
    @classmethod
    def get_scaffold_params(cls) -> type[ScaffoldParams]:
        return ScaffoldParams

    def scaffold(self, request: dg.ScaffoldRequest[ScaffoldParams]) -> None:
        root, folder = request.project_root or Path.cwd(), Path(request.params.project_path).resolve()
        scaffold(folder, empty=True, is_in_dagster_project=True)
        dg.scaffold_component(request, {"project": f"{{{{ context.project_root }}}}/{os.path.relpath(folder, root)}"})


def _project_folder(context: dg.ResolutionContext, project: str) -> Path:
    return context.resolve_source_relative_path(context.resolve_value(project, as_type=str))


@dg.scaffold_with(VaultScaffolder)
@dataclass
class VaultComponent(dg.Component, dg.Resolvable):
    """A Data Vault, described in the vault.yml of a dbt project: its assets, checks, jobs, sensor and schedules.

    The generated tables always belong to it. `select` and `exclude` say which of your own dbt models do too.
    `translation` and `translation_settings` work as in dagster-dbt's DbtProjectComponent.
    """

    project: Annotated[Path, dg.Resolver(_project_folder, model_field_type=str, description="The dbt project.")]
    select: str | None = None
    exclude: str | None = None
    translation: Annotated[
        Translation | None, TranslationFnResolver(template_vars_for_translation_fn=lambda node: {"node": node})
    ] = None
    translation_settings: DagsterDbtTranslatorSettings | None = None

    def __post_init__(self) -> None:
        """All components are made before any is built. So a DbtProjectComponent beside this one finds the models.

        That component runs dbt in a copy of the project, whose profile finds the warehouse by VAULT_PROJECT_DIR.
        """
        project = Project.find(self.project)
        os.environ["VAULT_PROJECT_DIR"] = str(project.root)
        with suppress(VaultError):  # building the definitions reports it
            generate(project, load_vault(project.model_file))

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        translator = _Translator(self.translation, self.translation_settings)
        # A DbtProjectComponent names its op after the dbt project, which is often called `vault`.
        return definitions_of(
            Project.find(self.project), dbt_selection(self.select, self.exclude), translator, "vault_load"
        )


class _Translator(VaultTranslator):
    def __init__(self, translation: Translation | None, settings: DagsterDbtTranslatorSettings | None) -> None:
        super().__init__(settings)
        self.translation = translation

    def get_asset_spec(self, manifest: Mapping[str, Any], unique_id: str, project: DbtProject | None) -> dg.AssetSpec:
        spec = super().get_asset_spec(manifest, unique_id, project)
        return self.translation(spec, self.get_resource_props(manifest, unique_id)) if self.translation else spec
