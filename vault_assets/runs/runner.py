"""Run dbt inside this process. A killed run then leaves no dbt behind, and a run pays for dbt's imports once."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any

from vault_assets.codegen.target import profiles_dir
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project

MAX_ROWS_TO_COUNT_A_VIEW = 1_000_000
_ONE_AT_A_TIME = Lock()
"""dbt keeps its flags and adapters in globals."""


@dataclass
class NodeResult:
    unique_id: str
    status: str
    message: str
    seconds: float
    failures: int
    counts: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def is_good(self) -> bool:
        return self.status in ("success", "pass", "warn", "no-op")


def target_path(project: Project) -> Path:
    """All runs share one folder, so nothing piles up."""
    return project.root / "target" / "vault"


def invoke(project: Project, arguments: Sequence[str], on_event: Callable[[Any], None] | None = None) -> bool:
    """Whether every node succeeded. Raises VaultError if dbt could not get as far as running them."""
    from dbt.cli.main import dbtRunner  # takes seconds to import

    from vault_assets.runs.compiled_macros import keeping_compiled_macros

    places = {"project-dir": project.root, "profiles-dir": profiles_dir(project), "target-path": target_path(project)}
    common = [f"--{flag}={path}" for flag, path in places.items()]
    common += ["--no-send-anonymous-usage-stats", "--no-use-colors", "--log-level-file=info"]
    with _ONE_AT_A_TIME, chdir(project.root), keeping_compiled_macros(target_path(project) / "macros"):
        try:
            result = dbtRunner(callbacks=[on_event] if on_event else []).invoke([*arguments, *common])
        finally:
            if connections := sys.modules.get("dbt.adapters.duckdb.connections"):
                connections.DuckDBConnectionManager.close_all_connections()  # or the file would stay locked
    if result.exception:
        raise VaultError(f"dbt {arguments[0]} failed: {result.exception}")
    return result.success


def logged_value(event: Any, name: str) -> Any:
    """What a macro passed to `log(tojson({name: value}))`, if this is that event."""
    if event.info.name == "JinjaLogDebug" and event.info.msg.startswith(f'{{"{name}"'):
        return json.loads(event.info.msg)[name]
    return None


class Build:
    """`dbt build`, with each node's result as soon as it is there."""

    def __init__(self, project: Project, manifest: dict[str, Any], log: Callable[[str], None]) -> None:
        self.project, self.manifest, self.log = project, manifest, log
        self.queue: SimpleQueue[NodeResult | str | BaseException | None] = SimpleQueue()
        self.counts: dict[str, dict[str, Any]] = {}
        self.cancelled = Event()
        self.succeeded = False

    def run(self, arguments: Sequence[str]) -> Iterator[NodeResult]:
        worker = Thread(target=self._work, args=[arguments], daemon=True)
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
                self._adapter().cancel_open_connections()
            raise
        finally:
            worker.join()

    def _work(self, arguments: Sequence[str]) -> None:
        try:
            self.succeeded = invoke(self.project, ["build", "--no-write-json", *arguments], self._on_event)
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
        elif name == "NodeFinished":
            unique_id, ran = event.data.node_info.unique_id, event.data.run_result
            result = NodeResult(unique_id, ran.status, ran.message, ran.execution_time, ran.num_failures)
            if result.status == "success":
                self._measure(result)
            self.queue.put(result)

    def _measure(self, result: NodeResult) -> None:
        """Vault tables count themselves. Counting a view costs its whole query, so one over large tables is not."""
        node = self.manifest["nodes"].get(result.unique_id)
        result.counts = self.counts.setdefault(result.unique_id, {})
        if result.counts or not node or not node.get("relation_name"):
            return
        inputs = [self.counts.get(parent, {}) for parent in node["depends_on"].get("nodes", ())]
        if node["config"]["meta"].get("vault", {}).get("kind") == "history" and inputs[0]:
            result.counts["rows"] = inputs[0]["rows"]
            return
        is_large = any(each.get("rows", 0) > MAX_ROWS_TO_COUNT_A_VIEW or each.get("is_large") for each in inputs)
        adapter, relation = self._adapter(), node["relation_name"]
        with suppress(Exception), adapter.connection_named("measure"):  # a missing figure must not fail a good load
            columns = adapter.get_column_schema_from_query(f"select * from {relation} limit 0")
            result.columns = {column.name: column.dtype.lower() for column in columns}
            if is_large and node["config"]["materialized"] == "view":
                result.counts["is_large"] = True
            else:
                result.counts["rows"] = int(adapter.execute(f"select count(*) from {relation}", fetch=True)[1][0][0])

    def _adapter(self) -> Any:
        from dbt.adapters.factory import get_adapter_by_type

        return get_adapter_by_type(self.manifest["metadata"]["adapter_type"])
