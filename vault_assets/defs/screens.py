"""Keep Dagster's screens true between runs. What an instance has not seen is reported to it without a run."""

from collections.abc import Iterator, Mapping

import dagster as dg
from pydantic import BaseModel

from vault_assets.defs.metadata import Metadata, TableMetadata, source_metadata
from vault_assets.defs.specs import LOADED, Specs
from vault_assets.defs.states import State, source_states, vault_states
from vault_assets.intake.pipeline import Intake, Outcome
from vault_assets.intake.sources.base import Finding
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.plan import Plan
from vault_assets.runs.results import NodeResult

_DATA_VERSION = "dagster/data_version"
_ASSETS_PER_TICK = 200


class Shown(BaseModel):
    """What an instance has been told. It is the sensor's cursor, so it is lost when the instance is."""

    versions: str = ""
    failing: dict[str, str] = {}
    has_all_checks: bool = False
    last_run: str | None = None


class Screens:
    def __init__(self, specs: Specs, instance: dg.DagsterInstance, shown: Shown) -> None:
        self.specs, self.instance, self.shown = specs, instance, shown

    def update(self, plan: Plan) -> None:
        shown, versions = self.shown, self._versions(plan)
        if shown.last_run != plan.progress.last_run:  # it may have reported a check with less knowledge
            shown.last_run, shown.failing = plan.progress.last_run, dict.fromkeys(shown.failing, "")
        if shown.versions != (now_shown := fingerprint(versions)) and self._report_materialisations(plan, versions):
            shown.versions = now_shown
        self._report_states(dict(self._states(plan)))
        shown.has_all_checks = True

    def show_broken_model(self, message: str) -> None:
        self._report_states({key: State([message]) for key in self.specs.state_checks if key[1] == LOADED})

    def _states(self, plan: Plan) -> Iterator[tuple[tuple[str, str], State]]:
        """A source that is due is left to its run."""
        graph = plan.graph
        for id in graph.sources.keys() - plan.due:
            source, work, failure = graph.sources[id], plan.work.get(id), plan.progress.failures.get(id)
            summary = work.summary if work else Intake(graph.project, graph.vault, source).summary()
            error = plan.errors.get(id) or (failure.cause if failure else None)
            states = source_states(source, summary, work.found if work else Finding(), error, plan.now)
            yield from (((id, name), state) for name, state in states)
        whole = dict(vault_states(self.specs, graph, plan.lost, plan.unclaimed))
        yield from ((key, whole[key[1]]) for key in self.specs.state_checks if key[1] in whole)

    def _report_states(self, states: Mapping[tuple[str, str], State]) -> None:
        failing = self.shown.failing
        for key, state in states.items():
            if check := self.specs.state_checks.get(key):
                found, name = state.evaluation(check), "/".join(key)
                before = failing.pop(name, None)
                failing |= {} if found.passed else {name: fingerprint(found.description, found.severity)}
                if before != failing.get(name) or not self.shown.has_all_checks:
                    self.instance.report_runless_asset_event(found)

    def _versions(self, plan: Plan) -> dict[str, str]:
        """The data version of each asset that the warehouse holds, parents first."""
        sources = {
            id: work.summary.rows_version if work.summary.last_received_at or not work.summary.problems("") else ""
            for id, work in plan.work.items()
        }
        versions = plan.progress.done | dict.fromkeys(plan.graph.sources, "") | sources
        return {id: versions[id] for id in plan.graph.nodes if versions.get(id) and id in self.specs.assets}

    def _report_materialisations(self, plan: Plan, versions: Mapping[str, str]) -> bool:
        """Returns whether that was all."""
        keys, known = self.specs.keys, {}
        for record in self.instance.get_asset_records([keys[id] for id in versions]) if versions else ():
            event = record.asset_entry.last_materialization
            if event and event.asset_materialization:
                known[record.asset_entry.asset_key] = (event.asset_materialization.tags or {}).get(_DATA_VERSION)
        behind = [id for id, version in versions.items() if known.get(keys[id]) != version]
        for id in behind[:_ASSETS_PER_TICK]:
            tags = {_DATA_VERSION: versions[id], f"{_DATA_VERSION}_is_user_provided": "true"}
            description = "Found in the warehouse. This Dagster instance did not see the run that loaded it."
            self.instance.report_runless_asset_event(
                dg.AssetMaterialization(keys[id], description, self._metadata(plan, id), tags=tags)
            )
        return len(behind) <= _ASSETS_PER_TICK

    def _metadata(self, plan: Plan, id: str) -> Metadata:
        graph = plan.graph
        if id not in graph.sources:
            return TableMetadata(self.specs, graph, plan.progress).of(NodeResult(id, "unchanged"))
        files = Intake(graph.project, graph.vault, graph.sources[id]).details().files
        return source_metadata(Outcome(plan.work[id].summary, files))
