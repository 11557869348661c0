"""Say in words what a plan will do to each file and table."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from vault_assets.archive.deliveries import UNMATCHED, Deliveries
from vault_assets.archive.storage import Stat
from vault_assets.codegen.arguments import macro_argument
from vault_assets.intake.pipeline import Intake
from vault_assets.intake.sources.arrivals import Landed
from vault_assets.model.errors import some
from vault_assets.model.zones import to_utc
from vault_assets.plan.plan import Plan
from vault_assets.plan.warehouse import Warehouse
from vault_assets.project.manifest import Node

_WAIT_SECONDS = 5


@dataclass(frozen=True)
class Step:
    action: str
    """add, rebuild, recompute, rewind, load, build or publish"""
    reason: str
    since: datetime | None = None


class Steps:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.graph = plan, plan.graph
        self.files = {path: f"not read: {advice}" for path, advice in plan.unclaimed.items()}
        self.tables: dict[str, Step] = {}
        """By node."""
        self.stops = [source.message for source in plan.lost]
        self.dropped = plan.progress.dropped
        self.present: set[str] = set()
        self.states: dict[str, dict[str, Any]] = {}
        self.counts: dict[str, int] = {}
        self.entries: dict[str, list[tuple[int, str, bool]]] = {}
        self._read_logs()
        self.since = {id: self._of_source(id) for id in plan.work}
        self.stops += [f"{self.graph.nodes[id].name}: {cause}" for id, cause in plan.errors.items()]
        stopped = self.graph.descendants(
            self.graph.change_list(id) for id, since in self.since.items() if since is False
        )
        for node in self.graph.of_kind("model", "publish"):
            if node.id in plan.due - stopped - self.graph.audit_tables and (step := self._of_node(node)):
                self.tables[node.id] = step

    def _read_logs(self) -> None:
        engine, logged = self.graph.engine, self.graph.logged_tables().keys() & self.plan.due
        if engine.exists() and not self.plan.is_run_at_work:
            with engine.connect(lambda _: None, read_only=True, timeout=_WAIT_SECONDS) as connection:
                warehouse = Warehouse(self.graph, connection)
                self.present = {id for id, location in warehouse.locations.items() if warehouse.has(location)}
                self.states, self.counts = warehouse.states(logged), warehouse.counts(logged & self.present)
                self.entries, self.dropped = warehouse.entries(self.plan.work), warehouse.dropped()

    def _of_source(self, id: str) -> datetime | bool | None:
        """Describe its files. Returns the earliest time that changes, or False if the source stops."""
        source, work = self.graph.sources[id], self.plan.work[id]
        intake, found = Intake(self.graph.project, self.graph.vault, source), work.found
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
            times.append(to_utc(time, source.spec.timezone) if time else self.plan.now)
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
        if node.id in self.plan.progress.purge.tables and not node.is_view:
            return Step("rebuild", "it may hold erased rows")
        if not (table := self.graph.tables.get(node.id)):
            return Step("build", follows if moving else "its code, its settings or what it reads changed")
        if node.is_view:
            return None if moving else Step("build", "its definition may have changed")
        argument, state = macro_argument(self.graph.vault, table), self.states.get(node.id)
        if not state or self.counts[node.id] != state["rows"]:
            return Step("rebuild", "its rows were changed outside the vault")
        if state["shape"] != argument["shape"]:
            return Step("rebuild", "its columns changed")
        whole = "rebuild" if argument.get("is_by_snapshot") else "recompute"
        if state["definition"] != argument["definition"]:
            return Step(whole, "its definition changed")
        for id, step in moving.items():
            if step.action in ("add", "rebuild") and self.graph.nodes[id].name in argument["parents"]:
                return Step(whole, f"{self.graph.nodes[id].name} is built anew")
        since = min((step.since for step in moving.values() if step.since), default=None)
        reason = (
            follows if moving else "new snapshots have come due" if table.kind == "calendar" else "behind its parents"
        )
        if table.kind == "changes":
            changed = self.since.get(node.parents[0])
            since, reason = changed if isinstance(changed, datetime) else None, f"deliveries of {argument['source']}"
        if since and state["newest"] and since < datetime.fromisoformat(state["newest"]):
            return Step("rewind", f"to {since:%F %R}, for the keys touched: {reason}", since)
        return Step("load", reason, since)
