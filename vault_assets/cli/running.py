"""`vault run`: the run that Dagster would start, with progress bars and a short summary."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from vault_assets.cli import output
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.model.errors import VaultError
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.plan.observing import as_last_selected
from vault_assets.project.graph import Graph
from vault_assets.project.parsing import BrokenProject, prepare
from vault_assets.project.selection import select_nodes
from vault_assets.project.sharing import Sharing
from vault_assets.queries.status import describe_rejects, overdue
from vault_assets.runs.archiving import archive_only
from vault_assets.runs.request import Request
from vault_assets.runs.results import NodeResult, Result, summarise
from vault_assets.runs.run import Run


def run_vault(project: Project, selection: Sequence[str], *, full_refresh: bool) -> bool:
    """Returns whether no person is needed."""
    try:
        graph = as_last_selected(prepare(project))
    except BrokenProject as error:
        with Sharing(project).locked(output.note):
            output.say(
                archive_only(project, vault := load_vault(project.model_file), vault.sources, error, lambda _: None)
            )
        return False
    nodes = select_nodes(graph, selection or ["*"])
    tests = {test.id for test in graph.of_kind("check", "test") if graph.tested(test) & nodes}
    with _progress(graph, nodes) as (log, count):
        only_due = not (selection or full_refresh)
        run = Run(graph, Request(nodes | tests, log, output.note, only_due=only_due, full_refresh=full_refresh))
        try:
            for result in run:
                count(result)
        except VaultError as error:
            run.problems = [str(error)]
    problems = [*run.problems, *_needs_of_sources(run.graph, nodes)]
    output.say("\n".join([summarise(run.graph, run.results), *_warnings(run, nodes), *problems]))
    gc.freeze()  # spares the last collection
    return not problems


def _needs_of_sources(graph: Graph, nodes: set[str]) -> Iterator[str]:
    """What fails a source's checks in Dagster, though the run succeeds."""
    for id in (id for id in graph.sources if id in nodes):
        source, summary = graph.sources[id], graph.summary(id)
        for file, (count, first) in summary.rejected.items():
            yield f"{source.name}/{file} has {describe_rejects(source.name, file, count, first)}"
        if (late := overdue(source, summary, datetime.now(UTC))) and late[0]:
            yield f"{source.name} is overdue: {late[1]}"


def _warnings(run: Run, nodes: set[str]) -> Iterator[str]:
    graph = run.graph
    for result in (each for each in run.results if isinstance(each, NodeResult) and each.status == "warn"):
        check = graph.nodes[result.unique_id]
        yield f"warning: {check.name} failed" + (f". Expected: {check.purpose}" if check.purpose else "")
    for id, source in ((id, source) for id, source in graph.sources.items() if id in nodes):
        yield from (f"warning: {source.name}/{file}: {cause}" for file, cause in graph.summary(id).drift.items())
    for path, advice in unclaimed(graph.project, graph.vault.sources).items():
        yield f"warning: {path} is not read: {advice}"


@contextmanager
def _progress(graph: Graph, nodes: set[str]) -> Iterator[tuple[Callable[[str], None], Callable[[Result], None]]]:
    """Gives one function for the run's remarks, and one for its results. Off a terminal, a line now and then."""
    if not sys.stderr.isatty():
        with output.progress("Running:") as on_progress:
            yield on_progress, lambda result: on_progress(graph.nodes[result.unique_id].name)
        return
    from rich import console, progress

    columns = [progress.TextColumn("{task.description}"), progress.BarColumn(), progress.MofNCompleteColumn()]
    columns += [progress.TimeElapsedColumn(), progress.TextColumn("{task.fields[last]}", markup=False)]
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        sources = bars.add_task("Sources", total=len(nodes & graph.sources.keys()), last="")
        tables = bars.add_task("Tables", total=len(nodes - graph.sources.keys()), last="")

        def count(result: Result) -> None:
            if (id := result.unique_id) in nodes:
                bars.update(sources if id in graph.sources else tables, advance=1, last=graph.nodes[id].name)

        yield lambda remark: bars.update(sources, last=output.inert(remark)[:80]), count
