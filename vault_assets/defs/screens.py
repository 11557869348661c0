"""Keep Dagster's screens true between runs. What an instance has not seen is reported to it without a run."""

from collections.abc import Iterable, Iterator, Mapping

import dagster as dg

from vault_assets.defs.metadata import Metadata, TableMetadata, source_metadata
from vault_assets.defs.specs import LOADED, Specs
from vault_assets.defs.states import State, source_states, vault_states
from vault_assets.engines.private_apis import last_check_events
from vault_assets.intake.pipeline import Outcome
from vault_assets.intake.sources.base import Finding
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.observing import Observation
from vault_assets.plan.plan import Plan
from vault_assets.runs.results import NodeResult

_DATA_VERSION = "dagster/data_version"
_ASSETS_PER_TICK = 200


class Screens:
    def __init__(self, specs: Specs, instance: dg.DagsterInstance) -> None:
        self.specs, self.instance = specs, instance

    def update(self, plan: Plan, shown: str | None) -> str | None:
        """`shown` stands for the data versions that the instance is known to have. Returns its new value."""
        versions = self._versions(plan.seen)
        if shown != fingerprint(versions) and self._report_materialisations(plan.seen, versions):
            shown = fingerprint(versions)
        self._report_states(dict(self._states(plan)))
        return shown

    def show_broken_model(self, message: str) -> None:
        self._report_states({key: State([message]) for key in self.specs.state_checks if key[1] == LOADED})

    def _states(self, plan: Plan) -> Iterator[tuple[tuple[str, str], State]]:
        """A source that is due is left to its run."""
        seen, graph = plan.seen, plan.seen.graph
        for id in graph.sources.keys() - plan.due:
            work, failure = seen.work.get(id), seen.progress.failures.get(id)
            error = seen.errors.get(id) or (failure.cause if failure else None)
            found = work.found if work else Finding()
            for name, state in source_states(graph.sources[id], seen.summaries[id], found, error, seen.now):
                yield (id, name), state
        whole = dict(vault_states(self.specs, graph, seen.lost, seen.unclaimed))
        yield from ((key, whole[key[1]]) for key in self.specs.state_checks if key[1] in whole)

    def _report_states(self, states: Mapping[tuple[str, str], State]) -> None:
        """Dagster shows a check as not evaluated once its asset is materialised again, so then it is reported anew."""
        known = self.specs.state_checks
        checks = {known[key].key: state.evaluation(known[key]) for key, state in states.items() if key in known}
        last = last_check_events(self.instance, list(checks))
        materialised = self._last_materialisations(key.asset_key for key in checks)
        for key, found in checks.items():
            reported_at, shown = last.get(key, (0.0, None))
            is_outdated = key.asset_key in materialised and materialised[key.asset_key].timestamp > reported_at
            if not shown or is_outdated or _verdict(shown) != _verdict(found):
                self.instance.report_runless_asset_event(found)

    def _last_materialisations(self, keys: Iterable[dg.AssetKey]) -> dict[dg.AssetKey, dg.EventLogEntry]:
        records = self.instance.get_asset_records(wanted) if (wanted := list(set(keys))) else ()
        entries = (record.asset_entry for record in records)
        return {entry.asset_key: entry.last_materialization for entry in entries if entry.last_materialization}

    def _versions(self, seen: Observation) -> dict[str, str]:
        """The data version of each asset that the warehouse holds, parents first."""
        sources = {
            id: work.summary.rows_version if work.summary.last_received_at or not work.summary.problems("") else ""
            for id, work in seen.work.items()
        }
        versions = seen.progress.done | dict.fromkeys(seen.graph.sources, "") | sources
        return {id: versions[id] for id in seen.graph.nodes if versions.get(id) and id in self.specs.assets}

    def _report_materialisations(self, seen: Observation, versions: Mapping[str, str]) -> bool:
        """Returns whether that was all."""
        keys = self.specs.keys
        events = self._last_materialisations(keys[id] for id in versions).items()
        known = {key: event.asset_materialization.tags or {} for key, event in events if event.asset_materialization}
        behind = [id for id, version in versions.items() if known.get(keys[id], {}).get(_DATA_VERSION) != version]
        for id in behind[:_ASSETS_PER_TICK]:
            tags = {_DATA_VERSION: versions[id], f"{_DATA_VERSION}_is_user_provided": "true"}
            description = "Found in the warehouse. This Dagster instance did not see the run that loaded it."
            self.instance.report_runless_asset_event(
                dg.AssetMaterialization(keys[id], description, self._metadata(seen, id), tags=tags)
            )
        return len(behind) <= _ASSETS_PER_TICK

    def _metadata(self, seen: Observation, id: str) -> Metadata:
        if id not in seen.graph.sources:
            return TableMetadata(self.specs, seen.graph, seen.progress).of(NodeResult(id, "unchanged"))
        return source_metadata(Outcome(seen.summaries[id], seen.graph.intake(id).details().files))


def _verdict(evaluation: dg.AssetCheckEvaluation) -> tuple[object, ...]:
    return evaluation.passed, evaluation.severity, evaluation.description
