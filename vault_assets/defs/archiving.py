"""The definitions while dbt cannot parse the project: only the sources, whose runs archive what arrives, and fail."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from vault_assets.codegen.generate import SOURCE_NAME
from vault_assets.codegen.settings import project_settings
from vault_assets.defs.assets import LoadConfig
from vault_assets.defs.failures import failure
from vault_assets.defs.specs import source_spec
from vault_assets.model.errors import VaultError
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.project.sharing import Sharing
from vault_assets.runs.archiving import archive_only, news_to_archive

_RETRY_SECONDS = 300


def request_to_archive(project: Project, keys: Mapping[str, dg.AssetKey], cause: Exception) -> dg.RunRequest:
    """For the sources with news. `keys` is by their names. Raises the cause if there are none."""
    now, sharing = datetime.now(UTC), Sharing(project)
    sharing.fetch_unless_busy()
    news = {} if sharing.is_locked() else news_to_archive(project, load_vault(project.model_file), now)
    if not (selection := [keys[name] for name in news if name in keys]):
        raise VaultError(str(cause)) from None
    run_key = fingerprint(news, now.timestamp() // _RETRY_SECONDS)  # Dagster starts one run for each key
    return dg.RunRequest(run_key, asset_selection=selection, asset_check_keys=[])


def archiving_definitions(
    project: Project, translator: DagsterDbtTranslator, op_name: str, cause: VaultError
) -> dg.Definitions:
    vault, package = load_vault(project.model_file), project_settings(project).get("name")
    if not vault.sources:
        raise cause
    described = {name: _described(package, name, f"Only archived. {cause}") for name in vault.sources}
    manifest = {"nodes": {}, "sources": {each["unique_id"]: each for each in described.values()}}
    specs = {
        name: source_spec(translator.get_asset_spec(manifest, each["unique_id"], None), vault.sources[name], project)
        for name, each in described.items()
    }
    keys = {name: spec.key for name, spec in specs.items()}

    @dg.multi_asset(name=op_name, specs=list(specs.values()), can_subset=True)
    def sources(context: dg.AssetExecutionContext, config: LoadConfig) -> Iterator[dg.MaterializeResult[Any]]:
        names = [name for name, key in keys.items() if key in context.selected_asset_keys]
        with Sharing(project).locked(context.log.info):
            raise failure(archive_only(project, load_vault(project.model_file), names, cause, context.log.info))

    job = dg.define_asset_job("load_vault", [sources], executor_def=dg.in_process_executor)

    @dg.sensor(job=job, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def fresh_sources() -> dg.RunRequest:
        """Archives what arrives. Mend the dbt project, and reload the definitions."""
        return request_to_archive(project, keys, cause)

    dg.get_dagster_logger().error(f"Only the vault's sources are defined. {cause}")
    return dg.Definitions([sources], sensors=[fresh_sources], jobs=[job])


def _described(package: str | None, name: str, description: str) -> dict[str, Any]:
    """A source as dbt's manifest would have it."""
    identity = {"unique_id": f"source.{package}.{SOURCE_NAME}.{name}", "fqn": [package, SOURCE_NAME, name]}
    names = {"name": name, "source_name": SOURCE_NAME, "package_name": package, "resource_type": "source"}
    return identity | names | {"description": description, "config": {}, "meta": {}, "tags": []}
