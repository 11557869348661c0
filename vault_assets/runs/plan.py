"""What the next full run would do, and why. It writes nothing, and needs no dbt."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from vault_assets.codegen.arguments import macro_argument
from vault_assets.engines.warehouse import Connection, Warehouse
from vault_assets.intake.intake import Intake
from vault_assets.intake.reading import read_definition
from vault_assets.intake.sources.folder import unclaimed
from vault_assets.intake.sources.paths import path_time
from vault_assets.model.calendars import running_period
from vault_assets.model.entities import Calendar, Source, Vault
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_name
from vault_assets.model.tables import Catalogue, Table


@dataclass(frozen=True)
class Step:
    action: str
    """add, rebuild, recompute, rewind or load"""
    reason: str
    since: datetime | None = None


@dataclass
class Plan:
    files: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Step] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)


class Planner:
    def __init__(self, project: Project, vault: Vault) -> None:
        self.project, self.vault, self.now = project, vault, datetime.now(UTC)
        self.plan = Plan()
        self.connection: Connection | None = None
        self.present: set[str] = set()
        self.states: dict[str, dict[str, Any]] = {}

    def run(self) -> Plan:
        warehouse = Warehouse(self.project)
        if warehouse.identity() is None:
            return self._plan_tables()
        with warehouse.connect(lambda _: None, read_only=True, timeout=5) as self.connection:
            self.present = self.connection.tables()
            for table in self.connection.logged_tables():
                log = self.connection.relation(f"{table}__state", "_log")
                self.states[table] = json.loads(self._value(f"select state from {log}"))
            return self._plan_tables()

    def _plan_tables(self) -> Plan:
        tables = list(Catalogue(self.vault))
        for table in tables:
            if table.layer != "audit" and (step := self._step(table, macro_argument(self.vault, table))):
                self.plan.tables[table.name] = step
        self.plan.files |= {
            path: f"not read: {why}" for path, why in unclaimed(self.project, self.vault.sources).items()
        }
        self.plan.dropped = sorted(self.states.keys() - {table.name.lower() for table in tables})
        return self.plan

    def _step(self, table: Table, argument: dict[str, Any]) -> Step | None:
        state = self.states.get(table.name.lower())
        news = self._deliveries(table.entity) if table.kind == "changes" and isinstance(table.entity, Source) else None
        if table.name.lower() not in self.present:
            return Step("add", "not in the warehouse")
        if argument.get("is_view"):
            return None
        if not state or self._value(f"select count(*) from {self._relation(table.name)}") != state["rows"]:
            return Step("rebuild", "its rows were changed outside the vault")
        if state["shape"] != argument["shape"]:
            return Step("rebuild", "its columns changed")
        whole = "rebuild" if argument.get("is_by_snapshot") else "recompute"
        if state["definition"] != argument["definition"]:
            return Step(whole, "its definition changed")
        if isinstance(table.entity, Calendar):
            return self._calendar(table.entity)
        if table.kind == "index":
            return Step("recompute", "your model may have changed")
        for parent in argument["parents"]:
            if parent in self.plan.tables and self.plan.tables[parent].action in ("add", "rebuild"):
                return Step(whole, f"{parent} is built anew")
        step = news or self._following(argument, state)
        if step and step.since and state["newest"] and step.since < datetime.fromisoformat(state["newest"]):
            return Step("rewind", f"to {step.since:%F %R}, for the keys touched: {step.reason}", step.since)
        return step

    def _following(self, argument: dict[str, Any], state: dict[str, Any]) -> Step | None:
        if moving := {parent: step for parent in argument["refs"] if (step := self.plan.tables.get(parent))}:
            since = min((step.since for step in moving.values() if step.since), default=None)
            return Step("load", f"follows {', '.join(moving)}", since)
        for parent, position in state["read"].items():
            if (other := self.states.get(parent.lower())) and position != [other["build"], other["number"]]:
                return Step("load", f"behind {parent}")
        return None

    def _calendar(self, calendar: Calendar) -> Step | None:
        if calendar.spec.model:
            return Step("recompute", "your model may have changed")
        latest = self._value(f"select max({sql_name(self.vault.names.sdts)}) from {self._relation(calendar.table)}")
        built = running_period(calendar, latest.replace(tzinfo=UTC)) if latest else ""
        return None if built == running_period(calendar, self.now) else Step("load", "new snapshots have come due")

    def _deliveries(self, source: Source) -> Step | None:
        intake = Intake(self.project, source)
        outlook, ledger, zone = intake.look(self.now), intake.archive.ledger(), source.spec.timezone
        known, times = ledger.latest(), []
        for file in outlook.ready:
            moment = None if source.spec.table else path_time(file)
            is_correction = moment and file in known
            self.plan.files[f"{source.name}/{file}"] = "take in, as a correction" if is_correction else "take in"
            times.append(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)) if moment else self.now)
        left = {file: f"held: {cause}" for file, cause in (outlook.summary.held | outlook.refused).items()}
        if intake.details().definition != read_definition(source):
            left |= dict.fromkeys(outlook.summary.held, "held; read again with the changed vault.yml")
        for file, cause in (left | outlook.waiting).items():
            self.plan.files.setdefault(f"{source.name}/{file}", cause)
        for decision in ledger.decisions:
            if decision.at > (outlook.summary.reviewed_at or self.now):
                entry = ledger.entries[decision.entry - 1]
                self.plan.files[f"{source.name}/{entry.file}"] = decision.action
                times.append(entry.delivered_at(zone))
        if self.connection and f"{source.changes_table}__seen".lower() in self.connection.tables("_log"):
            log = self.connection.relation(f"{source.changes_table}__seen", "_log")
            seen = {entry for (entry,) in self.connection.rows(f"select entry from {log} where delivery is not null")}
            files = intake.details().files
            times += [file.delivered_at for file in files if (file.status == "loaded") != (file.entry in seen)]
        if not times:
            return None
        return Step("load", f"deliveries of {source.name}", min(times).astimezone(UTC).replace(tzinfo=None))

    def _relation(self, table: str) -> str:
        assert self.connection
        return self.connection.relation(table)

    def _value(self, sql: str) -> Any:
        assert self.connection
        return self.connection.rows(sql)[0][0]
