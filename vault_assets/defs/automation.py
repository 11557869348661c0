"""The sensor and the schedules. Each tick asks the plan afresh what is due."""

from datetime import UTC, datetime

import dagster as dg

from vault_assets.archive.lock import is_locked
from vault_assets.defs.assets import ONLY_DUE_TAG
from vault_assets.defs.earlier_runs import VAULT_TAG, reason_to_wait, vault_id
from vault_assets.defs.screens import Screens, Shown
from vault_assets.defs.specs import Specs
from vault_assets.model.errors import VaultError
from vault_assets.plan.plan import Plan, make_plan
from vault_assets.project.parsing import prepare
from vault_assets.queries.status import overdue

_AT_WORK = "A run is at work. What arrives meanwhile is loaded after it."
TICK_SECONDS = 2
"""The daemon looks at its sensors every five seconds. At an interval of five, it would skip every other look."""

Tick = dg.SensorEvaluationContext | dg.ScheduleEvaluationContext


class Automation:
    def __init__(self, specs: Specs, assets: dg.AssetsDefinition) -> None:
        self.specs, self.graph = specs, specs.graph
        self.broken_model: dict[str, str] = {}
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
            shown = Shown.model_validate_json(context.cursor or "{}")
            shown.failing |= self.broken_model
            try:
                result = self.tick(context, Screens(self.specs, context.instance, shown))
            except VaultError as error:  # Dagster keeps no cursor of a tick that fails
                self.broken_model = shown.failing
                raise error.with_traceback(None) from None
            self.broken_model = {}
            context.update_cursor(shown.model_dump_json())
            return result

        return fresh_sources

    def schedules(self) -> list[dg.ScheduleDefinition]:
        running = dg.DefaultScheduleStatus.RUNNING

        # Every zone's day and hour end on a quarter of an hour.
        @dg.schedule(cron_schedule="*/15 * * * *", job=self.load_job, execution_timezone="UTC", default_status=running)
        def advance_calendars(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            """Adds the snapshots that have come due, however many, to the calendars, PITs and bridges."""
            return self.tick(context, None)

        daily_checks = dg.ScheduleDefinition(
            name="daily_checks",
            description="Runs the whole-table checks, which the sensor's runs leave out.",
            cron_schedule="5 3 * * *",
            job=self.check_job,
            execution_timezone="UTC",
            default_status=running,
        )
        return [advance_calendars, daily_checks]

    def tick(self, context: Tick, screens: Screens | None) -> dg.RunRequest | dg.SkipReason:
        """The schedule has no screens to keep, and asks only for what the calendars need."""
        project, now, calendars_only = self.graph.project, datetime.now(UTC), not screens
        if is_locked(project):
            return dg.SkipReason(_AT_WORK)
        try:
            self.graph = graph = prepare(project, self.graph)
        except VaultError as error:
            if screens:
                screens.show_broken_model(str(error))
            raise
        plan = make_plan(graph, now, runnable=self.specs.assets, remember=True)
        if plan.is_run_at_work:
            return dg.SkipReason(_AT_WORK)
        if screens:
            screens.update(plan)
        if reason := reason_to_wait(context.instance, graph, plan.progress, now):
            return dg.SkipReason(reason)
        nodes = plan.due
        if calendars_only:
            nodes = graph.ancestors(nodes & graph.descendants(nodes & graph.calendars.keys())) & nodes
        if not nodes:
            return dg.SkipReason("Every calendar is up to date." if calendars_only else _report(plan))
        context.log.info(_report(plan))
        checks = [check for id, check in self.specs.tests.items() if _is_users_test_of(plan, id, nodes)]
        checks += [check for (id, _), check in self.specs.state_checks.items() if id in nodes & graph.sources.keys()]
        return dg.RunRequest(
            asset_selection=[self.specs.assets[id].key for id in sorted(nodes)],
            asset_check_keys=[check.key for check in checks],
            tags={ONLY_DUE_TAG: "true", VAULT_TAG: vault_id(graph), "vault/fresh": "; ".join(plan.fresh())[:200]},
        )


def _is_users_test_of(plan: Plan, id: str, nodes: set[str]) -> bool:
    test = plan.graph.nodes.get(id)
    return bool(test and test.kind == "test" and plan.graph.tested(test) & nodes)


def _report(plan: Plan) -> str:
    sources = plan.graph.sources
    late = {id: overdue(sources[id], work.summary, plan.now) for id, work in plan.work.items() if id not in plan.due}
    parts = {
        "Fresh": plan.fresh(),
        "Waiting": plan.waiting(),
        "Blocked": plan.blocked(),
        "Overdue": [f"{sources[id].name}: {each[1]}" for id, each in late.items() if each],
        "Not read": [f"{path}: {advice}" for path, advice in plan.unclaimed.items()],
    }
    lines = [f"{label}: {line}" for label, lines in parts.items() for line in lines]
    return "\n".join([*lines, f"Skipped: {len(plan.work.keys() - plan.due - plan.stuck)} source(s) with nothing new."])
