"""One run: under the vault's lock, take the selected sources in, and build the selected models."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import duckdb

from vault_assets.archive.lock import locked
from vault_assets.archive.store import Archive, ArchiveError
from vault_assets.engines.warehouse import Connection, Warehouse
from vault_assets.intake.intake import Intake
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.intake.state import Details, FileState, Summary
from vault_assets.model.errors import VaultError
from vault_assets.runs.graph import Graph, prepare
from vault_assets.runs.probes import is_probe_due, probe
from vault_assets.runs.progress import Failure, Progress, Tokens
from vault_assets.runs.runner import Build, NodeResult


@dataclass
class SourceResult:
    unique_id: str
    summary: Summary
    details: Details
    new_files: list[FileState]
    seconds: float


@dataclass
class Run:
    graph: Graph
    selected: set[str]
    """Sources, models and tests."""
    log: Callable[[str], None]
    warn: Callable[[str], None]
    only_due: bool = False
    """Pass over the models that turn out to be up to date."""
    full_refresh: bool = False
    run_id: str | None = None
    problems: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[SourceResult | NodeResult]:
        """Everything healthy is loaded; then a VaultError names all that was not."""
        project = self.graph.project
        with locked(project, self.log):
            self.graph = prepare(project, self.graph)  # the project may have changed during the wait
            self.selected &= self.graph.nodes.keys()
            self.warehouse = Warehouse(project)
            self.progress = Progress.of(project, self.warehouse)
            yield from self._take_in()
            yield from self._build()
        if self.problems:
            raise VaultError("\n".join(self.problems))

    def _save(self) -> None:
        self.progress.save(self.graph.project, self.warehouse)

    def _fail(self, id: str, cause: str) -> None:
        self.problems.append(cause)
        if failure := self.progress.failures.get(id):
            failure.cause, failure.at = cause, datetime.now(UTC)

    def _take_in(self) -> Iterator[SourceResult]:
        """A source whose change list alone is selected is not looked at for news, but its typed files must be right."""
        graph = self.graph
        tables = {graph.nodes[id].name for id in self.selected}
        sources = [id for id, source in graph.sources.items() if id in self.selected or source.changes_table in tables]
        with self.warehouse.connect(self.warn) as connection:
            loaded = self._survey_warehouse(connection, sources)
        self.progress.last_run = self.run_id
        self._verify_archives(loaded)
        with scratch_db(graph.project.cache / "scratch") as scratch:
            for id in sources:
                self.progress.attempt(id, graph.nodes[id].definition, datetime.now(UTC))
                self._save()
                result = self._take_in_source(id, scratch)
                if result and id in self.selected:
                    yield result
        self._save()

    def _survey_warehouse(self, connection: Connection, sources: list[str]) -> dict[str, list[tuple[int, str]]]:
        """The ledger entries that each source's change list was loaded from. Also reports dropped tables."""
        connection.create_own_schemas()
        if connection.is_duckdb:
            self.progress.compare_mark(connection)
            self.progress.mark = connection.renew_mark()
        logged = connection.tables("_log")
        if dropped := connection.logged_tables() - {table.lower() for table in self.graph.tables}:
            self.warn(f"No longer in vault.yml, and left as they are: {', '.join(sorted(dropped))}")
        self.progress.dropped = sorted(dropped)

        loaded: dict[str, list[tuple[int, str]]] = {id: [] for id in sources}
        for id in sources:
            if (seen := f"{self.graph.sources[id].changes_table}__seen").lower() in logged:
                loaded[id] = connection.rows(f"select entry, sha256 from {connection.relation(seen, '_log')}")
        return loaded

    def _verify_archives(self, loaded: dict[str, list[tuple[int, str]]]) -> None:
        for id, entries in loaded.items():
            try:
                Archive(self.graph.project, self.graph.sources[id].name).verify(entries)
            except ArchiveError as error:
                self.progress.attempt(id, self.graph.nodes[id].definition, datetime.now(UTC))
                self._fail(id, str(error))
        if self.problems:
            self._save()
            raise VaultError("\n".join(self.problems))

    def _take_in_source(self, id: str, scratch: ScratchDb) -> SourceResult | None:
        source = self.graph.sources[id]
        intake = Intake(self.graph.project, source)
        before, started = intake.summary().newest_entry, time.monotonic()
        try:
            if id in self.selected:
                summary, details = intake.take_in(scratch, self.log, thorough=not self.only_due)
            else:
                summary, details = intake.publish(scratch, self.log)
        except (VaultError, OSError, duckdb.Error) as error:
            cause = str(error).partition("\n")[0]
            self._fail(id, f"{source.name} could not be taken in: {cause}")
            return None
        del self.progress.failures[id]
        if id in self.selected or summary.blocked:
            self.problems += summary.problems(source.name)
        new_files = [file for file in details.files if file.status == "loaded" and file.entry > before]
        return SourceResult(id, summary, details, new_files, time.monotonic() - started)

    def _build(self) -> Iterator[NodeResult]:
        graph, progress, now = self.graph, self.progress, datetime.now(UTC)
        summaries = {id: Intake(graph.project, source).summary() for id, source in graph.sources.items()}
        reads_foreign = not self.only_due and self.selected & graph.descendants(graph.probed_sources)
        if reads_foreign and is_probe_due(graph, self.warehouse, progress, now):
            probe(graph, self.warehouse, progress, now)
        tokens = Tokens(graph, progress, summaries, now)
        models = self._models(tokens)
        tests = self._tests(models, tokens)
        if not (models or tests):
            self.log("Every selected table is up to date.")
            return
        earlier = dict(progress.failures)
        wanted, _ = tokens.stale(graph.nodes.keys() - models)
        for id in wanted:
            progress.attempt(id, wanted[id], now)
        self._save()

        build = Build(graph.project, graph.manifest, self.log)
        try:
            for result in build.run(self._arguments(models | tests)):
                self._record(result, tokens, models)
                if result.status == "skipped":
                    progress.failures.pop(result.unique_id, None)
                elif result.status == "fail" and (ids := models & graph.tested(graph.nodes[result.unique_id])):
                    self._take_back(ids, earlier, tokens, self.problems[-1])
                yield result
        except VaultError as error:
            for id in models:
                if id in progress.failures:
                    progress.failures[id].cause = str(error)
            self.problems.append(str(error))
        finally:
            self._save()
        if not build.succeeded and not self.problems:
            self.problems.append("dbt failed outside the models; see its output.")

    def _models(self, tokens: Tokens) -> set[str]:
        graph = self.graph
        models = {node.id for node in graph.of_kind("model")} & self.selected
        blocked = graph.change_lists(id for id, summary in tokens.summaries.items() if summary.blocked) & models
        if self.only_due:
            return set(tokens.stale(graph.nodes.keys() - (models - blocked))[0])
        return models - graph.descendants(blocked)

    def _tests(self, models: set[str], tokens: Tokens) -> set[str]:
        """A test that compares tables is left out while one of them is behind, as it would fail for that alone."""
        graph = self.graph
        due, stuck = tokens.stale()
        behind = (due.keys() | stuck) - models
        tests = set()
        for test in graph.of_kind("check", "test"):
            tested = graph.tested(test)
            if len(test.parents) > 1 and behind.intersection(test.parents):
                continue
            if test.id in self.selected:
                is_passed_over = tested & self.selected - models
                tests |= set() if is_passed_over else {test.id}
            elif test.kind == "test" and tested & models and not graph.is_asset_check(test):
                tests.add(test.id)
        return tests

    def _arguments(self, ids: set[str]) -> list[str]:
        arguments = ["--full-refresh"] if self.full_refresh else []
        if ids == {node.id for node in self.graph.of_kind("model", "check", "test")}:
            return arguments
        return [*arguments, "--indirect-selection=empty", "--select", *(self.graph.nodes[id].selector for id in ids)]

    def _record(self, result: NodeResult, tokens: Tokens, models: set[str]) -> None:
        id, progress = result.unique_id, self.progress
        if not (node := self.graph.nodes.get(id)) or result.status == "skipped":
            return
        if not result.is_good:
            self._fail(id, f"{node.name} failed: {result.message}")
        elif id in models:
            progress.done[id] = tokens.of(node, progress.done)
            progress.failures.pop(id, None)

    def _take_back(self, ids: set[str], earlier: dict[str, Failure], tokens: Tokens, cause: str) -> None:
        """A model whose test fails is not done, and nothing is built on it until the test passes."""
        for id in ids:
            token = self.progress.done.pop(id, "")
            if failure := earlier.get(id):
                self.progress.failures[id] = failure
            self.progress.attempt(id, token, tokens.now)
            self.progress.failures[id].cause = cause
