"""What is due, and why. The sensor, the schedules, `vault plan` and `vault status` ask here; a run follows it."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime

from vault_assets.archive.lock import is_locked, locked_if_free
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake, PendingWork
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.intake.summary import Summary
from vault_assets.model.errors import VaultError, some
from vault_assets.plan.lost_sources import LostSource, find_lost_sources
from vault_assets.plan.probes import probe, probes_due
from vault_assets.plan.progress import PURGE, Progress
from vault_assets.plan.tokens import Tokens, frozen_nodes
from vault_assets.plan.warehouse import Warehouse, notice_missing_files
from vault_assets.project.graph import Graph

_LOOKS_AT_ONCE = 8


@dataclass
class Plan:
    graph: Graph
    now: datetime
    progress: Progress = field(default_factory=Progress)
    work: dict[str, PendingWork] = field(default_factory=dict)
    """By source."""
    errors: dict[str, str] = field(default_factory=dict)
    """Why a source cannot be looked at."""
    lost: list[LostSource] = field(default_factory=list)
    unclaimed: dict[str, str] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    """The nodes that the asker cannot run."""
    due: set[str] = field(default_factory=set)
    stuck: set[str] = field(default_factory=set)
    """Behind, but paused after a failure, or frozen."""
    frozen: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    is_run_at_work: bool = False

    def fresh(self) -> list[str]:
        graph, lines = self.graph, []
        sources = {id for id, work in self.work.items() if id in self.due and work.token}
        for id in sorted(sources):
            what = some(self.work[id].found.ready) or "its ledger, model or held files changed"
            lines.append(f"{graph.nodes[id].name}: {what}")
        if behind := self.due - graph.descendants(sources):
            first = [graph.nodes[id].name for id in behind if not behind.intersection(graph.nodes[id].parents)]
            lines.append(f"{some(first)}: behind the data, the calendar or the model")
        return lines

    def blocked(self) -> list[str]:
        graph, progress = self.graph, self.progress
        lines = [f"{graph.nodes[id].name}: {cause}" for id, cause in self.errors.items()]
        lines += [source.message for source in self.lost]
        for id, work in self.work.items():
            lines += work.summary.problems(graph.nodes[id].name) if id not in self.due else []
        lines += [
            f"{graph.nodes[id].name}: {progress.failures[id].describe()}"
            for id in sorted(self.stuck & progress.failures.keys())
        ]
        lines += [
            f"{graph.nodes[id].name}: {each.error}"
            for id, each in progress.probes.items()
            if each.error and id in graph.nodes
        ]
        if self.unknown:
            lines.append(
                f"{some([graph.nodes[id].name for id in self.unknown])}: new in the project; reload the definitions"
            )
        return lines

    def waiting(self) -> list[str]:
        files = ((id, *each) for id, work in self.work.items() for each in work.found.waiting.items())
        return [*(f"{self.graph.nodes[id].name}/{file}: {cause}" for id, file, cause in files), *self.notes]


def make_plan(graph: Graph, now: datetime, *, runnable: Collection[str] | None = None, remember: bool = False) -> Plan:
    """It never waits for a run. It writes nothing, unless it is to remember what spares the next plan work."""
    plan = Plan(graph, now, unclaimed=unclaimed(graph.project, graph.vault.sources))
    if runnable is not None:
        plan.unknown = graph.ids("model", "source", "publish").difference(runnable)
    _look_at_sources(plan, remember)  # outside the lock, as a database may be slow to answer
    with locked_if_free(graph.project) if remember else nullcontext(not is_locked(graph.project)) as is_free:
        plan.progress, plan.is_run_at_work = Progress.of(graph), not is_free
        before = plan.progress.model_dump()
        if is_free:
            _look_at_warehouse(plan)
            with suppress(VaultError):  # each source reports an archive that cannot be read
                plan.progress.purge.note_erasures(graph)
        if remember and plan.progress.model_dump() != before:
            plan.progress.save(graph)
    _find_due(plan)
    return plan


def waits_for_lost_source(intake: Intake, lost: Collection[LostSource]) -> bool:
    """A new source may be the lost one, renamed. With an archive of its own it could no longer carry that on."""
    return bool(lost) and not intake.archive.exists()


def _look_at_sources(plan: Plan, remember: bool) -> None:
    graph = plan.graph

    def look(id: str) -> None:
        try:
            intake = Intake(graph.project, graph.vault, graph.sources[id])
            work = intake.look(plan.now, remember=remember)
            if (erasure := SourceErasure(intake)).is_pending(work.ledger) and intake.archive.writer.is_this_vault:
                work.token = work.token or erasure.token
            plan.work[id] = work
        except (VaultError, OSError) as error:
            plan.errors[id] = str(error)

    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:  # a database that does not answer must not hold up the others
        tables = pool.map(look, [id for id, source in graph.sources.items() if source.spec.table])
        for id, source in graph.sources.items():
            if not source.spec.table:
                look(id)
        list(tables)
    try:
        plan.lost = find_lost_sources(graph.project, graph.vault)
    except VaultError as error:
        plan.notes.append(str(error))
        plan.errors |= {id: plan.errors.get(id, str(error)) for id in graph.sources}


def _look_at_warehouse(plan: Plan) -> None:
    """After each write to it. While someone holds it, that is left to a later plan."""
    graph, progress, engine = plan.graph, plan.progress, plan.graph.engine
    notice_missing_files(graph, progress)
    if not engine.exists():
        return
    try:
        probe(graph, probes_due(graph, progress, plan.now), progress, plan.now, lambda _: None, timeout=0)
        if progress.inspected != (token := engine.write_token(plan.now)):
            with engine.connect(lambda _: None, read_only=True, timeout=0) as connection:
                Warehouse(graph, connection).inspect(progress, counting=engine.counts_are_cheap)
            progress.inspected = token
    except VaultError as error:
        plan.notes.append(f"the warehouse cannot be looked at: {error}")


def _find_due(plan: Plan) -> None:
    graph, progress, summaries, unusable, passed_over = plan.graph, plan.progress, {}, set(), set(plan.errors)
    for id, source in graph.sources.items():
        intake, work = Intake(graph.project, graph.vault, source), plan.work.get(id)
        summaries[id] = work.summary if work else intake.summary()
        failure = progress.failures.get(id)
        is_paused = (
            failure and not graph.nodes[id].parents and progress.paused(id, graph.nodes[id].definition, plan.now)
        )
        if work and waits_for_lost_source(intake, plan.lost):
            unusable.add(id)
            passed_over.add(id)
        elif is_paused:
            plan.stuck.add(id)
        elif (
            work and (work.token or (failure and not graph.nodes[id].parents)) and id not in plan.unknown | passed_over
        ):
            plan.due.add(id)
            summaries[id] = Summary(rows_version=work.token or "again", audit_version=work.token or "again")
        if summaries[id].stopped or (
            id not in plan.due and not (work.is_reviewed if work else summaries[id].rows_version)
        ):
            unusable.add(id)
    plan.frozen = frozen_nodes(graph, unusable, plan.lost)
    due, stuck = Tokens(graph, progress, summaries, plan.now).due(
        plan.frozen | plan.unknown | passed_over, pausing=True
    )
    if progress.purge.under_way and not progress.purge.tables and not progress.paused(PURGE, "", plan.now):
        plan.due |= graph.audit_tables - plan.unknown  # any run takes the last step
    plan.due |= due.keys()
    plan.stuck |= stuck - plan.due
