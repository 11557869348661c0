"""The sensor and the schedules. Each tick asks the plan afresh what is due."""

from datetime import UTC, datetime

import dagster as dg

from vault_assets.defs.archiving import request_to_archive
from vault_assets.defs.assets import ONLY_DUE_TAG
from vault_assets.defs.earlier_runs import VAULT_TAG, reason_to_wait, vault_id
from vault_assets.defs.screens import Screens
from vault_assets.defs.specs import Specs
from vault_assets.model.errors import VaultError
from vault_assets.plan.observing import observe
from vault_assets.plan.plan import Plan, make_plan
from vault_assets.project.parsing import BrokenProject, prepare
from vault_assets.queries.status import overdue

_AT_WORK = "A run is at work. What arrives meanwhile is loaded after it."
TICK_SECONDS = 2
"""The daemon looks at its sensors every five seconds. At an interval of five, it would skip every other look."""

Tick = dg.SensorEvaluationContext | dg.ScheduleEvaluationContext


class Automation:
    def __init__(self, specs: Specs, assets: dg.AssetsDefinition) -> None:
        self.specs, self.graph = specs, specs.graph
        everything = dg.AssetSelection.assets(assets)
        self.load_job = dg.define_asset_job(
            "load_vault", everything, description="Take deliveries in and load.", executor_def=dg.in_process_executor
        )
        self.check_job = dg.define_asset_job(
            "check_vault",
            dg.AssetSelection.checks(*(check.key for check in specs.tests.values())),
            description="Run the whole-table checks.",
            executor_def=dg.in_process_executor,
        )

    def sensor(self) -> dg.SensorDefinition:
        @dg.sensor(
            job=self.load_job, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
        )
        def fresh_sources(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            """Loads the descendants of sources with fresh data, and whatever else is behind."""
            screens = Screens(self.specs, context.instance)
            try:
                plan = self._plan()
            except VaultError as error:
                screens.show_broken_model(str(error))
                if isinstance(error, BrokenProject):
                    keys = {source.name: self.specs.keys[id] for id, source in self.specs.graph.sources.items()}
                    return request_to_archive(self.graph.project, keys, error)
                raise error.with_traceback(None) from None
            if not plan:
                return dg.SkipReason(_AT_WORK)
            context.update_cursor(screens.update(plan, context.cursor))
            return self._request(context, plan, plan.due, _report(plan))

        return fresh_sources

    def schedules(self) -> list[dg.ScheduleDefinition]:
        running = dg.DefaultScheduleStatus.RUNNING

        # Every zone's day and hour end on a quarter of an hour.
        @dg.schedule(cron_schedule="*/15 * * * *", job=self.load_job, execution_timezone="UTC", default_status=running)
        def advance_calendars(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            """Adds the snapshots that have come due, however many, to the calendars, PITs and bridges."""
            if not (plan := self._plan()):
                return dg.SkipReason(_AT_WORK)
            following = plan.due & self.graph.descendants(plan.due & self.graph.calendars.keys())
            nodes = plan.due & self.graph.ancestors(following)
            return self._request(context, plan, nodes, "Every calendar is up to date.")

        daily_checks = dg.ScheduleDefinition(
            name="daily_checks",
            description="Runs the whole-table checks, which the sensor's runs leave out.",
            cron_schedule="5 3 * * *",
            job=self.check_job,
            execution_timezone="UTC",
            default_status=running,
        )
        return [advance_calendars, daily_checks]

    def _plan(self) -> Plan | None:
        """None while a run is at work."""
        if self.graph.sharing.is_locked():
            return None
        self.graph = prepare(self.graph.project, self.graph)
        seen = observe(self.graph, datetime.now(UTC), remember=True)
        return None if seen.is_run_at_work else make_plan(seen, runnable=self.specs.assets)

    def _request(self, context: Tick, plan: Plan, nodes: set[str], if_none: str) -> dg.RunRequest | dg.SkipReason:
        graph = self.graph
        if reason := reason_to_wait(context.instance, graph, plan.seen.progress, plan.seen.now):
            return dg.SkipReason(reason)
        if not nodes:
            return dg.SkipReason(if_none)
        context.log.info(_report(plan))
        tests = [test.id for test in graph.of_kind("test") if graph.tested(test) & nodes]
        checks = [self.specs.tests[id] for id in tests if id in self.specs.tests]
        checks += [check for (id, _), check in self.specs.state_checks.items() if id in nodes]
        return dg.RunRequest(
            asset_selection=[self.specs.assets[id].key for id in sorted(nodes)],
            asset_check_keys=[check.key for check in checks],
            tags={ONLY_DUE_TAG: "true", VAULT_TAG: vault_id(graph), "vault/fresh": "; ".join(plan.fresh())[:200]},
        )


def _report(plan: Plan) -> str:
    seen, sources = plan.seen, plan.seen.graph.sources
    late = {id: overdue(sources[id], work.summary, seen.now) for id, work in seen.work.items() if id not in plan.due}
    parts = {
        "Fresh": plan.fresh(),
        "Waiting": plan.waiting(),
        "Blocked": plan.blocked(),
        "Overdue": [f"{sources[id].name}: {each[1]}" for id, each in late.items() if each],
        "Not read": [f"{path}: {advice}" for path, advice in seen.unclaimed.items()],
    }
    lines = [f"{label}: {line}" for label, lines in parts.items() for line in lines]
    return "\n".join([*lines, f"Skipped: {len(seen.work.keys() - plan.due - plan.stuck)} source(s) with nothing new."])
