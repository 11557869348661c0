"""Look at the sources and the warehouse, and gather all that a plan is made from. It never waits for a run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vault_assets.archive.lock import locked_if_free
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.export.layout import audit_files
from vault_assets.intake.pipeline import PendingWork
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.intake.summary import Summary
from vault_assets.model.errors import VaultError
from vault_assets.plan.lost_sources import LostSource, find_lost_sources
from vault_assets.plan.probes import probe, probes_due
from vault_assets.plan.progress import Progress
from vault_assets.plan.warehouse import Warehouse, notice_missing_files
from vault_assets.project.graph import Graph

_LOOKS_AT_ONCE = 8


@dataclass
class Observation:
    graph: Graph
    now: datetime
    progress: Progress = field(default_factory=Progress)
    summaries: dict[str, Summary] = field(default_factory=dict)
    """By source, as are `work` and `errors`."""
    work: dict[str, PendingWork] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """Why a source cannot be looked at."""
    listed: set[str] = field(default_factory=set)
    lost: list[LostSource] = field(default_factory=list)
    held_back: set[str] = field(default_factory=set)
    """The new sources that wait for a lost one."""
    unclaimed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_run_at_work: bool = False


def observe(graph: Graph, now: datetime, *, remember: bool = False) -> Observation:
    """With `remember`, it stores what spares the next look work, and what a run of the plan must know."""
    graph.sharing.fetch_unless_busy()
    seen = Observation(graph := as_last_selected(graph), now, unclaimed=unclaimed(graph.project, graph.vault.sources))
    _look_at_sources(seen, remember)  # outside the lock, as a database may be slow to answer
    is_free = not graph.sharing.is_locked()
    with locked_if_free(graph.project) if remember and is_free else nullcontext(is_free) as is_free:
        stored, seen.is_run_at_work = Progress.of(graph), not is_free
        seen.progress = stored.model_copy(deep=True, update={"left_out": set(graph.left_out)})
        if is_free:
            _look_at_warehouse(seen)
            with suppress(VaultError):  # each source reports an archive that cannot be read
                seen.progress.purge.note_erasures(graph)
    if remember and is_free and seen.progress != stored:
        seen.is_run_at_work = not seen.progress.replace(stored, graph)
    return seen


def as_last_selected(graph: Graph) -> Graph:
    """A command knows nothing of the Dagster definitions, so it leaves out the models that they last left out."""
    return graph if graph.selection else graph.narrowed(lambda whole: Progress.of(whole).left_out)


def listed_sources(graph: Graph) -> set[str]:
    """The sources whose exported files for `deliveries` and `rejects` exist."""
    return {id for id, each in graph.sources.items() if all(map(Path.exists, audit_files(graph.project, each.name)))}


def held_back_sources(graph: Graph, lost: list[LostSource]) -> set[str]:
    """A new source may be the lost one, renamed. With an archive of its own it could no longer carry that on."""
    return {id for id in graph.sources if lost and not graph.intake(id).archive.exists()}


def _look_at_sources(seen: Observation, remember: bool) -> None:
    graph = seen.graph

    def look(id: str) -> None:
        try:
            work = (intake := graph.intake(id)).look(seen.now, remember=remember)
            if (erasure := SourceErasure(intake)).is_pending(work.ledger) and intake.archive.writer.is_this_vault:
                work.token = work.token or erasure.token
            seen.work[id] = work
        except (VaultError, OSError) as error:
            seen.errors[id] = str(error)

    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:  # a database that does not answer must not hold up the others
        tables = pool.map(look, [id for id, source in graph.sources.items() if source.spec.table])
        for id, source in graph.sources.items():
            if not source.spec.table:
                look(id)
        list(tables)
    seen.listed = listed_sources(graph)
    seen.summaries = {id: seen.work[id].summary if id in seen.work else graph.summary(id) for id in graph.sources}
    try:
        seen.lost = find_lost_sources(graph.project, graph.vault)
        seen.held_back = held_back_sources(graph, seen.lost)
    except VaultError as error:
        seen.notes.append(str(error))
        seen.errors |= {id: seen.errors.get(id, str(error)) for id in graph.sources}


def _look_at_warehouse(seen: Observation) -> None:
    """The warehouse is inspected after each write to it. While someone has it open, that waits for a later look."""
    graph, progress, engine = seen.graph, seen.progress, seen.graph.engine
    notice_missing_files(graph, progress)
    if not engine.exists():
        return
    try:
        probe(graph, probes_due(graph, progress, seen.now), progress, seen.now, lambda _: None, timeout=0)
        if progress.inspected != (token := engine.write_token(seen.now)):
            with engine.connect(lambda _: None, read_only=True, timeout=0) as connection:
                (warehouse := Warehouse(graph, connection)).inspect(progress, counting=engine.counts_are_cheap)
                progress.dropped = warehouse.dropped()
            progress.inspected = token
    except VaultError as error:
        seen.notes.append(f"the warehouse cannot be looked at: {error}")
