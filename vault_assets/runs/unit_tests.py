"""`vault test`: load each test's deliveries into an empty scratch vault, and compare its tables with the expected."""

import gc
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from math import ceil
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from vault_assets import GC_THRESHOLD
from vault_assets.engines.base import Connection
from vault_assets.model.entities import Pit
from vault_assets.model.errors import some
from vault_assets.model.includes import read_model
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.model.unit_tests import UnitTest
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Node
from vault_assets.project.parsing import prepare
from vault_assets.project.scratch_vault import scratch_vault
from vault_assets.runs.request import Request
from vault_assets.runs.run import Run

_ROWS_SHOWN = 20
_TESTS_WORTH_A_PROCESS = 3


@dataclass
class Difference:
    table: str
    columns: list[str]
    missing: list[tuple[object, ...]]
    unexpected: list[tuple[object, ...]]


@dataclass
class Verdict:
    name: str
    problems: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return not (self.problems or self.differences)


def run_tests(project: Project, tests: Sequence[UnitTest]) -> Iterator[Verdict]:
    """Raises VaultError for a mistake in a test. dbt does one thing at a time, so many tests take several processes."""
    processes = min(os.cpu_count() or 1, len(tests) // _TESTS_WORTH_A_PROCESS)
    if processes < 2:
        yield from _run_in_turn(project, tests)
        return
    size = ceil(len(tests) / processes)
    own, *others = (tests[start : start + size] for start in range(0, len(tests), size))
    with ProcessPoolExecutor(len(others), get_context("spawn")) as pool:
        running = [pool.submit(_verdicts, project.root, share) for share in others]
        yield from _run_in_turn(project, own)
        yield from (verdict for each in running for verdict in each.result())


def _verdicts(root: Path, tests: Sequence[UnitTest]) -> list[Verdict]:
    gc.set_threshold(GC_THRESHOLD)
    return list(_run_in_turn(Project(root), tests))


def _run_in_turn(project: Project, tests: Sequence[UnitTest]) -> Iterator[Verdict]:
    with (
        TemporaryDirectory() as name,
        scratch_vault(project, Path(name), Path(name) / "project/data/test.duckdb") as copy,
    ):
        _read_only_files(copy, tests)
        graph = prepare(copy)
        expected = [_expected_models(graph, test) for test in tests]
        for test, nodes in zip(tests, expected, strict=True):
            yield _run(graph, test, nodes)


def _read_only_files(project: Project, tests: Sequence[UnitTest]) -> None:
    """A test reaches no database. A source that reads one takes files instead, as does any that is given some."""
    data, _ = read_model(project.model_file)
    given = {path.partition("/")[0] for test in tests for path in test.given}
    for name, source in (data.get("sources") or {}).items():
        dropped = ("table", "dbt_source", "history", "complete_when", *(["model"] if name in given else []))
        data["sources"][name] = {key: value for key, value in source.items() if key not in dropped}
    project.model_file.write_text(
        json.dumps(data | {"include": [], "publish": []}, ensure_ascii=False, indent=1), "utf-8"
    )


def _expected_models(graph: Graph, test: UnitTest) -> list[Node]:
    nodes = [(test.place / "expect" / name).find("table", name, graph.by_name) for name in test.expect]
    for node in nodes:
        if outside := [graph.nodes[id].name for id in graph.ancestors([node.id]) & graph.ids("foreign")]:
            (test.place / "expect" / node.name).refuse(f"it needs the dbt source {some(outside)}, which a test lacks")
    return nodes


def _run(graph: Graph, test: UnitTest, nodes: Sequence[Node]) -> Verdict:
    project, verdict = graph.project, Verdict(test.name)
    for folder in (project.data, Path(project.landing_url)):
        shutil.rmtree(folder, ignore_errors=True)
    for minutes_ago, (name, content) in enumerate(reversed(test.given.items()), start=1):
        (path := Path(project.landing_url) / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (time.time() - 60 * minutes_ago,) * 2)
    run = Run(graph, Request(graph.ancestors(node.id for node in nodes), lambda _: None, lambda _: None, only_due=True))
    list(run)
    held = {problem for id, source in graph.sources.items() for problem in graph.summary(id).problems(source.name)}
    verdict.problems = [each for each in run.problems if each not in held or "deliveries" not in test.expect]
    if not verdict.problems:
        with graph.engine.connect(lambda _: None) as connection:
            verdict.differences = list(filter(None, (_compare(graph, connection, test, node) for node in nodes)))
    return verdict


def _compare(graph: Graph, connection: Connection, test: UnitTest, node: Node) -> Difference | None:
    rows, types = test.expect[node.name], connection.columns(node.relation)
    expected = []
    for index, row in enumerate(rows):
        for name, text in row.items():
            place = test.place / "expect" / node.name / index / name
            type = place.find(f"column of {node.name}:", name, types)
            if text is not None and connection.value(f"select {_value(text, type)} is null"):
                place.refuse(f"{text!r} is no value of type {type}")
    columns = list(dict.fromkeys(name for row in rows for name in row)) or list(types)
    actual = f"select {', '.join(map(sql_name, columns))} from {node.relation} where {_is_no_ghost(graph, node)}"
    for row in rows:
        expected.append(f"select {', '.join(_value(row.get(name), types[name]) for name in columns)}")
    wanted = " union all ".join([f"({actual} limit 0)", *expected])
    missing, unexpected = (
        connection.rows(
            f"select columns(*)::varchar from (({first}) except all ({second})) order by all limit {_ROWS_SHOWN}"
        )
        for first, second in ((wanted, actual), (actual, wanted))
    )
    return Difference(node.name, columns, missing, unexpected) if missing or unexpected else None


def _value(text: str | None, type: str) -> str:
    """A number that the type would round is none of it."""
    value = f"try_cast({'null' if text is None else sql_literal(text)} as {type})"
    if text is not None and type.startswith(("DECIMAL", "BIGINT", "INTEGER", "HUGEINT")):
        return f"case when {value}::double = try_cast({sql_literal(text)} as double) then {value} end"
    return value


def _is_no_ghost(graph: Graph, node: Node) -> str:
    table = graph.tables.get(node.id)
    if not table or (table.layer not in ("hubs", "links", "satellites", "dimensions") and table.kind != "pit"):
        return "true"
    key = table.entity.key if isinstance(table.entity, Pit) else table.columns[0].name
    return rf"not regexp_full_match({sql_name(key)}::varchar, '[0-]+|(\\x00)+')"
