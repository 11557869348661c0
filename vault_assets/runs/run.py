"""One run: under the vault's lock, take the selected sources in, and build the selected models."""

from collections.abc import Iterator
from datetime import UTC, datetime

from vault_assets.archive.store import ArchiveError
from vault_assets.archive.writer import Writer
from vault_assets.engines.base import TIMEOUT_SECONDS
from vault_assets.erasure.source import SourceErasure
from vault_assets.model.errors import VaultError
from vault_assets.model.load import load_vault
from vault_assets.plan.due import Tokens, frozen_nodes
from vault_assets.plan.lost_sources import LostSource, find_lost_sources
from vault_assets.plan.observing import as_last_selected, held_back_sources, listed_sources
from vault_assets.plan.probes import probe, probed_sources
from vault_assets.plan.progress import PURGE, WHOLE_RUN, Progress
from vault_assets.plan.warehouse import Warehouse, notice_missing_files
from vault_assets.project.graph import PUBLISHED, Graph
from vault_assets.project.parsing import BrokenProject, prepare
from vault_assets.runs.archiving import archive_only
from vault_assets.runs.building import Building
from vault_assets.runs.publish import Publishing
from vault_assets.runs.request import Request
from vault_assets.runs.results import Result
from vault_assets.runs.taking_in import TakingIn


class Run:
    """Iterating over it does the work. Everything healthy is loaded, and `problems` names all that was not."""

    def __init__(self, graph: Graph, request: Request) -> None:
        self.graph, self.request, self.progress = graph, request, Progress()
        self.problems: list[str] = []
        self.results: list[Result] = []
        self.lost: list[LostSource] = []
        self.unusable: set[str] = set()
        """The sources that no table may be loaded from."""
        self.unreported: dict[str, Result] = {}
        """The selected nodes that had nothing to do."""

    def __iter__(self) -> Iterator[Result]:
        """Parents are reported first."""
        with self.graph.sharing.locked(self.request.log):
            self._load_project()
            is_untouched = self.progress.untouched == self.graph.engine.write_token(datetime.now(UTC))
            taking_in = self._open_warehouse(is_untouched)
            self._check_archives(taking_in)
            self._probe_relations()
            building = Building(self.graph, self.request, self.progress, self.problems, is_untouched)
            for wave in self.graph.waves:
                yield from self._in_order(self._take_in(taking_in, wave, building.failed))
                yield from self._in_order(building.run(wave, self._tokens(), self._frozen(self.unusable)))
            if PUBLISHED in self.request.selected:
                publishing = Publishing(self._tokens(), self.request, self.problems)
                yield from self._in_order(publishing.run(self._frozen(self.unusable), building.built_again))
            self._finish_erasure()
            yield from self._the_rest()
            self._close(is_untouched or building.has_run_everything())

    def _load_project(self) -> None:
        """It may have changed during the wait for the lock."""
        project, request = self.graph.project, self.request
        try:
            self.graph = as_last_selected(prepare(project, self.graph))
        except BrokenProject as error:
            names = [source.name for id, source in self.graph.sources.items() if id in request.selected]
            raise VaultError(archive_only(project, load_vault(project.model_file), names, error, request.log)) from None
        request.selected &= self.graph.nodes.keys() - self.graph.left_out
        self.progress = Progress.of(self.graph)
        self.progress.left_out = set(self.graph.left_out)

    def _open_warehouse(self, is_untouched: bool) -> TakingIn:
        graph, engine, progress, request = self.graph, self.graph.engine, self.progress, self.request
        notice_missing_files(graph, progress)
        with engine.connect(request.warn) as connection:
            engine.create_schemas(connection, (graph.location(table.name) for table in graph.tables.values()))
            warehouse = Warehouse(graph, connection)
            if not is_untouched:
                warehouse.inspect(progress, counting=engine.counts_are_cheap or not request.only_due)
            taking_in = TakingIn(graph, warehouse.entries(self._needed_sources()), request)
            progress.mark = engine.renew_mark(connection)
            progress.dropped = warehouse.dropped()
        progress.last_run, progress.last_run_at, progress.untouched = request.run_id, datetime.now(UTC), None
        progress.failures.pop(WHOLE_RUN, None)
        if not graph.project.known_at:
            progress.purge.note_erasures(graph)
        progress.save(graph)
        if progress.dropped:
            request.warn(f"No longer in vault.yml, and left as they are: {', '.join(progress.dropped)}")
        return taking_in

    def _needed_sources(self) -> list[str]:
        """A source whose tables alone are selected is not looked at for news, but its typed files must be right."""
        graph, selected = self.graph, self.request.selected
        unlisted = graph.sources.keys() - listed_sources(graph) if graph.audit_tables & selected else set()
        return [id for id in graph.sources if id in selected | unlisted or graph.change_list(id) in selected]

    def _check_archives(self, taking_in: TakingIn) -> None:
        graph = self.graph
        if not (graph.project.known_at or (writer := Writer(graph.project)).is_this_vault):
            self.request.warn(writer.notice)
        for id in taking_in.entries:
            try:
                taking_in.verify(id)
            except ArchiveError as error:
                self.progress.attempt(id, self._tokens().of_source(id), datetime.now(UTC)).cause = str(error)
                self.problems.append(str(error))
        if self.problems:
            self.progress.save(graph)
            raise VaultError("\n".join(self.problems))
        self.lost = find_lost_sources(graph.project, graph.vault)
        self.problems += [source.message for source in self.lost]
        self.unusable = held_back_sources(graph, self.lost)

    def _probe_relations(self) -> None:
        """A run that the plan asked for goes by what the plan saw."""
        graph, request = self.graph, self.request
        if not request.is_planned:
            read = graph.ancestors(request.selected - graph.ids("check", "test"))
            nodes = [node for node in probed_sources(graph) if node.id in read]
            probe(graph, nodes, self.progress, datetime.now(UTC), request.warn, TIMEOUT_SECONDS)

    def _tokens(self) -> Tokens:
        summaries = {id: self.graph.summary(id) for id in self.graph.sources}
        return Tokens(self.graph, self.progress, summaries, datetime.now(UTC))

    def _frozen(self, unusable: set[str]) -> set[str]:
        stopped = {id for id in self.graph.sources if self.graph.summary(id).stopped}
        return frozen_nodes(self.graph, unusable | stopped, self.lost, listed_sources(self.graph))

    def _take_in(self, taking_in: TakingIn, wave: set[str], failed: set[str]) -> Iterator[Result]:
        graph, progress, tokens, selected = self.graph, self.progress, self._tokens(), self.request.selected
        waiting = graph.descendants(failed) | self._frozen(set())
        collects = {id: id in selected - waiting for id in taking_in.entries if id in wave - self.unusable - failed}
        if not collects:
            return
        for id in collects:
            progress.attempt(id, tokens.of_source(id), tokens.now)
        progress.save(graph)
        for result in taking_in.run(collects.items()):
            id, name = result.unique_id, graph.nodes[result.unique_id].name
            if result.error:
                self.problems.append(f"{name} could not be taken in: {result.error}")
                progress.failures[id].cause, progress.failures[id].at = self.problems[-1], datetime.now(UTC)
            elif (failure := progress.failures.pop(id)) and collects[id]:
                progress.done[id] = failure.token
            if not result.outcome or result.outcome.summary.stopped or self._is_erasing(id):
                self.unusable.add(id)
            if result.outcome and (id in selected or result.outcome.summary.stopped):
                self.problems += result.outcome.summary.problems(name)
            if id in selected:
                yield result
        progress.save(graph)

    def _is_erasing(self, id: str) -> bool:
        """Only the archive's writer can finish an erasure."""
        intake = self.graph.intake(id)
        return bool(self.progress.purge.under_way) and SourceErasure(intake).is_pending(intake.archive.ledger())

    def _in_order(self, results: Iterator[Result]) -> Iterator[Result]:
        """A node that had nothing to do is reported only before a descendant that had, or at the end."""
        for result in results:
            self.results.append(result)
            if result.is_unchanged:
                self.unreported[result.unique_id] = result
                continue
            if self.unreported and result.unique_id in self.graph.nodes:
                before = self.graph.ancestors([result.unique_id]) & self.unreported.keys()
                yield from (self.unreported.pop(id) for id in self.graph.nodes if id in before)
            yield result

    def _the_rest(self) -> Iterator[Result]:
        """Dagster shows an unreported check as skipped, and an unreported asset of a failed run as failed."""
        only_tests = self.request.is_planned and not self.problems
        for id, node in self.graph.nodes.items():
            if id in self.unreported and (node.kind in ("check", "test") or not only_tests):
                yield self.unreported[id]

    def _finish_erasure(self) -> None:
        if not self.progress.purge.under_way or self.progress.purge.tables:
            return
        failure = self.progress.attempt(PURGE, "", datetime.now(UTC))
        self.progress.save(self.graph)
        try:
            self.progress.purge.finish(self.graph, self.request.warn)
            del self.progress.failures[PURGE]
        except (VaultError, OSError) as error:
            failure.cause = f"the warehouse's old versions could not be removed after an erasure: {error}"
            self.problems.append(failure.cause)

    def _close(self, is_all_known: bool) -> None:
        graph, progress = self.graph, self.progress
        progress.last_run_at = datetime.now(UTC)
        if graph.engine.file and is_all_known:
            progress.untouched = progress.inspected = graph.engine.write_token(datetime.now(UTC))
        progress.save(graph)
