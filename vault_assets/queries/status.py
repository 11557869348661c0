"""The state of each source, and what needs a person. It never waits for a run."""

import shlex
from datetime import UTC, datetime

from pydantic import BaseModel

from vault_assets.archive.deliveries import UNMATCHED, Deliveries
from vault_assets.archive.writer import Writer
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake, PendingWork
from vault_assets.intake.summary import Summary
from vault_assets.model.entities import Source
from vault_assets.plan.derived_reads import reads_on_withdrawn_files
from vault_assets.plan.observing import observe
from vault_assets.plan.plan import make_plan
from vault_assets.project.graph import Graph

NOT_TAKEN = "another vault writes the archive"


class SourceStatus(BaseModel):
    name: str
    last_delivery: datetime | None = None
    files: list[str] = []
    """Of the last delivery, as are the two counts. Those are None until a run has read the archive again."""
    rows: int | None = 0
    rows_rejected: int | None = 0
    waiting: dict[str, str] = {}
    held: dict[str, str] = {}
    rejected: dict[str, int] = {}
    """Rejected rows that nobody has accepted, by file."""
    drift: dict[str, str] = {}
    """Loaded files that are unlike the others."""
    warnings: dict[str, str] = {}
    """Files that are not loaded, and need nobody."""
    problems: list[str] = []


class Status(BaseModel):
    needs_attention: bool
    sources: list[SourceStatus]
    failures: dict[str, str]
    problems: list[str]
    """The problems that concern the whole vault."""
    notices: list[str]
    due: list[str]
    """What the next run will do."""
    dropped_tables: list[str]
    unclaimed: dict[str, str]
    """What lies in the landing folder and belongs to no source."""


def find_status(graph: Graph) -> Status:
    seen = observe(graph, datetime.now(UTC))
    graph = seen.graph
    sources = [source_status(graph.intake(id), seen.work.get(id) or seen.errors[id], seen.now) for id in graph.sources]
    failures = {
        graph.nodes[id].name if id in graph.nodes else id: failure.cause
        for id, failure in seen.progress.failures.items()
        if (id in graph.nodes or "." not in id) and not (seen.is_run_at_work and failure.is_open)
    }
    problems, writer = [source.message for source in seen.lost], Writer(graph.project)
    if seen.progress.purge.under_way:
        problems.append(
            "an erasure is not finished: the warehouse still holds the rows, until a run has built its tables anew"
        )
    notices = [*seen.notes, *([] if seen.errors else reads_on_withdrawn_files(graph))]
    if not (seen.errors or writer.is_this_vault):
        notices.append(writer.notice)
    return Status(
        needs_attention=bool(failures or problems)
        or any(each.held or each.rejected or each.problems for each in sources),
        sources=sources,
        failures=failures,
        problems=problems,
        notices=notices,
        due=make_plan(seen).fresh(),
        dropped_tables=seen.progress.dropped,
        unclaimed=seen.unclaimed,
    )


def source_status(intake: Intake, work: PendingWork | str, now: datetime) -> SourceStatus:
    """`work` may be the reason why the source cannot be looked at."""
    source, status = intake.source, SourceStatus(name=intake.source.name)
    _describe_last_delivery(status, intake)
    if isinstance(work, str):
        status.problems.append(work)
        return status
    summary, ledger, found = work.summary, work.ledger, work.found
    held, overtaken = (deliveries := Deliveries(source, ledger)).holds()
    if not summary.reviewed and (loaded := [each for each in deliveries.loaded.values() if not each.is_history]):
        status.last_delivery, status.files = loaded[-1].time, [entry.file for entry in loaded[-1].entries]
        status.rows = status.rows_rejected = None
    decided = ledger.decisions[summary.decisions :] if summary.reviewed and not work.is_reviewed else []
    pending = {ledger.entry(each.entry).file: "decided; the next run applies it" for each in decided}
    status.waiting = found.waiting | pending | dict.fromkeys(found.ready, "new; the next run takes it in")
    status.held = {file: cause for file, cause in held.items() if file not in status.waiting} | found.refused
    status.rejected = {file: count for file, (count, _) in summary.rejected.items() if file not in status.waiting}
    status.drift = {file: cause for file, cause in summary.drift.items() if file not in status.waiting}
    status.warnings = {file: f"overtaken, after it was held: {cause}" for file, cause in overtaken.items()}
    status.warnings |= dict.fromkeys(found.unmatched, UNMATCHED)
    status.problems += [f"{file} is not taken in: {NOT_TAKEN}" for file in found.not_taken]
    status.problems += SourceErasure(intake).problems(ledger)
    if stop := summary.stopped if work.is_reviewed else intake.would_stop(ledger):
        status.problems.append(stop)
    if (late := overdue(source, summary, now)) and late[0]:
        status.problems.append(late[1])
    return status


def describe_rejects(source: str, file: str, count: int, first: str) -> str:
    remedy = f"send the file again, or acknowledge them with `vault accept {shlex.quote(f'{source}/{file}')}`"
    return f"{count:,} rejected row(s); {first}. See the table `rejects`; {remedy}"


def overdue(source: Source, summary: Summary, now: datetime) -> tuple[bool, str] | None:
    """Whether it is past `error_after`, and what to say; None for a source that is fresh."""
    if not (freshness := source.spec.freshness):
        return None
    if not summary.last_received_at:
        return False, "no delivery yet"
    for is_error, limit in ((True, freshness.error_after), (False, freshness.warn_after)):
        if limit and now - summary.last_received_at > limit.length:
            return is_error, f"no delivery for more than {limit.amount} {limit.unit}(s)"
    return None


def _describe_last_delivery(status: SourceStatus, intake: Intake) -> None:
    loaded = [file for file in intake.details().files if file.status == "loaded" and not file.is_history]
    status.last_delivery = max(filter(None, (file.delivered_at for file in loaded)), default=None)
    last = [file for file in loaded if file.delivered_at == status.last_delivery]
    status.files = [file.file for file in last]
    status.rows = sum(file.row_count or 0 for file in last)
    status.rows_rejected = sum(file.rejected_count or 0 for file in last)
