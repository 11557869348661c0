"""Say in words what a plan will do to each file and table."""

from dataclasses import dataclass
from datetime import UTC, datetime

from vault_assets.archive.deliveries import UNMATCHED, Deliveries
from vault_assets.archive.storage import Stat
from vault_assets.intake.sources.arrivals import Landed
from vault_assets.model.errors import some
from vault_assets.model.zones import to_utc
from vault_assets.plan.plan import Plan
from vault_assets.plan.progress import UNKNOWN, Measured
from vault_assets.plan.warehouse import Warehouse
from vault_assets.project.manifest import Node, Version

_WAIT_SECONDS = 5


@dataclass(frozen=True)
class Step:
    action: str
    """add, rebuild, recompute, restate, rewind, load, build or publish"""
    reason: str
    since: datetime | None = None


def step_after_edit(kind: str, before: Version | None, now: Version | None) -> Step | None:
    """What an edit to vault.yml costs a generated table of that kind."""
    if not (before and now) or before == now:
        return None
    if before.shape != now.shape:
        return Step("rebuild", "its columns changed")
    return Step(in_full(kind), "its definition changed")


def in_full(kind: str) -> str:
    """A PIT or a bridge is written anew. Any other table is compared with what it should hold."""
    return "rebuild" if kind in ("pit", "bridge") else "recompute"


class Steps:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.seen, self.graph, self.progress = plan, plan.seen, plan.seen.graph, plan.seen.progress
        self.files = {path: f"not read: {advice}" for path, advice in self.seen.unclaimed.items()}
        self.tables: dict[str, Step] = {}
        """By node."""
        self.stops = [source.message for source in self.seen.lost]
        self.present, self.entries = self._read_warehouse()
        self.since = {id: self._of_source(id) for id in self.seen.work}
        self.stops += [f"{self.graph.nodes[id].name}: {cause}" for id, cause in self.seen.errors.items()]
        stopped = self.graph.descendants(
            self.graph.change_list(id) for id, since in self.since.items() if since is False
        )
        for node in self.graph.of_kind("model", "publish"):
            if node.id in plan.due - stopped - self.graph.audit_tables and (step := self._of_node(node)):
                self.tables[node.id] = step

    def _read_warehouse(self) -> tuple[set[str], dict[str, list[tuple[int, str, bool]]]]:
        """The models that the warehouse has, and the ledger entries that each source's change list has seen."""
        if self.seen.is_run_at_work or not self.graph.engine.exists():
            return set(self.progress.done), {}
        with self.graph.engine.connect(lambda _: None, read_only=True, timeout=_WAIT_SECONDS) as connection:
            warehouse = Warehouse(self.graph, connection)
            present = {id for id, location in warehouse.locations.items() if warehouse.has(location)}
            return present, warehouse.entries(self.seen.work)

    def _of_source(self, id: str) -> datetime | bool | None:
        """Describe a source's files. Returns the earliest time that changes, or False if the source stops."""
        source, work = self.graph.sources[id], self.seen.work[id]
        intake, found = self.graph.intake(id), work.found
        deliveries, known, times = Deliveries(source, work.ledger), work.ledger.latest(), []
        if stop := work.summary.stopped if work.is_reviewed else intake.would_stop(work.ledger):
            self.stops.append(stop)
            return False
        files = {file: f"held: {cause}" for file, cause in (deliveries.holds()[0] | found.refused).items()}
        if not work.is_reviewed:
            files |= dict.fromkeys(deliveries.holds()[0], "held; it is judged again")
            files |= {
                work.ledger.entry(each.entry).file: each.action
                for each in work.ledger.decisions[work.summary.decisions :]
            }
        files |= found.waiting | dict.fromkeys(found.unmatched, f"not read: {UNMATCHED}")
        for file in found.ready:
            time = Landed.at(file, Stat(0, 0, 0), source).time if source.spec.is_folder else None
            files[file] = "take in, as a correction" if time and file in known else "take in"
            times.append(to_utc(time, source.spec.timezone) if time else self.seen.now)
        self.files |= {f"{source.name}/{file}": action for file, action in files.items()}
        in_warehouse = {number for number, _, is_loaded in self.entries.get(id, ()) if is_loaded}
        loaded = {number for number, status in deliveries.statuses.items() if status == "loaded"}
        times += [deliveries.times[number] for number in loaded ^ in_warehouse if number in deliveries.times]
        return min(times).astimezone(UTC).replace(tzinfo=None) if times else None

    def _of_node(self, node: Node) -> Step | None:
        moving = {id: self.tables[id] for id in node.parents if id in self.tables}
        follows = f"follows {some([self.graph.nodes[id].name for id in moving])}"
        if node.kind == "publish":
            return Step("publish", follows if moving else "its tables changed")
        if node.id not in self.present:
            return Step("add", "not in the warehouse")
        if node.id in self.progress.purge.tables and not node.is_view:
            return Step("rebuild", "it may hold erased rows")
        if not (table := self.graph.tables.get(node.id)):
            return Step("build", follows if moving else "its code, its settings or what it reads changed")
        if node.is_view:
            return None if moving else Step("build", "its definition may have changed")
        measured = self.progress.measured.get(node.id, Measured())
        if self.progress.done.get(node.id) == UNKNOWN and node.id not in self.progress.failures:
            return Step("rebuild", "its rows were changed outside the vault")
        if edited := step_after_edit(table.kind, measured.version, node.version):
            return edited
        if table.kind == "computed":
            if edited_models := self._edited_models(node):
                return Step("restate", f"{some(edited_models)} changed, so all of its history may change", datetime.min)
            return Step("load", follows if moving else "behind its model")
        for id, step in moving.items():
            if step.action in ("add", "rebuild") and id in self.graph.tables:
                return Step(in_full(table.kind), f"{self.graph.nodes[id].name} is built anew")
        since = min((step.since for step in moving.values() if step.since), default=None)
        reason = (
            follows if moving else "new snapshots have come due" if table.kind == "calendar" else "behind its parents"
        )
        if table.kind == "changes":
            changed = self.since.get(node.parents[0])
            since, reason = (
                changed if isinstance(changed, datetime) else None,
                f"deliveries of {self.graph.nodes[node.parents[0]].name}",
            )
        if since == datetime.min:
            return Step("restate", reason, since)
        if since and measured.newest and since < measured.newest:
            return Step("rewind", f"to {since:%F %R}, for the keys touched: {reason}", since)
        return Step("load", reason, since)

    def _edited_models(self, node: Node) -> list[str]:
        """The user's own models before this node whose code is no longer what they were built with."""
        ancestors = (self.graph.nodes[id] for id in self.graph.ancestors([node.id]) - self.graph.tables.keys())
        measured = self.progress.measured
        return [
            each.name for each in ancestors if each.id in measured and measured[each.id].definition != each.definition
        ]
