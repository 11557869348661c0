"""One run: under the vault's lock, take the selected sources in, and build the selected models."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from vault_assets.archive.lock import locked
from vault_assets.archive.store import ArchiveError
from vault_assets.archive.writer import Writer
from vault_assets.engines.base import TIMEOUT_SECONDS, Log
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.export.layout import audit_files
from vault_assets.model.errors import VaultError
from vault_assets.plan.lost_sources import find_lost_sources
from vault_assets.plan.plan import waits_for_lost_source
from vault_assets.plan.probes import probe, probed_sources
from vault_assets.plan.progress import PURGE, WHOLE_RUN, Progress
from vault_assets.plan.tokens import Tokens, frozen_nodes
from vault_assets.plan.warehouse import Warehouse, notice_missing_files
from vault_assets.project.graph import PUBLISHED, Graph
from vault_assets.project.parsing import prepare
from vault_assets.runs.building import Building
from vault_assets.runs.publish import publish
from vault_assets.runs.results import NodeResult, SourceResult
from vault_assets.runs.taking_in import TakingIn

Result = SourceResult | NodeResult


@dataclass
class Run:
    graph: Graph
    selected: set[str]
    """Sources, models and tests."""
    log: Log
    warn: Log
    only_due: bool = False
    """Whether the plan asked for it. A person's run also builds what the plan cannot see into."""
    full_refresh: bool = False
    run_id: str | None = None
    problems: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    def __iter__(self) -> Iterator[Result]:
        """Everything healthy is loaded, and `problems` names all that was not. Parents are reported first."""
        project = self.graph.project
        with locked(project, self.log):
            self.graph = prepare(project, self.graph)  # the project may have changed during the wait
            self.selected &= self.graph.nodes.keys()
            self._open()
            self.unreported: dict[str, Result] = {}
            """Selected nodes that had nothing to do."""
            for wave in self.graph.waves:
                yield from self._in_order(self._take_in(wave))
                yield from self._in_order(self._build(wave))
            yield from self._in_order(self._publish())
            self._finish_erasure()
            # Dagster shows each selected asset that a failed run has not reported as failed.
            if self.problems or not self.only_due:
                yield from (self.unreported[id] for id in self.graph.nodes if id in self.unreported)
            self._close()

    def _in_order(self, results: Iterator[Result]) -> Iterator[Result]:
        for result in results:
            self.results.append(result)
            if (
                result.status == "unchanged"
                if isinstance(result, NodeResult)
                else not (result.has_news or result.has_problem)
            ):
                self.unreported[result.unique_id] = result
                continue
            if self.unreported and result.unique_id in self.graph.nodes:
                before = self.graph.ancestors([result.unique_id]) & self.unreported.keys()
                yield from (self.unreported.pop(id) for id in self.graph.nodes if id in before)
            yield result

    def _open(self) -> None:
        graph, engine, now = self.graph, self.graph.engine, datetime.now(UTC)
        progress = self.progress = Progress.of(graph)
        is_untouched = progress.untouched == engine.write_token(now)
        notice_missing_files(graph, progress)
        self.sources = [id for id in graph.sources if self._is_needed(id)]
        with engine.connect(self.warn) as connection:
            engine.create_schemas(connection, (graph.location(table.name) for table in graph.tables.values()))
            warehouse = Warehouse(graph, connection)
            if not is_untouched:
                warehouse.inspect(progress, counting=engine.counts_are_cheap or not self.only_due)
            self.taking_in = TakingIn(graph, warehouse.entries(self.sources), self.log, self.warn, not self.only_due)
            progress.mark = engine.renew_mark(connection)
            progress.dropped = warehouse.dropped()
        progress.last_run, progress.last_run_at, progress.untouched = self.run_id, now, None
        progress.failures.pop(WHOLE_RUN, None)
        if not graph.project.known_at:
            progress.purge.note_erasures(graph)
        progress.save(graph)
        if progress.dropped:
            self.warn(f"No longer in vault.yml, and left as they are: {', '.join(progress.dropped)}")
        if not (graph.project.known_at or (writer := Writer(graph.project)).is_this_vault):
            self.warn(writer.notice)
        self._verify_archives()
        self.lost = find_lost_sources(graph.project, graph.vault)
        self.problems += [source.message for source in self.lost]
        self.unusable = {id for id in graph.sources if waits_for_lost_source(self.taking_in.intake(id), self.lost)}
        if not self.only_due:
            read = graph.ancestors(self.selected - graph.ids("check", "test"))
            probe(
                graph,
                [node for node in probed_sources(graph) if node.id in read],
                progress,
                now,
                self.warn,
                TIMEOUT_SECONDS,
            )
        self.building = Building(graph, progress, self.selected, self.log, self.problems, self.full_refresh)
        self.building.passes_over = self._may_pass_over(is_untouched)
        self.is_untouched = is_untouched

    def _is_needed(self, id: str) -> bool:
        """A source whose tables alone are selected is not looked at for news, but its typed files must be right."""
        graph = self.graph
        lacks_listing = not all(path.exists() for path in audit_files(graph.project, graph.sources[id].name))
        return bool(
            {id, graph.change_list(id)} & self.selected or (lacks_listing and graph.audit_tables & self.selected)
        )

    def _may_pass_over(self, is_untouched: bool) -> set[str]:
        """The nodes that are left alone if they are up to date.

        In a person's run those are the ones that the archive alone determines, while nobody else has written.
        """
        graph = self.graph
        if self.only_due:
            return set(graph.nodes)
        if self.full_refresh or not is_untouched or not self.selected - graph.ids("check", "test"):
            return set()
        own = {node.id for node in graph.of_kind("model") if node.id not in graph.tables and not node.is_view}
        return graph.nodes.keys() - graph.descendants(own | graph.ids("foreign"))

    def _verify_archives(self) -> None:
        for id in self.sources:
            try:
                self.taking_in.verify(id)
            except ArchiveError as error:
                self.progress.attempt(id, self._tokens().of_source(id), datetime.now(UTC)).cause = str(error)
                self.problems.append(str(error))
        if self.problems:
            self.progress.save(self.graph)
            raise VaultError("\n".join(self.problems))

    def _tokens(self) -> Tokens:
        summaries = {id: self.taking_in.intake(id).summary() for id in self.graph.sources}
        return Tokens(self.graph, self.progress, summaries, datetime.now(UTC))

    def _take_in(self, wave: set[str]) -> Iterator[Result]:
        graph, progress, tokens = self.graph, self.progress, self._tokens()
        stopped = [id for id, summary in tokens.summaries.items() if summary.stopped]
        waiting = graph.descendants(self.building.failed) | frozen_nodes(graph, stopped, self.lost)
        sources = {id: id in self.selected - waiting for id in self.sources if id in wave - self.unusable}
        for id in sources:
            progress.attempt(id, tokens.of_source(id), tokens.now)
        progress.save(graph)
        for result in self.taking_in.run(sources.items()):
            id, name = result.unique_id, graph.nodes[result.unique_id].name
            if result.error:
                self.problems.append(f"{name} could not be taken in: {result.error}")
                progress.failures[id].cause, progress.failures[id].at = self.problems[-1], datetime.now(UTC)
            elif (failure := progress.failures.pop(id)) and sources[id]:
                progress.done[id] = failure.token
            if not result.outcome or result.outcome.summary.stopped or self._is_erasing(id):
                self.unusable.add(id)
            if result.outcome and (id in self.selected or result.outcome.summary.stopped):
                self.problems += result.outcome.summary.problems(name)
            if id in self.selected:
                yield result
        progress.save(graph)

    def _is_erasing(self, id: str) -> bool:
        """Only the archive's writer can finish an erasure."""
        intake = self.taking_in.intake(id)
        return bool(self.progress.purge.under_way) and SourceErasure(intake).is_pending(intake.archive.ledger())

    def _build(self, wave: set[str]) -> Iterator[Result]:
        tokens = self._tokens()
        unusable = self.unusable | {id for id, summary in tokens.summaries.items() if summary.stopped}
        yield from self.building.run(wave, tokens, frozen_nodes(self.graph, unusable, self.lost))

    def _publish(self) -> Iterator[Result]:
        if PUBLISHED not in self.selected:
            return
        graph, progress, tokens, started = self.graph, self.progress, self._tokens(), time.monotonic()
        node, read = graph.nodes[PUBLISHED], graph.ancestors([PUBLISHED]) - {PUBLISHED}
        due, _ = tokens.due(self.building.frozen)
        if (due.keys() & read & graph.ids("model")) or not all(map(progress.done.get, node.parents)):
            self.warn("Nothing is published, as some of its tables are behind. The last published state stays.")
            return
        rebuilt = graph.descendants(self.building.built_again) & set(node.parents)
        is_purge = progress.purge.tables & {*read, PUBLISHED} == {PUBLISHED}
        if progress.done.get(PUBLISHED) == (token := tokens.of(node, progress.done)) and not (rebuilt or is_purge):
            yield NodeResult(PUBLISHED, "unchanged")
            return
        failure = progress.attempt(PUBLISHED, token, tokens.now)
        progress.save(graph)
        try:
            written = publish(graph, progress.done, rebuilt, self.warn, anew=self.full_refresh or is_purge)
        except (VaultError, OSError) as error:
            failure.cause = f"publishing failed: {error}"
            self.problems.append(failure.cause)
            return
        progress.done[PUBLISHED] = progress.failures.pop(PUBLISHED).token
        progress.purge.tables -= {PUBLISHED} if is_purge else set()
        yield NodeResult(PUBLISHED, "success", seconds=time.monotonic() - started, counts={"written": written})

    def _finish_erasure(self) -> None:
        if not self.progress.purge.under_way or self.progress.purge.tables:
            return
        failure = self.progress.attempt(PURGE, "", datetime.now(UTC))
        self.progress.save(self.graph)
        try:
            self.progress.purge.finish(self.graph, self.warn)
            del self.progress.failures[PURGE]
        except (VaultError, OSError) as error:
            failure.cause = f"the warehouse's old versions could not be removed after an erasure: {error}"
            self.problems.append(failure.cause)

    def _close(self) -> None:
        graph, progress = self.graph, self.progress
        progress.last_run_at = datetime.now(UTC)
        if graph.engine.file and (self.is_untouched or self.building.has_run_everything()):
            progress.untouched = progress.inspected = graph.engine.write_token(datetime.now(UTC))
        progress.save(graph)
