"""All of the vault's assets are one step. So a run holds the lock throughout, and a bad source stops no other."""

from collections.abc import Iterator

import dagster as dg

from vault_assets.defs.results import Result, node_results, source_results
from vault_assets.defs.specs import Specs
from vault_assets.model.errors import VaultError
from vault_assets.runs.run import Run, SourceResult

ONLY_DUE_TAG = "vault/only_due"


class LoadConfig(dg.Config):
    full_refresh: bool = False
    """Build the selected tables anew, as dbt's --full-refresh does."""


def build_assets(specs: Specs) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name="vault", specs=list(specs.assets.values()), check_specs=list(specs.checks.values()), can_subset=True
    )
    def vault(context: dg.AssetExecutionContext, config: LoadConfig) -> Iterator[Result]:
        assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
        selected = {id for id, spec in specs.assets.items() if spec.key in assets}
        selected |= {id for id, spec in specs.checks.items() if spec.key in checks and id not in specs.assets}
        run = Run(
            specs.graph,
            selected,
            log=context.log.info,
            warn=context.log.warning,
            only_due=ONLY_DUE_TAG in context.run.tags,
            full_refresh=config.full_refresh,
            run_id=context.run.run_id,
        )
        try:
            for result in run:
                if isinstance(result, SourceResult):
                    yield from source_results(context, specs, result, only_due=run.only_due)
                else:
                    yield from node_results(context, specs, result)
        except VaultError as error:
            raise dg.Failure(str(error)) from None

    return vault
