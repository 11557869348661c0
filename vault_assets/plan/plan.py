"""What is due, and why. The sensor, the schedules, `vault plan`, `vault status` and `vault run` all ask here."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from vault_assets.intake.summary import Summary
from vault_assets.model.errors import some
from vault_assets.plan.due import Tokens, find_due, frozen_nodes
from vault_assets.plan.observing import Observation
from vault_assets.plan.progress import PURGE


@dataclass(frozen=True)
class Plan:
    seen: Observation
    due: set[str]
    stuck: set[str]
    """Behind, but paused after a failure, or frozen."""
    unknown: set[str]
    """The nodes that the asker cannot run."""

    def fresh(self) -> list[str]:
        graph, work, lines = self.seen.graph, self.seen.work, []
        sources = {id for id in self.due & work.keys() if work[id].token}
        for id in sorted(sources):
            what = some(work[id].found.ready) or "its ledger, model or held files changed"
            lines.append(f"{graph.nodes[id].name}: {what}")
        if behind := self.due - graph.descendants(sources):
            first = [graph.nodes[id].name for id in behind if not behind.intersection(graph.nodes[id].parents)]
            lines.append(f"{some(first)}: behind the data, the calendar or the model")
        return lines

    def blocked(self) -> list[str]:
        seen, nodes, failures = self.seen, self.seen.graph.nodes, self.seen.progress.failures
        lines = [f"{nodes[id].name}: {cause}" for id, cause in seen.errors.items()]
        lines += [source.message for source in seen.lost]
        for id, work in seen.work.items():
            lines += work.summary.problems(nodes[id].name) if id not in self.due else []
        lines += [f"{nodes[id].name}: {failures[id].describe()}" for id in sorted(self.stuck & failures.keys())]
        lines += [
            f"{nodes[id].name}: {each.error}" for id, each in seen.progress.probes.items() if each.error and id in nodes
        ]
        if self.unknown:
            lines.append(f"{some([nodes[id].name for id in self.unknown])}: new in the project; reload the definitions")
        return lines

    def waiting(self) -> list[str]:
        files = ((id, *each) for id, work in self.seen.work.items() for each in work.found.waiting.items())
        return [*(f"{self.seen.graph.nodes[id].name}/{file}: {cause}" for id, file, cause in files), *self.seen.notes]


def make_plan(seen: Observation, *, runnable: Collection[str] | None = None, pausing: bool = True) -> Plan:
    """A function of its arguments alone. Without `pausing`, what has failed is due again at once."""
    graph, progress, summaries = seen.graph, seen.progress, dict(seen.summaries)
    unknown = set() if runnable is None else graph.ids("model", "source", "publish").difference(runnable)
    out_of_reach = unknown | seen.errors.keys() | seen.held_back
    fresh, paused, unusable = set[str](), set[str](), set(seen.held_back)
    tokens = Tokens(graph, progress, seen.summaries, seen.now)
    for id in graph.sources:
        work, node = seen.work.get(id), graph.nodes[id]
        has_failed = id in progress.failures and not node.parents  # one that reads a relation is due as a model is
        if pausing and progress.paused(id, tokens.of_source(id), seen.now):
            paused.add(id)
        elif work and (work.token or has_failed) and id not in out_of_reach:
            fresh.add(id)
            summaries[id] = Summary(rows_version=work.token or "again", audit_version=work.token or "again")
        is_ready = id in fresh or (work.is_reviewed if work else summaries[id].rows_version)
        if summaries[id].stopped or not is_ready:
            unusable.add(id)
    frozen = frozen_nodes(graph, unusable, seen.lost, seen.listed)
    behind = find_due(replace(tokens, summaries=summaries), frozen | out_of_reach, pausing=pausing)
    due = fresh | behind.tokens.keys()
    lacks_last_step = progress.purge.under_way and not progress.purge.tables
    if lacks_last_step and not (pausing and progress.paused(PURGE, "", seen.now)):
        due |= graph.audit_tables - unknown  # any run takes an erasure's last step
    return Plan(seen, due, (paused | behind.stuck) - due, unknown)
