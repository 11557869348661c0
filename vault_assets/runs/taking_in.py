"""A run's work on its sources."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import duckdb

from vault_assets.engines.base import Log
from vault_assets.intake.intake import Intake, Outcome
from vault_assets.intake.scratch import ScratchDb, scratch_db
from vault_assets.model.errors import VaultError
from vault_assets.runs.graph import Graph
from vault_assets.runs.relations import WarehouseRelations
from vault_assets.runs.results import SourceResult

_FAULTS = (VaultError, OSError, duckdb.Error)


@dataclass
class TakingIn:
    graph: Graph
    entries: dict[str, list[tuple[int, str, bool]]]
    """What each source's change list has seen."""
    log: Log
    warn: Log
    thorough: bool

    def intake(self, id: str, relations: WarehouseRelations | None = None) -> Intake:
        return Intake(self.graph.project, self.graph.vault, self.graph.sources[id], relations)

    def verify(self, id: str) -> None:
        self.intake(id).archive.verify((number, sha256) for number, sha256, _ in self.entries[id])

    def run(self, sources: Iterable[tuple[str, bool]]) -> Iterator[SourceResult]:
        """Each source, and whether to look for its news. Either way its typed files are brought in line."""
        with scratch_db(self.graph.project.cache / "scratch") as scratch:
            for id, looks in sources:
                result, started = SourceResult(id, None), time.monotonic()
                for attempt in [self._take_in, self._publish] if looks else [self._publish]:
                    try:
                        outcome = attempt(id, scratch)
                        self.graph.engine.hand_over(self.graph.sources[id], self.log)
                        result.outcome = outcome
                        break
                    except _FAULTS as error:  # what is archived can load, even if the source cannot be reached
                        result.error = result.error or str(error).partition("\n")[0]
                result.seconds = time.monotonic() - started
                yield result

    def _take_in(self, id: str, scratch: ScratchDb) -> Outcome:
        intake = self.intake(id, relations := WarehouseRelations(self.graph, self.warn))
        outcome = intake.take_in(scratch, self.log, thorough=self.thorough, in_warehouse=self._loaded(id))
        relations.note_read(intake.source)
        for warning in outcome.warnings:
            self.warn(warning)
        return outcome

    def _publish(self, id: str, scratch: ScratchDb) -> Outcome:
        return self.intake(id).publish(scratch, self.log, self._loaded(id))

    def _loaded(self, id: str) -> set[int]:
        return {number for number, _, is_loaded in self.entries[id] if is_loaded}
