"""Whether an earlier automatic run is a reason not to ask for another. Called while no run holds the vault's lock."""

from datetime import datetime, timedelta
from itertools import takewhile

import dagster as dg

from vault_assets.defs.assets import ONLY_DUE_TAG
from vault_assets.engines.warehouse import Warehouse
from vault_assets.runs.graph import Graph
from vault_assets.runs.progress import PAUSES, Progress, pause_after

TIME_TO_START = timedelta(minutes=3)
TIME_TO_FINISH = timedelta(seconds=15)


def reason_to_wait(instance: dg.DagsterInstance, graph: Graph, now: datetime) -> str | None:
    records = instance.get_run_records(dg.RunsFilter(tags={ONLY_DUE_TAG: "true"}), limit=len(PAUSES))
    if not records:
        return None
    warehouse = Warehouse(graph.project)
    latest, worked = records[0], Progress.of(graph.project, warehouse).last_run
    run = latest.dagster_run
    if not run.is_finished:
        if run.status == dg.DagsterRunStatus.QUEUED:
            return f"Run {run.run_id[:8]} is queued."
        since, allowance = latest.update_timestamp.timestamp(), TIME_TO_START
        if run.run_id == worked:
            since, allowance = Progress.file(graph.project, warehouse).stat().st_mtime, TIME_TO_FINISH
        if now.timestamp() - since < allowance.total_seconds():
            return f"Run {run.run_id[:8]} is under way."
        instance.report_run_failed(run, "The run's process is gone. The next run picks up its work.")
        return None

    # A run that got to work has noted its own failures. These never did.
    def never_worked(record: dg.RunRecord) -> bool:
        return record.dagster_run.is_failure and record.dagster_run.run_id != worked

    if failures := len(list(takewhile(never_worked, records))):
        retry_at = latest.update_timestamp + pause_after(failures)
        if now.timestamp() < retry_at.timestamp():
            return f"Blocked: {failures} run(s) failed before they could load; next try at {retry_at:%H:%M:%S} UTC."
    return None
