"""A run's work on its sources."""

import time
import traceback
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vault_assets.engines.base import Copies, Log
from vault_assets.erasure.source import SourceErasure
from vault_assets.intake.pipeline import Intake, Outcome
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.intake.sources.base import Collecting
from vault_assets.model.errors import VaultError, masked
from vault_assets.project.graph import Graph
from vault_assets.runs.relations import WarehouseRelations
from vault_assets.runs.request import Request
from vault_assets.runs.results import SourceResult


def open_source(
    intake: Intake, scratch: ScratchDb, log: Log, *, is_thorough: bool = False, in_warehouse: Collection[int] = ()
) -> Collecting:
    """Bring the source's archive up to date with its name, its format and the erasures."""
    ledger = intake.open(scratch, log, in_warehouse)
    strip = SourceErasure(intake).catch_up(ledger, scratch, log)
    return Collecting(intake.archive, ledger, scratch, strip, is_thorough)


def _cause(error: Exception) -> str:
    """An error that nobody foresaw is a fault of this product. It blames no file, and quotes no value."""
    message = str(error).partition("\n")[0]
    if isinstance(error, VaultError | OSError):
        return message
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
    return f"a fault of vault-assets or of this machine, and not of a file: {where}: {masked(message)}"


@dataclass
class TakingIn:
    graph: Graph
    entries: dict[str, list[tuple[int, str, bool]]]
    """What each source's change list has seen."""
    request: Request

    def verify(self, id: str) -> None:
        self.graph.intake(id).archive.verify((number, sha256) for number, sha256, _ in self.entries[id])

    def run(self, sources: Iterable[tuple[str, bool]]) -> Iterator[SourceResult]:
        """Each source, and whether to look for its news. Either way its typed files are brought in line."""
        with scratch_db(self.graph.project.cache / "scratch") as scratch:
            for id, collects in sources:
                result, started = SourceResult(id, None), time.monotonic()
                for attempt in [True, False] if collects else [False]:
                    try:
                        result.outcome = self._take_in(id, scratch, collects=attempt)
                        break
                    except Exception as error:  # what is archived can load, and so can the other sources
                        result.error = result.error or _cause(error)
                        scratch.close()
                result.seconds = time.monotonic() - started
                yield result

    def _take_in(self, id: str, scratch: ScratchDb, *, collects: bool) -> Outcome:
        graph, engine, request = self.graph, self.graph.engine, self.request
        intake = graph.intake(id, relations := WarehouseRelations(graph, request.warn))
        loaded = {number for number, _, is_loaded in self.entries[id] if is_loaded}
        own_schema = graph.location(intake.source.changes_table).schema
        copies = Copies(intake.source, own_schema if intake.source.is_private else engine.target.schema_name)
        with scratch.tidying():
            work = open_source(intake, scratch, request.log, is_thorough=not request.only_due, in_warehouse=loaded)
            copied = engine.handed_over(copies, request.log)
            outcome = intake.take_in(work, request.log, collects=collects, copied=copied)
        relations.note_read(intake.source)
        if not outcome.summary.stopped:
            deliveries = {file.delivery for file in outcome.files if file.delivery}
            engine.hand_over(copies, deliveries, outcome.summary.audit_version, request.log)
        graph.sharing.share(intake.source.name)
        for warning in outcome.warnings:
            request.warn(warning)
        return outcome
