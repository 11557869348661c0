"""A run's work on its models and tests: choose those that dbt is to run, and keep account of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from vault_assets.codegen.checks import IMPLIED_TAG
from vault_assets.engines.base import Location
from vault_assets.model.errors import VaultError, some
from vault_assets.model.fingerprint import fingerprint
from vault_assets.plan.due import Tokens, find_due
from vault_assets.plan.progress import UNKNOWN, Failure, Measured, Progress
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node
from vault_assets.runs.dbt_build import Build
from vault_assets.runs.request import Request
from vault_assets.runs.results import NodeResult


class Building:
    def __init__(
        self, graph: Graph, request: Request, progress: Progress, problems: list[str], is_untouched: bool
    ) -> None:
        """`is_untouched` says that only runs have written to the warehouse."""
        self.graph, self.request, self.progress, self.problems = graph, request, progress, problems
        self.passes_over = _may_pass_over(graph, request, is_untouched)
        self.ran: set[str] = set()
        self.failed: set[str] = set()
        self.built_again: set[str] = set()
        """The user's tables that were built though their token was the same. They may hold other rows."""
        self.before, self.earlier_failures = dict(progress.done), dict(progress.failures)
        """As they were before dbt was last started."""

    def has_run_everything(self) -> bool:
        return self.ran >= self.graph.ids("model")

    def run(self, wave: set[str], tokens: Tokens, frozen: set[str]) -> Iterator[NodeResult]:
        graph, progress = self.graph, self.progress
        chosen = (graph.ids("model") & self.request.selected & wave) - graph.descendants(self.failed)
        wanted, stuck = find_due(tokens, (graph.nodes.keys() - chosen) | frozen)
        models = wanted.keys() | (chosen - self.passes_over - frozen)
        unchanged = chosen - models - (stuck - frozen)
        yield from (NodeResult(id, "unchanged") for id in unchanged if id in progress.done)
        tests, passed = self._tests(wave, models, tokens)
        yield from (NodeResult(id, "unchanged") for id in passed)
        implied = {id for id in tests if graph.nodes[id].is_implied and not models.isdisjoint(graph.nodes[id].parents)}
        if not (models or tests):
            return
        self.built_again |= {id for id in models - wanted.keys() - graph.tables.keys() if not graph.nodes[id].is_view}
        self.before, self.earlier_failures = dict(progress.done), dict(progress.failures)
        for id in wanted:
            progress.attempt(id, wanted[id], tokens.now)
        progress.done |= dict.fromkeys(wanted.keys() & progress.done.keys(), UNKNOWN)  # in case the run is killed
        progress.save(graph)
        progress.purge.drop_incremental_models(graph, models, self.request.log)
        places = {id: progress.measured[id].location for id in models & graph.tables.keys() & progress.measured.keys()}
        try:
            yield from self._build(models, tests - implied, tokens)
            yield from self._implied(implied, tokens)
            self._drop_moved(places)
        finally:
            progress.save(graph)

    def _build(self, models: set[str], tests: set[str], tokens: Tokens) -> Iterator[NodeResult]:
        graph, progress, known = self.graph, self.progress, len(self.problems)
        rows = {id: measured.rows for id, measured in progress.measured.items()}
        build, unreported, passed = Build(graph, self.request.log, rows), models | tests, set[str]()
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

    def _implied(self, checks: set[str], tokens: Tokens) -> Iterator[NodeResult]:
        """These hold by how the rows were written, once all the tables that they compare are up to date."""
        behind = {id for ids in find_due(tokens) for id in ids} if checks else set()
        for check in (self.graph.nodes[id] for id in checks):
            if behind.isdisjoint(check.parents):
                self.progress.done[check.id] = tokens.of(check)
                yield NodeResult(check.id, "implied")

    def _drop_moved(self, places: Mapping[str, Location | None]) -> None:
        """A table that now stands in another schema must not leave its values in the old one."""
        nodes, measured = self.graph.nodes, self.progress.measured
        moved = {
            id: old
            for id, old in places.items()
            if old and (new := measured[id].location) and old.folded() != new.folded()
        }
        if moved:
            with self.graph.engine.connect(self.request.warn) as connection:
                for id in (id for id in reversed(nodes) if id in moved):
                    connection.drop_table(str(moved[id]), is_view=nodes[id].is_view)
                    for part in ("state", "touches", "seen", "read"):
                        connection.drop_table(str(moved[id].log(part)))

    def _tests(self, wave: set[str], models: set[str], tokens: Tokens) -> tuple[set[str], set[str]]:
        """Those to run, and those that have passed on the very same rows.

        A test that compares tables is left out while one of them is behind, as it would fail for that alone.
        """
        graph, done, selected = self.graph, self.progress.done, self.request.selected
        due, stuck = find_due(tokens)
        behind, tests, passed = (due.keys() | stuck) - models, set(), set()
        for test in (test for test in graph.of_kind("check", "test") if test.id in wave):
            if len(test.parents) > 1 and behind.intersection(test.parents):
                continue
            if test.id in selected:
                is_same = not models.intersection(test.parents) and done.get(test.id) == tokens.of(test)
                if is_same and test.id in self.passes_over:
                    passed.add(test.id)
                elif all(id in models or id in done for id in graph.tested(test) & selected):
                    tests.add(test.id)
            elif test.kind == "test" and self._runs_unasked(test, models):
                tests.add(test.id)
        return tests, passed

    def _runs_unasked(self, test: Node, models: set[str]) -> bool:
        """A test of a dbt source runs before whatever reads that source, and in a run of all models."""
        graph, selected = self.graph, self.request.selected
        if sources := graph.tested(test) & graph.ids("foreign") - graph.left_out:
            return bool(self._readers(sources)) or selected >= graph.ids("model")
        return test.id not in self.request.selectable_tests and bool(graph.tested(test) & models)

    def _readers(self, sources: set[str]) -> set[str]:
        """The selected models and sources that come after these dbt sources."""
        return self.graph.descendants(sources) & self.request.selected & self.graph.ids("model", "source")

    def _for_macros(self) -> dict[str, Any]:
        """`intact` tables need no count. `checked` says how far the checks have passed each, as they are now."""
        graph, progress = self.graph, self.progress
        read = defaultdict[str, set[str]](set)
        for check in (each for each in graph.of_kind("check") if each.scoped_by):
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
            "checked": progress.checked if graph.ids("model") & self.request.selected else {},
            "known_at": (known_at := graph.project.known_at) and f"{known_at:%F %T.%f}",
        }

    def _arguments(self, ids: set[str]) -> list[str]:
        arguments = ["--full-refresh"] if self.request.full_refresh else []
        all_but_implied = {node.id for node in self.graph.of_kind("model", "check", "test") if not node.is_implied}
        if ids == all_but_implied and not self.graph.left_out:
            return [*arguments, f"--exclude=tag:{IMPLIED_TAG}"]
        return [*arguments, "--indirect-selection=empty", "--select", *(self.graph.nodes[id].selector for id in ids)]

    def _record(self, node: Node, result: NodeResult, tokens: Tokens, models: set[str]) -> None:
        id, progress = node.id, self.progress
        if result.status == "skipped":
            if id not in self.failed:
                progress.failures.pop(id, None)
            progress.done |= {id: self.before[id]} if id in self.before else {}
        elif not result.is_good:
            self.problems.append(cause := f"{node.name} failed: {result.message}" + _expected(node))
            if id in models:
                self._fail(id, progress.failures.get(id) or progress.attempt(id, tokens.of(node), tokens.now), cause)
            else:
                for blocked in self._blocked_by(node, models):
                    self._take_back(blocked, tokens, cause)
        if node.kind != "model":
            progress.done[id] = tokens.of(node) if result.status == "pass" else UNKNOWN
        elif result.is_good:
            progress.done[id] = tokens.of(node)
            rows, newest = result.counts.get("rows"), result.counts.get("newest")
            progress.measured[id] = Measured(
                rows=rows,
                columns=result.columns,
                version=node.version,
                newest=newest,
                definition=node.definition,
                location=node.location,
            )
            progress.failures.pop(id, None)
            self.ran.add(id)
            if id in progress.purge.tables and progress.purge.tables & self.graph.ancestors([id]) == {id}:
                progress.purge.tables.remove(id)

    def _blocked_by(self, test: Node, models: set[str]) -> set[str]:
        """The models that a failed test belongs to; for a test of a dbt source, the first that read it."""
        tested = self.graph.tested(test)
        readers = self._readers(tested & self.graph.ids("foreign"))
        return (models & tested) | {id for id in readers if readers.isdisjoint(self.graph.nodes[id].parents)}

    def _fail(self, id: str, failure: Failure, cause: str) -> None:
        failure.cause, failure.at = cause, datetime.now(UTC)
        self.failed.add(id)

    def _take_back(self, id: str, tokens: Tokens, cause: str) -> None:
        """A model whose test fails is not done, and nothing is built on it until the test passes."""
        progress = self.progress
        progress.done.pop(id, None)
        progress.failures.pop(id, None)
        progress.failures |= {id: self.earlier_failures[id]} if id in self.earlier_failures else {}
        self._fail(id, progress.attempt(id, tokens.of(self.graph.nodes[id]), tokens.now), cause)

    def _note_checked_rows(self, build: Build, passed: set[str]) -> None:
        """A table's rows count as checked once every check that reads just its new rows has passed."""
        for table, position in build.checked.items():
            readers = {test.id for test in self.graph.of_kind("check") if test.scoped_by == table}
            if readers <= passed:
                self.progress.checked[table] = position


def _expected(node: Node) -> str:
    return f". Expected: {node.purpose}" if node.purpose else ""


def _may_pass_over(graph: Graph, request: Request, is_untouched: bool) -> set[str]:
    """The nodes that are left alone if they are up to date.

    In a person's run those are the ones that the archive alone determines, while nobody else has written.
    """
    if request.only_due:
        return set(graph.nodes)
    if request.full_refresh or not is_untouched or not request.selected - graph.ids("check", "test"):
        return set()
    own = {node.id for node in graph.of_kind("model") if node.id not in graph.tables and not node.is_view}
    return graph.nodes.keys() - graph.descendants(own | graph.ids("foreign"))
