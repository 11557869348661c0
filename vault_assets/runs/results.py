"""What a run reports of each node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vault_assets.intake.pipeline import Outcome
from vault_assets.model.errors import some
from vault_assets.project.graph import Graph

_TABLES_SHOWN = 5


@dataclass
class NodeResult:
    unique_id: str
    status: str
    """dbt's; or `unchanged` for a node that was up to date, or `implied` for a check that had no need to read rows."""
    message: str = ""
    seconds: float = 0.0
    failures: int = 0
    counts: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    event: Any = None
    """dbt's event that reported it."""

    @property
    def is_unchanged(self) -> bool:
        return self.status == "unchanged"

    @property
    def is_good(self) -> bool:
        return self.status in ("success", "pass", "warn", "no-op", "unchanged", "implied")


@dataclass
class SourceResult:
    unique_id: str
    outcome: Outcome | None
    seconds: float = 0.0
    error: str | None = None
    """Why it could not be taken in."""

    @property
    def has_problem(self) -> bool:
        return bool(self.error or (self.outcome and self.outcome.summary.problems("")))

    @property
    def has_news(self) -> bool:
        return bool(self.outcome and self.outcome.new_files)

    @property
    def is_unchanged(self) -> bool:
        return not (self.has_news or self.has_problem)


Result = SourceResult | NodeResult


def summarise(graph: Graph, results: Sequence[Result]) -> str:
    """A few lines on what a run loaded, held and changed."""
    lines, changed, built = [], [], []
    users_models = graph.ids("model") - graph.tables.keys()
    for result in results:
        name = graph.nodes[result.unique_id].name
        if isinstance(result, NodeResult):
            counts = [result.counts.get(key, 0) for key in ("added", "changed", "deleted")]
            changed += [(sum(counts), f"{name} (+{counts[0]:,} ~{counts[1]:,} -{counts[2]:,})")] if any(counts) else []
            is_users_model = result.unique_id in users_models
            is_new_and_empty = (
                result.counts.get("is_rebuilt") and not any(counts) and result.unique_id not in graph.audit_tables
            )
            if result.status == "success" and (is_users_model or is_new_and_empty):
                built.append(name)
        elif outcome := result.outcome:
            if new := outcome.new_files:
                rows, rejected = sum(file.row_count or 0 for file in new), sum(file.rejected_count or 0 for file in new)
                lines.append(f"Loaded {name}: {len(new):,} file(s), {rows:,} row(s), {rejected:,} rejected.")
            if held := outcome.summary.held | outcome.summary.refused:
                lines.append(f"Held in {name}: {some(held)}.")
    if changed:
        largest = ", ".join(text for _, text in sorted(changed, reverse=True)[:_TABLES_SHOWN])
        lines.append(f"Changed {len(changed)} table(s), most of all {largest}.")
    if built:
        lines.append(f"Built {some(built)}.")
    return "\n".join(lines if changed or built else [*lines, "No table changed."])
