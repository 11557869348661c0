"""Whether an earlier run of this vault is a reason not to ask for another. Called while no run holds its lock."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from vault_assets.engines.private_apis import fail_dagster_run
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.progress import WHOLE_RUN, Progress
from vault_assets.project.graph import Graph

VAULT_TAG = "vault/id"
TIME_TO_LAUNCH = timedelta(minutes=30)
"""A launcher may be slow, or may have lost the run. After this another is asked for, and the first is left alone."""
TIME_TO_LOCK = timedelta(minutes=3)
TIME_TO_FINISH = timedelta(seconds=15)
_FAILURES_FOR_A_CANCELLATION = 4
"""Whoever cancels a run gets the pause that follows so many failures."""


def vault_id(graph: Graph) -> str:
    """Copies of the project that share their state are one vault."""
    return fingerprint(None if graph.sharing.store else graph.project.root, graph.engine.target.model_dump())


def reason_to_wait(instance: dg.DagsterInstance, graph: Graph, progress: Progress, now: datetime) -> str | None:
    records = instance.get_run_records(dg.RunsFilter(tags={VAULT_TAG: vault_id(graph)}), limit=1)
    if records and not records[0].dagster_run.is_finished:
        if reason := _unfinished(instance, records[0], graph, progress, now):
            return reason
    elif progress.last_run:  # perhaps a person's
        records = [*records, *instance.get_run_records(dg.RunsFilter(run_ids=[progress.last_run]))]
    if records:
        _count_failure(max(records, key=lambda record: record.storage_id), graph, progress)
    failure = progress.paused(WHOLE_RUN, "", now)
    return f"Blocked: runs have {failure.describe()}" if failure else None


def _unfinished(
    instance: dg.DagsterInstance, record: dg.RunRecord, graph: Graph, progress: Progress, now: datetime
) -> str | None:
    run, since = record.dagster_run, _updated_at(record)
    if run.status == dg.DagsterRunStatus.QUEUED:
        return f"Run {run.run_id[:8]} is queued."
    has_started = run.status in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING)
    allowance = TIME_TO_LOCK if has_started else TIME_TO_LAUNCH
    if run.run_id == progress.last_run:
        since, allowance = progress.last_run_at or since, TIME_TO_FINISH
    if now - since < allowance:
        return f"Run {run.run_id[:8]} is under way."
    if has_started:
        fail_dagster_run(instance, run, "The run's process is gone. The next run picks up its work.")
    return None


def _count_failure(record: dg.RunRecord, graph: Graph, progress: Progress) -> None:
    """A run that got to work has noted its own failures."""
    run = record.dagster_run
    is_cancelled = run.status == dg.DagsterRunStatus.CANCELED
    if run.run_id == progress.last_counted_run or not (
        is_cancelled or (run.is_failure and run.run_id != progress.last_run)
    ):
        return
    failure = progress.attempt(WHOLE_RUN, "", _updated_at(record))
    failure.cause = f"run {run.run_id[:8]} " + ("was cancelled" if is_cancelled else "failed before it could load")
    failure.count = max(failure.count, _FAILURES_FOR_A_CANCELLATION if is_cancelled else 1)
    with graph.sharing.locked_if_free() as is_free:
        if is_free and (stored := Progress.of(graph)).last_run == progress.last_run:
            stored.failures[WHOLE_RUN], stored.last_counted_run = failure, run.run_id
            stored.save(graph)


def _updated_at(record: dg.RunRecord) -> datetime:
    return datetime.fromtimestamp(record.update_timestamp.timestamp(), UTC)
