"""What the next run should do, and why. The sensor, the calendar's schedule and `vault status` ask this."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from vault_assets.engines.warehouse import Warehouse
from vault_assets.intake.intake import Intake, Outlook
from vault_assets.intake.state import Summary
from vault_assets.model.errors import VaultError
from vault_assets.runs.graph import Graph
from vault_assets.runs.probes import is_probe_due, probe
from vault_assets.runs.progress import Failure, Progress, Tokens

_NAMES_SHOWN = 5


@dataclass
class Due:
    nodes: set[str] = field(default_factory=set)
    fresh: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    blocked: list[str] = field(default_factory=list)
    quiet: int = 0
    """The sources with nothing new."""

    def report(self) -> str:
        parts = {"Fresh": self.fresh, "Waiting": self.waiting, "Blocked": self.blocked}
        lines = [f"{label}: {line}" for label, lines in parts.items() for line in lines]
        return "\n".join([*lines, f"Skipped: {self.quiet} source(s) with nothing new."])


def some(names: Collection[str]) -> str:
    shown = ", ".join(sorted(names)[:_NAMES_SHOWN])
    return f"{shown} and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else shown


def find_due(graph: Graph, now: datetime, loaded: Collection[str]) -> Due:
    """`loaded` are the nodes that Dagster knows as assets. The caller holds the vault's lock."""
    warehouse, due = Warehouse(graph.project), Due()
    progress = Progress.of(graph.project, warehouse)
    _notice_an_older_copy(graph, warehouse, progress)
    _probe_foreign_sources(graph, warehouse, progress, now, due)
    summaries, frozen = _survey_sources(graph, progress, now, loaded, due)
    if unknown := {node.id: node.name for node in graph.of_kind("model", "source") if node.id not in loaded}:
        due.blocked.append(f"{some(unknown.values())}: new in the project; reload the definitions")

    stale, stuck = Tokens(graph, progress, summaries, now).stale({*frozen, *unknown}, pausing=True)
    if behind := stale.keys() - graph.descendants(due.nodes):
        first = [graph.nodes[id].name for id in behind if not behind.intersection(graph.nodes[id].parents)]
        due.fresh.append(f"{some(first)}: behind the data, the calendar or the model")
    due.nodes |= stale.keys()
    due.blocked += [
        _retry(graph.nodes[id].name, progress.failures[id]) for id in sorted(stuck & progress.failures.keys())
    ]
    return due


def _survey_sources(
    graph: Graph, progress: Progress, now: datetime, loaded: Collection[str], due: Due
) -> tuple[dict[str, Summary], set[str]]:
    """Each source as it will stand after the run, and the change lists that must stay as they are."""

    def look(id: str) -> Outlook | str:
        try:
            return Intake(graph.project, graph.sources[id]).look(now, remember=True)
        except (VaultError, OSError) as error:
            return str(error)

    with ThreadPoolExecutor(8) as pool:  # a database that does not answer must not hold up the others
        probing = {id: pool.submit(look, id) for id, source in graph.sources.items() if source.spec.table}
        outlooks = {id: probing[id].result() if id in probing else look(id) for id in graph.sources}

    summaries, unusable = {}, set()
    for id, outlook in outlooks.items():
        source = graph.sources[id]
        if isinstance(outlook, str):
            due.blocked.append(f"{source.name}: {outlook}")
            summaries[id] = Intake(graph.project, source).summary()
            unusable |= {id} if summaries[id].rows_version else set()
            continue
        summaries[id] = outlook.summary
        due.waiting += [f"{source.name}/{name}: {cause}" for name, cause in outlook.waiting.items()]
        if failure := progress.paused(id, graph.nodes[id].definition, now):
            due.blocked.append(_retry(source.name, failure))
            unusable.add(id)
        elif outlook.news and id in loaded:
            due.nodes.add(id)
            due.fresh.append(f"{source.name}: {some(outlook.ready) or 'its ledger, model or held files changed'}")
            summaries[id] = Summary(rows_version=outlook.news, audit_version=outlook.news)
        else:
            due.blocked += outlook.summary.problems(source.name)
            due.quiet += 1
            unusable |= {id} if outlook.summary.blocked else set()
    return summaries, graph.change_lists(unusable)


def _notice_an_older_copy(graph: Graph, warehouse: Warehouse, progress: Progress) -> None:
    """The file is opened once after each write to it. While someone holds it, that is left to a later tick."""
    if warehouse.file and progress.done and progress.mark_seen != (state := warehouse.file_state()):
        with suppress(VaultError), warehouse.connect(lambda _: None, read_only=True, timeout=0) as connection:
            progress.compare_mark(connection)
            progress.mark_seen = state
            progress.save(graph.project, warehouse)


def _probe_foreign_sources(graph: Graph, warehouse: Warehouse, progress: Progress, now: datetime, due: Due) -> None:
    if is_probe_due(graph, warehouse, progress, now):
        try:
            with warehouse.connect(lambda _: None, timeout=0):
                pass
            probe(graph, warehouse, progress, now)
            progress.save(graph.project, warehouse)
        except VaultError as error:
            due.waiting.append(f"your dbt sources cannot be probed: {error}")
    due.blocked += [f"{id.split('.', 2)[-1]}: {cause}" for id, cause in progress.probe_errors.items()]


def _retry(name: str, failure: Failure) -> str:
    cause = " ".join(failure.cause.split())[:300]
    return f"{name}: failed {failure.count} time(s), next try at {failure.retry_at:%H:%M:%S} UTC: {cause}"
