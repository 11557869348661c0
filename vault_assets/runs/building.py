"""A run's work on its models and tests: choose those that dbt is to run, and keep account of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from vault_assets.engines.base import Log
from vault_assets.model.errors import VaultError, some
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.progress import UNKNOWN, Failure, Measured, Progress
from vault_assets.plan.tokens import Tokens
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node
from vault_assets.runs.dbt_build import Build
from vault_assets.runs.results import NodeResult


@dataclass
class Building:
    graph: Graph
    progress: Progress
    selected: set[str]
    log: Log
    problems: list[str]
    full_refresh: bool
    passes_over: set[str] = field(default_factory=set)
    """The nodes that are left alone if they are up to date."""
    frozen: set[str] = field(default_factory=set)
    ran: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    built_again: set[str] = field(default_factory=set)
    """The user's tables that were built though their token was the same. They may hold other rows."""

    def has_run_everything(self) -> bool:
        return self.ran >= self.graph.ids("model")

    def run(self, wave: set[str], tokens: Tokens, frozen: set[str]) -> Iterator[NodeResult]:
        graph, progress, self.frozen = self.graph, self.progress, frozen
        chosen = (graph.ids("model") & self.selected & wave) - graph.descendants(self.failed)
        wanted, stuck = tokens.due((graph.nodes.keys() - chosen) | frozen)
        models = wanted.keys() | (chosen - self.passes_over - frozen)
        yield from (NodeResult(id, "unchanged") for id in chosen - models - (stuck - frozen) if id in progress.done)
        tests, passed = self._tests(wave, models, tokens)
        yield from (NodeResult(id, "unchanged") for id in passed)
        if not (models or tests):
            return
        self.built_again |= {id for id in models - wanted.keys() - graph.tables.keys() if not graph.nodes[id].is_view}
        self.before, self.earlier_failures = dict(progress.done), dict(progress.failures)
        for id in wanted:
            progress.attempt(id, wanted[id], tokens.now)
        progress.done |= dict.fromkeys(wanted.keys() & progress.done.keys(), UNKNOWN)  # in case the run is killed
        progress.save(graph)
        progress.purge.drop_incremental_models(graph, models, self.log)
        try:
            yield from self._build(models, tests, tokens)
        finally:
            progress.save(graph)

    def _build(self, models: set[str], tests: set[str], tokens: Tokens) -> Iterator[NodeResult]:
        graph, progress, known = self.graph, self.progress, len(self.problems)
        rows = {id: measured.rows for id, measured in progress.measured.items()}
        build, unreported, passed = Build(graph, self.log, rows), models | tests, set[str]()
        try:
            for result in build.run(self._arguments(models | tests), self._for_macros()):
                unreported.discard(result.unique_id)
                if node := graph.nodes.get(result.unique_id):
                    self._record(node, result, tokens, models)
                    passed |= {node.id} if result.status == "pass" else set()
                    yield result
        except VaultError as error:
            self.problems.append(graph.engine.without_values(str(error)))
        if len(self.problems) == known and (unreported or not build.succeeded):
            names = some([graph.nodes[id].name for id in unreported])
            self.problems.append(
                f"dbt did not run {names}." if names else "dbt failed outside the models; see logs/dbt.log."
            )
        self.failed |= unreported & models
        for id in unreported & progress.failures.keys():
            progress.failures[id].cause = self.problems[-1]
        self._note_checked_rows(build, passed)

    def _tests(self, wave: set[str], models: set[str], tokens: Tokens) -> tuple[set[str], set[str]]:
        """Those to run, and those that have passed on the very same rows.

        A test that compares tables is left out while one of them is behind, as it would fail for that alone.
        """
        graph, done = self.graph, self.progress.done
        due, stuck = tokens.due()
        behind, tests, passed = (due.keys() | stuck) - models, set(), set()
        for test in (test for test in graph.of_kind("check", "test") if test.id in wave):
            if len(test.parents) > 1 and behind.intersection(test.parents):
                continue
            if test.id in self.selected:
                is_same = not models.intersection(test.parents) and done.get(test.id) == tokens.of(test, done)
                if is_same and test.id in self.passes_over:
                    passed.add(test.id)
                elif all(id in models or id in done for id in graph.tested(test) & self.selected):
                    tests.add(test.id)
            elif test.kind == "test" and graph.tested(test) & models and not graph.is_asset_check(test):
                tests.add(test.id)
        return tests, passed

    def _for_macros(self) -> dict[str, Any]:
        """`intact` tables need no count. `checked` says how far the checks have passed each, as they are now."""
        graph, progress = self.graph, self.progress
        read = defaultdict[str, set[str]](set)
        for check in graph.of_kind("check"):
            read[check.scoped_by or ""] |= {graph.nodes[id].definition for id in (check.id, *check.parents)}
        under = {name: fingerprint(sorted(definitions)) for name, definitions in read.items()}
        progress.checked = {
            name: position
            for name, position in progress.checked.items()
            if progress.checked_under.get(name) == under.get(name)
        }
        progress.checked_under = under
        intact = [table.name for id, table in graph.tables.items() if self.before.get(id)]
        return {
            "intact": intact,
            "anew": [graph.nodes[id].name for id in progress.purge.tables & graph.tables.keys()],
            "checked": progress.checked if graph.ids("model") & self.selected else {},
            "known_at": (known_at := graph.project.known_at) and f"{known_at:%F %T.%f}",
        }

    def _arguments(self, ids: set[str]) -> list[str]:
        arguments = ["--full-refresh"] if self.full_refresh else []
        if ids == self.graph.ids("model", "check", "test"):
            return arguments
        return [*arguments, "--indirect-selection=empty", "--select", *(self.graph.nodes[id].selector for id in ids)]

    def _record(self, node: Node, result: NodeResult, tokens: Tokens, models: set[str]) -> None:
        id, progress = node.id, self.progress
        if result.status == "skipped":
            progress.failures.pop(id, None)
            progress.done |= {id: self.before[id]} if id in self.before else {}
        elif not result.is_good:
            self.problems.append(cause := f"{node.name} failed: {result.message}")
            if id in models:
                self._fail(
                    id,
                    progress.failures.get(id) or progress.attempt(id, tokens.of(node, progress.done), tokens.now),
                    cause,
                )
            for tested in models & self.graph.tested(node) if id not in models else ():
                self._take_back(tested, tokens, cause)
        if node.kind != "model":
            progress.done[id] = tokens.of(node, progress.done) if result.status == "pass" else UNKNOWN
        elif result.is_good:
            progress.done[id] = tokens.of(node, progress.done)
            progress.measured[id] = Measured(rows=result.counts.get("rows"), columns=result.columns)
            progress.failures.pop(id, None)
            self.ran.add(id)
            if id in progress.purge.tables and progress.purge.tables & self.graph.ancestors([id]) == {id}:
                progress.purge.tables.remove(id)

    def _fail(self, id: str, failure: Failure, cause: str) -> None:
        failure.cause, failure.at = cause, datetime.now(UTC)
        self.failed.add(id)

    def _take_back(self, id: str, tokens: Tokens, cause: str) -> None:
        """A model whose test fails is not done, and nothing is built on it until the test passes."""
        progress = self.progress
        progress.done.pop(id, None)
        progress.failures.pop(id, None)
        progress.failures |= {id: self.earlier_failures[id]} if id in self.earlier_failures else {}
        self._fail(id, progress.attempt(id, tokens.of(self.graph.nodes[id], progress.done), tokens.now), cause)

    def _note_checked_rows(self, build: Build, passed: set[str]) -> None:
        """A table's rows count as checked once every check that reads just its new rows has passed."""
        for table, position in build.checked.items():
            readers = {test.id for test in self.graph.of_kind("check") if test.scoped_by == table}
            if readers <= passed:
                self.progress.checked[table] = position
