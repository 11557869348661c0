"""How far each node has got. Due work is the difference between this and the sources, so no event can be missed.

A node's token is a hash of its definition and its parents' tokens. A node is stale while the token that it was last
built with differs from the one that it would get now.
"""

from collections.abc import Container, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from vault_assets.engines.warehouse import Connection, Warehouse
from vault_assets.intake.state import CacheFile, Summary
from vault_assets.model.calendars import running_period
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.project import Project
from vault_assets.runs.graph import Graph, Node

PAUSES = tuple(timedelta(seconds=seconds) for seconds in (0, 30, 120, 480, 1800))
"""After the first, second, ... failure in a row. The last repeats."""
_CUT_SHORT = "the run ended before this was done"


def pause_after(failures: int) -> timedelta:
    return PAUSES[min(failures, len(PAUSES)) - 1]


class Failure(BaseModel):
    token: str
    count: int
    at: datetime
    cause: str = _CUT_SHORT

    @property
    def is_open(self) -> bool:
        """Whether the attempt has no outcome: it is under way, or its run was killed."""
        return self.cause == _CUT_SHORT

    @property
    def retry_at(self) -> datetime:
        return self.at + pause_after(self.count)


class Progress(CacheFile):
    warehouse: str | None = None
    mark: str | None = None
    mark_seen: str = ""
    """The warehouse file's state when its mark was last compared."""
    done: dict[str, str] = {}
    failures: dict[str, Failure] = {}
    probes: dict[str, str] = {}
    """Of the user's own dbt sources."""
    probe_errors: dict[str, str] = {}
    probed: tuple[datetime, str] | None = None
    """When they were probed, and the warehouse file's state then."""
    dropped: list[str] = []
    """Tables in the warehouse that the model no longer has."""
    last_run: str | None = None

    @classmethod
    def file(cls, project: Project, warehouse: Warehouse) -> Path:
        return project.cache / f"progress-{fingerprint(warehouse.target['name'])}.json"

    @classmethod
    def of(cls, project: Project, warehouse: Warehouse) -> Self:
        progress = cls.read(cls.file(project, warehouse))
        if progress.warehouse != warehouse.identity():
            progress.done, progress.dropped = {}, []
        return progress

    def save(self, project: Project, warehouse: Warehouse) -> None:
        self.warehouse = warehouse.identity()
        self.write(self.file(project, warehouse))

    def compare_mark(self, connection: Connection) -> None:
        """Nothing counts as done in a file that was put back from a backup."""
        if connection.mark() != self.mark:
            self.done = {}

    def attempt(self, id: str, token: str, now: datetime) -> None:
        """Count a failure before the work, so that a killed run counts too. Success takes it back."""
        before = self.failures.get(id)
        count = before.count + 1 if before and before.token == token else 1
        self.failures[id] = Failure(token=token, count=count, at=now)

    def paused(self, id: str, token: str, now: datetime) -> Failure | None:
        failure = self.failures.get(id)
        return failure if failure and failure.token == token and now < failure.retry_at else None


class Tokens:
    def __init__(self, graph: Graph, progress: Progress, summaries: Mapping[str, Summary], now: datetime) -> None:
        self.graph, self.progress, self.summaries, self.now = graph, progress, summaries, now

    def of(self, node: Node, tokens: Mapping[str, str | None]) -> str:
        """The token that the node gets if it is built while its parents stand at `tokens`."""
        calendar = self.graph.calendars.get(node.id)
        period = running_period(calendar, self.now) if calendar else ""
        return fingerprint(node.definition, period, [self._of_parent(node, parent, tokens) for parent in node.parents])

    def _of_parent(self, child: Node, id: str, tokens: Mapping[str, str | None]) -> str | None:
        parent = self.graph.nodes.get(id)
        if summary := self.summaries.get(id):
            return summary.audit_version if self.graph.is_audit(child) else summary.rows_version
        if parent and parent.kind == "ephemeral":
            return self.of(parent, tokens)
        return tokens.get(id) or self.progress.probes.get(id)

    def stale(self, frozen: Container[str] = (), *, pausing: bool = False) -> tuple[dict[str, str], set[str]]:
        """The models to build, with their tokens; and those that are stale but cannot be built now.

        A frozen or paused model stays as it is. Its children go on without it, unless it was never built.
        """
        tokens: dict[str, str | None] = dict(self.progress.done)
        due, stuck, missing = {}, set[str](), set[str]()
        for node in self.graph.of_kind("model", "ephemeral"):
            lacks_parent = bool(missing.intersection(node.parents))
            if node.kind == "ephemeral":
                missing |= {node.id} if lacks_parent else set()
            elif (token := self.of(node, tokens)) != tokens.get(node.id):
                if lacks_parent or node.id in frozen or (pausing and self.progress.paused(node.id, token, self.now)):
                    stuck.add(node.id)
                    missing |= {node.id} if node.id not in self.progress.done else set()
                else:
                    due[node.id] = tokens[node.id] = token
        return due, stuck
