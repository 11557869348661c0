"""`dbt build` in a thread, with each node's result as soon as it is there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from vault_assets.engines.base import Log
from vault_assets.engines.dbt import invoke
from vault_assets.engines.private_apis import running_dbt_adapter
from vault_assets.model.errors import VaultError
from vault_assets.project.graph import Graph
from vault_assets.runs.results import NodeResult

MAX_ROWS_TO_COUNT_A_VIEW = 1_000_000
_RESULT_EVENTS = ("LogModelResult", "LogSeedResult", "LogSnapshotResult", "LogTestResult")


def logged_value(event: Any, name: str) -> Any:
    """What a macro passed to `log(tojson({name: value}))`, if this is that event."""
    if event.info.name == "JinjaLogDebug" and event.info.msg.startswith(f'{{"{name}"'):
        return json.loads(event.info.msg)[name]
    return None


class Build:
    def __init__(self, graph: Graph, log: Log, rows: Mapping[str, int | None]) -> None:
        """`rows` are the tables' last known counts."""
        self.graph, self.log, self.rows = graph, log, dict(rows)
        self.queue: SimpleQueue[NodeResult | str | BaseException | None] = SimpleQueue()
        self.counts: dict[str, dict[str, Any]] = {}
        self.checked: dict[str, tuple[str, int]] = {}
        """By table, the build and the load that checks have read."""
        self.events: dict[str, Any] = {}
        self.cancelled = Event()
        self.succeeded = False

    def run(self, arguments: Sequence[str], for_macros: dict[str, Any]) -> Iterator[NodeResult]:
        worker = Thread(target=self._work, args=[arguments, for_macros], daemon=True)
        worker.start()
        try:
            while (item := self.queue.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                if isinstance(item, str):
                    self.log(item)
                else:
                    yield item
        except BaseException:
            self.cancelled.set()
            with suppress(Exception):
                running_dbt_adapter(self.graph.engine.target.type).cancel_open_connections()
            raise
        finally:
            worker.join()

    def _work(self, arguments: Sequence[str], for_macros: dict[str, Any]) -> None:
        try:
            # dbt would print a failed query's error, which may quote a row's values.
            command = ["build", "--no-write-json", "--log-level=none", *arguments]
            self.succeeded = invoke(self.graph.project, command, self._on_event, for_macros=for_macros)
        except Exception as error:
            self.queue.put(error)
        finally:
            self.queue.put(None)

    def _on_event(self, event: Any) -> None:
        name = event.info.name
        if name == "NodeCompiling" and self.cancelled.is_set():
            raise VaultError("the run was cancelled")
        if name == "JinjaLogInfo":
            self.queue.put(event.info.msg)
        elif counts := logged_value(event, "vault_counts"):
            self.counts[event.data.node_info.unique_id] = counts
        elif checked := logged_value(event, "vault_checked"):
            self.checked |= {table: tuple(position) for table, position in checked.items()}
        elif name in _RESULT_EVENTS:
            self.events[event.data.node_info.unique_id] = event
        elif name == "NodeFinished":
            unique_id, ran = event.data.node_info.unique_id, event.data.run_result
            message = self._without_values(unique_id, ran.message) if ran.status == "error" else ran.message
            result = NodeResult(unique_id, ran.status, message, ran.execution_time, ran.num_failures)
            result.event = self.events.pop(unique_id, None)
            if result.status == "success" and unique_id in self.graph.nodes:
                self._measure(result)
                self.rows[unique_id] = result.counts.get("rows")
            self.queue.put(result)

    def _without_values(self, id: str, message: str) -> str:
        described = self.graph.manifest["nodes"].get(id, {})
        return self.graph.engine.without_values(message, described.get("raw_code", ""))

    def _measure(self, result: NodeResult) -> None:
        """Vault tables count themselves. Counting a view costs its whole query, so one over large tables is not."""
        node, table = self.graph.nodes[result.unique_id], self.graph.tables.get(result.unique_id)
        result.counts = self.counts.get(node.id, {})
        if result.counts or not node.relation:
            return
        inputs = [self.rows.get(parent, 0) for parent in node.parents]
        if table and table.kind == "history":
            result.counts = {"rows": inputs[0]}
            return
        is_large = any(rows is None or rows > MAX_ROWS_TO_COUNT_A_VIEW for rows in inputs)
        adapter = running_dbt_adapter(self.graph.engine.target.type)
        with suppress(Exception), adapter.connection_named("measure"):  # a missing figure must not fail a good load
            columns = adapter.get_column_schema_from_query(f"select * from {node.relation} limit 0")
            result.columns = {column.name: column.dtype.lower() for column in columns}
            if not (is_large and node.is_view):
                result.counts["rows"] = int(
                    adapter.execute(f"select count(*) from {node.relation}", fetch=True)[1][0][0]
                )
