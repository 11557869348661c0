"""The checks that show what needs a person: held files, rejected rows, overdue sources, the model, stray files."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import dagster as dg

from vault_assets.archive.deliveries import UNMATCHED
from vault_assets.defs.decisions import configs_for
from vault_assets.defs.specs import DRIFT, FRESH, HELD, LOADED, REJECTED, STRAY, Specs, structure_of
from vault_assets.intake.sources.base import Finding
from vault_assets.intake.summary import Summary
from vault_assets.model.entities import Source
from vault_assets.plan.lost_sources import LostSource
from vault_assets.project.graph import Graph
from vault_assets.queries.status import NOT_TAKEN, describe_rejects, overdue

_LINES_SHOWN = 20


@dataclass
class State:
    """What one check has found. It passes with no errors and no warnings."""

    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    metadata: dict[str, int] = field(default_factory=dict)

    def evaluation(self, check: dg.AssetCheckSpec) -> dg.AssetCheckEvaluation:
        lines = [*self.errors, *self.warnings]
        rest = [f"And {len(lines) - _LINES_SHOWN} more; see `vault status`."] if len(lines) > _LINES_SHOWN else []
        shown = [part for line in lines[:_LINES_SHOWN] for part in (line, *configs_for(line))]
        return dg.AssetCheckEvaluation(
            asset_key=check.asset_key,
            check_name=check.name,
            passed=not lines,
            severity=dg.AssetCheckSeverity.WARN if self.warnings and not self.errors else dg.AssetCheckSeverity.ERROR,
            description="\n\n".join([*shown, *rest]) or check.description,
            metadata=self.metadata,
        )


def source_states(
    source: Source, summary: Summary, found: Finding, error: str | None, now: datetime
) -> Iterator[tuple[str, State]]:
    def lines(causes: Mapping[str, str], what: str) -> list[str]:
        return [f"{source.name}/{file} {what}: {cause}" for file, cause in causes.items()]

    warnings = lines(summary.overtaken, "was held, and is overtaken")
    warnings += lines(
        dict.fromkeys(found.unmatched, UNMATCHED) | dict.fromkeys(found.not_taken, NOT_TAKEN), "is not read"
    )
    yield HELD, State([*filter(None, [error]), *summary.problems(source.name)], warnings)
    rejected = [
        f"{source.name}/{file} has {describe_rejects(source.name, file, *each)}"
        for file, each in summary.rejected.items()
    ]
    counts = {"rows_rejected": sum(count for count, _ in summary.rejected.values())}
    yield REJECTED, State(rejected, metadata=counts)
    drift = {
        file: f"{cause}. If that is right, run `vault accept {shlex.quote(f'{source.name}/{file}')}`"
        for file, cause in summary.drift.items()
    }
    yield DRIFT, State(warnings=lines(drift, "is loaded, but is unusual"))
    is_error, cause = overdue(source, summary, now) or (False, None)
    yield FRESH, State(errors=[cause]) if cause and is_error else State(warnings=[cause] if cause else [])


def vault_states(
    specs: Specs, graph: Graph, lost: Sequence[LostSource], unclaimed: Mapping[str, str]
) -> Iterator[tuple[str, State]]:
    reload = "The project has other tables, dependencies or texts than these screens show. Reload the definitions."
    yield LOADED, State([each.message for each in lost], [reload] if structure_of(graph) != specs.structure else [])
    yield STRAY, State(warnings=[f"{path} is not read: {advice}" for path, advice in unclaimed.items()])
