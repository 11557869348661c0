"""The sensor and the schedules. They keep no cursor: each tick works out afresh what is due."""

from datetime import UTC, datetime

import dagster as dg

from vault_assets.archive.lock import locked_if_free
from vault_assets.defs.assets import ONLY_DUE_TAG
from vault_assets.defs.earlier_runs import reason_to_wait
from vault_assets.defs.specs import Specs
from vault_assets.model.errors import VaultError
from vault_assets.runs.due import find_due
from vault_assets.runs.graph import prepare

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
            dg.AssetSelection.checks(*(check.key for id, check in specs.checks.items() if id not in specs.assets)),
            description="Run the whole-table checks.",
            executor_def=dg.in_process_executor,
        )

    def sensor(self) -> dg.SensorDefinition:
        @dg.sensor(
            job=self.load_job, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
        )
        def fresh_sources(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            """Loads the descendants of sources with fresh data, and whatever else is behind."""
            return self.tick(context)

        return fresh_sources

    def schedules(self) -> list[dg.ScheduleDefinition]:
        running = dg.DefaultScheduleStatus.RUNNING

        # Every zone's day and hour end on a quarter of an hour.
        @dg.schedule(cron_schedule="*/15 * * * *", job=self.load_job, execution_timezone="UTC", default_status=running)
        def advance_calendars(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            """Adds the snapshots that have come due, however many, to the calendars, PITs and bridges."""
            return self.tick(context, calendars_only=True)

        daily_checks = dg.ScheduleDefinition(
            name="daily_checks",
            description="Runs the whole-table checks, which the sensor's runs leave out.",
            cron_schedule="5 3 * * *",
            job=self.check_job,
            execution_timezone="UTC",
            default_status=running,
        )
        return [advance_calendars, daily_checks]

    def tick(self, context: Tick, *, calendars_only: bool = False) -> dg.RunRequest | dg.SkipReason:
        project, now = self.graph.project, datetime.now(UTC)
        with locked_if_free(project) as is_free:
            if not is_free:
                return dg.SkipReason("A run is at work. What arrives meanwhile is loaded after it.")
            try:
                self.graph = graph = prepare(project, self.graph)
                if reason := reason_to_wait(context.instance, graph, now):
                    return dg.SkipReason(reason)
                due = find_due(graph, now, self.specs.assets)
            except VaultError as error:
                return dg.SkipReason(f"Blocked: {error}")
        nodes = due.nodes
        if calendars_only:
            nodes = graph.ancestors(nodes & graph.descendants(nodes & graph.calendars.keys())) & nodes
        if not nodes:
            return dg.SkipReason("Every calendar is up to date." if calendars_only else due.report())
        context.log.info(due.report())
        tests = {test.id for test in graph.of_kind("test") if graph.tested(test) & nodes}
        return dg.RunRequest(
            asset_selection=[self.specs.assets[id].key for id in sorted(nodes)],
            asset_check_keys=[check.key for id, check in self.specs.checks.items() if id in nodes or id in tests],
            tags={ONLY_DUE_TAG: "true", "vault/fresh": "; ".join(due.fresh)[:200]},
        )
