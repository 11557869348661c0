"""All of the vault's assets are one step. So a run holds the lock throughout, and a bad source stops no other."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from dagster_dbt import DbtCliEventMessage

from vault_assets.defs.failures import failure
from vault_assets.defs.metadata import TableMetadata, source_metadata
from vault_assets.defs.specs import Specs
from vault_assets.defs.states import State, source_states, vault_states
from vault_assets.engines.private_apis import dagster_dbt_message
from vault_assets.intake.sources.base import Finding
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.model.errors import VaultError
from vault_assets.runs.request import Request
from vault_assets.runs.results import NodeResult, SourceResult, summarise
from vault_assets.runs.run import Run

ONLY_DUE_TAG = "vault/only_due"
_HOW_IT_PASSED = {
    "unchanged": "It passed on these very rows.",
    "implied": "It follows from how this run wrote the rows, so they were not read again. The daily job reads them.",
}

Event = dg.MaterializeResult[Any] | dg.AssetCheckResult | dg.AssetObservation


class LoadConfig(dg.Config):
    full_refresh: bool = False
    """Build the selected tables anew, as dbt's --full-refresh does."""


def build_assets(specs: Specs, op_name: str) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=op_name,
        specs=list(specs.assets.values()),
        check_specs=[*specs.tests.values(), *specs.state_checks.values()],
        can_subset=True,
        allow_arbitrary_check_specs=True,  # a dbt source is no asset of these definitions
    )
    def vault(context: dg.AssetExecutionContext, config: LoadConfig) -> Iterator[Event]:
        assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
        selected = {id for id, spec in specs.assets.items() if spec.key in assets}
        selected |= {id for id, spec in specs.tests.items() if spec.key in checks}
        request = Request(
            selected,
            context.log.info,
            context.log.warning,
            only_due=ONLY_DUE_TAG in context.run.tags,
            is_planned=ONLY_DUE_TAG in context.run.tags,
            full_refresh=config.full_refresh,
            run_id=context.run.run_id,
            selectable_tests=specs.tests.keys(),
        )
        run = Run(specs.graph, request)
        try:
            for result in run:
                yield from (
                    _of_source(specs, result) if isinstance(result, SourceResult) else _of_node(specs, run, result)
                )
        except VaultError as error:
            raise failure(str(error)) from None
        yield from (result for key, result in _states(specs, run) if key in checks)
        summary = summarise(run.graph, run.results)
        if run.problems:
            raise failure("\n".join([*run.problems, summary]))
        context.log.info(summary)

    return vault


def _of_source(specs: Specs, result: SourceResult) -> Iterator[Event]:
    """One that has only a problem is left out, so that Dagster shows it as failed."""
    if result.outcome and (result.has_news or not result.has_problem):
        yield dg.MaterializeResult(
            asset_key=specs.keys[result.unique_id],
            metadata=source_metadata(result.outcome, result.seconds),
            data_version=dg.DataVersion(result.outcome.summary.rows_version),
        )


def _of_node(specs: Specs, run: Run, result: NodeResult) -> Iterator[Event]:
    """dagster-dbt makes the event of a node that dbt ran. The vault adds what it knows of the load."""
    if result.status == "skipped":
        return
    id, events = result.unique_id, _dagster_dbt_events(specs, result)
    metadata = {key: value for event in events for key, value in event.metadata.items()}
    if id not in run.request.selected:
        yield from (event for event in events if isinstance(event, dg.AssetObservation))
    elif id in specs.assets and result.is_good:
        metadata |= TableMetadata(specs, run.graph, run.progress).of(result)
        version = dg.DataVersion(run.progress.done.get(id, ""))
        yield dg.MaterializeResult(asset_key=specs.keys[id], metadata=metadata, data_version=version)
    elif check := specs.tests.get(id):
        descriptions = _HOW_IT_PASSED | {"error": result.message}
        yield dg.AssetCheckResult(
            asset_key=check.asset_key,
            check_name=check.name,
            passed=result.status in ("pass", *_HOW_IT_PASSED),
            severity=dg.AssetCheckSeverity.WARN if result.status == "warn" else dg.AssetCheckSeverity.ERROR,
            description=descriptions.get(result.status, check.description),
            metadata=metadata
            | {"seconds": round(result.seconds, 3), "failing_rows": result.failures, "read_rows": bool(result.event)},
        )


def _dagster_dbt_events(specs: Specs, result: NodeResult) -> list[Any]:
    if not result.event or result.unique_id not in specs.described:
        return []
    message: DbtCliEventMessage = dagster_dbt_message(result.event)
    return list(message.to_default_asset_events(specs.graph.manifest, specs.translator, project=specs.dbt_project))


def _states(specs: Specs, run: Run) -> Iterator[tuple[dg.AssetCheckKey, dg.AssetCheckResult]]:
    graph, now, states = run.graph, datetime.now(UTC), dict[tuple[str, str], State]()
    taken_in = {result.unique_id: result for result in run.results if isinstance(result, SourceResult)}
    for id, source in graph.sources.items():
        result = taken_in.get(id) or SourceResult(id, None)
        summary = result.outcome.summary if result.outcome else graph.summary(id)
        found = result.outcome.found if result.outcome else Finding()
        states |= {(id, name): state for name, state in source_states(source, summary, found, result.error, now)}
    whole = dict(vault_states(specs, graph, run.lost, unclaimed(graph.project, graph.vault.sources)))
    for (id, name), check in specs.state_checks.items():
        if state := states.get((id, name)) or whole.get(name):
            found_out = state.evaluation(check)
            fields = {
                key: getattr(found_out, key)
                for key in ("asset_key", "check_name", "passed", "severity", "description", "metadata")
            }
            yield check.key, dg.AssetCheckResult(**fields)
