"""How far each node has got. This is the plan's cache: without it, everything is due, and one run finds that out."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from vault_assets.archive.cache import CacheFile
from vault_assets.engines.base import Location
from vault_assets.erasure.purge import Purge
from vault_assets.model.fingerprint import fingerprint
from vault_assets.project.graph import Graph
from vault_assets.project.manifest import Version

PAUSES = tuple(timedelta(seconds=seconds) for seconds in (0, 30, 120, 480, 1800))
"""The pauses after the first, second and later failures in a row. The last one repeats."""
WHOLE_RUN = "run"
"""The failures of runs that never got to work, or were cancelled, are kept under this id."""
PURGE = "erasure"
"""The failures of an erasure's last step are kept under this id."""
UNKNOWN = ""
"""The token of a table that exists, but may hold anything."""
_SHARED_NAME = "plan"
_CUT_SHORT = "the run ended before this was done"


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
        return self.at + PAUSES[min(self.count, len(PAUSES)) - 1]

    def describe(self) -> str:
        cause = " ".join(self.cause.split())[:300]
        return f"failed {self.count} time(s), next try at {self.retry_at:%H:%M:%S} UTC: {cause}"


class Measured(BaseModel):
    rows: int | None = None
    columns: dict[str, str] = {}
    """Of a user's model, as is the lineage."""
    lineage: dict[str, list[tuple[str, str]]] | None = None
    definition: str = ""
    location: Location | None = None
    version: Version | None = None
    """Of a generated table, as is `newest`, the time of its latest row."""
    newest: datetime | None = None


class Probe(BaseModel):
    """Of one of the user's own dbt sources."""

    checksum: str = ""
    error: str | None = None
    at: datetime
    seconds: float
    write_token: str = ""


class Progress(CacheFile):
    mark: str | None = None
    """The warehouse's identity."""
    inspected: str = ""
    """The engine's write token when the warehouse was last compared with this."""
    untouched: str | None = None
    """The write token that the last run left, if only runs have written since everything was built and checked."""
    done: dict[str, str] = {}
    """The token that each table was built with, and that each test passed with."""
    measured: dict[str, Measured] = {}
    checked: dict[str, tuple[str, int]] = {}
    """By table, the build and the load up to which the checks have passed its rows."""
    checked_under: dict[str, str] = {}
    """By table, the definitions of its checks and of the tables that they read."""
    failures: dict[str, Failure] = {}
    probes: dict[str, Probe] = {}
    purge: Purge = Purge()
    dropped: list[str] = []
    """Tables in the warehouse that the model no longer has."""
    last_run: str | None = None
    last_run_at: datetime | None = None
    """When the last run was last known to be at work."""
    last_counted_run: str | None = None
    """The last Dagster run that was counted as a failure of the whole run."""
    left_out: set[str] = set()
    """The user's nodes that the Dagster definitions leave to others."""

    @classmethod
    def of(cls, graph: Graph) -> Self:
        store = graph.sharing.store
        return cls.parse(store.read(_SHARED_NAME)) if store else cls.read(_file(graph))

    def save(self, graph: Graph) -> None:
        """The caller holds the lock."""
        if store := graph.sharing.store:
            store.write(_SHARED_NAME, self.model_dump_json(exclude_defaults=True).encode())
        else:
            self.write(_file(graph))

    def replace(self, stored: Self, graph: Graph) -> bool:
        """Save this, unless a run is at work or has changed what was `stored`. Returns whether it was saved."""
        with graph.sharing.locked_if_free() as is_free:
            if is_saved := is_free and self.of(graph) == stored:
                self.save(graph)
        return is_saved

    def attempt(self, id: str, token: str, now: datetime) -> Failure:
        """Count a failure before the work, so that a killed run counts too. Success takes it back."""
        before = self.failures.get(id)
        count = before.count + 1 if before and before.token == token else 1
        self.failures[id] = Failure(token=token, count=count, at=now)
        return self.failures[id]

    def paused(self, id: str, token: str, now: datetime) -> Failure | None:
        failure = self.failures.get(id)
        return failure if failure and failure.token == token and now < failure.retry_at else None


def _file(graph: Graph) -> Path:
    return graph.project.cache / f"plan-{fingerprint(graph.engine.target.model_dump())}.json"
