"""The state of each source, and what needs a person. It opens no warehouse, so it never waits for a run."""

from datetime import UTC, datetime

from pydantic import BaseModel

from vault_assets.archive.lock import is_locked
from vault_assets.engines.warehouse import Warehouse
from vault_assets.intake.intake import Intake
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.intake.state import FileState
from vault_assets.model.entities import Source, Vault
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.runs.progress import Progress


class SourceStatus(BaseModel):
    name: str
    last_delivery: datetime | None = None
    files: list[str] = []
    """Of the last delivery, as are the two counts."""
    rows: int = 0
    rows_rejected: int = 0
    waiting: dict[str, str] = {}
    held: dict[str, str] = {}
    rejected: dict[str, int] = {}
    """Rejected rows that nobody has accepted, by file."""
    problems: list[str] = []


class Status(BaseModel):
    needs_attention: bool
    sources: list[SourceStatus]
    failures: dict[str, str]
    dropped_tables: list[str]
    unclaimed: dict[str, str]
    """What lies in the landing folder and belongs to no source."""


def find_status(project: Project, vault: Vault) -> Status:
    now, progress = datetime.now(UTC), Progress.of(project, Warehouse(project))
    sources = [_source_status(project, source, now) for source in vault.sources.values()]
    is_running = is_locked(project)
    failures = {
        id.rpartition(".")[2]: failure.cause
        for id, failure in progress.failures.items()
        if not (is_running and failure.is_open)
    }
    needs_attention = bool(failures) or any(source.held or source.rejected or source.problems for source in sources)
    return Status(
        needs_attention=needs_attention,
        sources=sources,
        failures=failures,
        dropped_tables=progress.dropped,
        unclaimed=unclaimed(project, vault.sources),
    )


def _source_status(project: Project, source: Source, now: datetime) -> SourceStatus:
    intake, status = Intake(project, source), SourceStatus(name=source.name)
    loaded = [file for file in intake.details().files if file.status == "loaded"]
    _describe_last_delivery(status, loaded, source, now)
    try:
        outlook, ledger = intake.look(now), intake.archive.ledger()
    except (VaultError, OSError) as error:
        status.problems.append(str(error))
        return status
    decided = {decision.entry for decision in ledger.decisions if decision.at > (outlook.summary.reviewed_at or now)}
    pending = {ledger.entries[number - 1].file: "decided; the next run applies it" for number in decided}
    status.waiting = outlook.waiting | pending | dict.fromkeys(outlook.ready, "new; the next run takes it in")
    status.held = {file: cause for file, cause in outlook.summary.held.items() if file not in status.waiting}
    status.held |= outlook.refused
    status.rejected = {f.file: f.rejected_count or 0 for f in loaded if f.can_accept and f.file not in status.waiting}
    if outlook.summary.blocked and not outlook.news:
        status.problems.append(outlook.summary.blocked)
    return status


def _describe_last_delivery(status: SourceStatus, loaded: list[FileState], source: Source, now: datetime) -> None:
    if not loaded:
        return
    status.last_delivery = max(file.delivered_at for file in loaded)
    last = [file for file in loaded if file.delivered_at == status.last_delivery]
    status.files = [file.file for file in last]
    status.rows = sum(file.row_count or 0 for file in last)
    status.rows_rejected = sum(file.rejected_count or 0 for file in last)
    limit = source.spec.freshness and source.spec.freshness.error_after
    if limit and now - max(file.received_at for file in loaded) > limit.length:
        status.problems.append(f"no delivery for more than {limit.amount} {limit.unit}(s)")
