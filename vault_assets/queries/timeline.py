"""One business key's history across its satellites and links."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from vault_assets.engines.base import Connection
from vault_assets.intake.scratch import scratch_db
from vault_assets.model.entities import Hub, Link, Satellite, Source, SourceSatellite, Vault
from vault_assets.model.keys import hash_key as hash_of
from vault_assets.model.keys import key_text, part_text
from vault_assets.model.sql import sql_literal, sql_name
from vault_assets.queries.events import Event, shown
from vault_assets.queries.reader import Reader


class Timeline:
    def __init__(self, vault: Vault, reader: Reader, connection: Connection, hub: Hub, key: Sequence[str]) -> None:
        self.vault, self.connection, self.hub, self.key = vault, connection, hub, key
        self.ldts, self.rsrc = sql_name(vault.names.ldts), sql_name(vault.names.rsrc)
        self.reader = reader
        with scratch_db() as scratch:
            text = scratch.value(f"select {key_text(list(map(part_text, key)), hub.ignore_case)}")
        self.hash_key = f"({reader.engine.hash_literal(hash_of(text, hub, vault.hash))})"

    def events(self) -> list[Event]:
        hub = self.hub
        found = self._select(hub.table, f"{self.ldts}, {self.rsrc}", f"hk_{hub.name} in {self.hash_key}")
        if not found:
            return []
        [(first_seen, source)] = found
        roles = [role.name for feeder, role in self.vault.roles_of(hub) if feeder.name == source]
        carries = " or ".join(f"hk_{role} in {self.hash_key}" for role in roles)
        files = self._files(self.vault.sources[source], carries) if roles else {}
        events = [Event(first_seen, hub.table, "first seen", files.get(first_seen, ""))]
        for satellite in self.vault.satellites_on(hub):
            events += self._satellite(satellite, self.hash_key, "")
        for link in self.vault.links.values():
            events += self._link(link)
        return sorted(events, key=lambda event: event.at)

    def _table(self, table: str) -> str:
        return str(self.reader.location(table))

    def _select(self, table: str, columns: str, condition: str) -> list[tuple[Any, ...]]:
        if not self.reader.has(table):
            return []
        return self.connection.rows(
            f"select {columns} from {self._table(table)} where {condition} order by {self.ldts}"
        )

    def _files(self, source: Source, carries: str) -> dict[datetime, str]:
        """By time, the files that changed a source row which carries the key, or did before."""
        if not self.reader.has("deliveries"):
            return {}
        changes, key = self._table(source.changes_table), sql_name(source.key_column)
        rows = self.connection.rows(f"""
            select distinct changes.{self.ldts}, deliveries.file
            from {changes} as changes
            join {self._table("deliveries")} as deliveries on deliveries.delivered_at = changes._delivered_at
            where deliveries.source = {sql_literal(source.name)} and deliveries.status = 'loaded'
                and changes.{key} in (select {key} from {changes} where {carries})
            order by 1, 2""")
        return {
            at: ", ".join(f"{source.name}/{file}" for _, file in same) for at, same in groupby(rows, lambda r: r[0])
        }

    def _satellite(self, satellite: Satellite, hash_key: str, subject: str) -> Iterator[Event]:
        columns = [column.name for column in (*satellite.multi_active, *satellite.columns)]
        selected = ", ".join([self.ldts, "is_deleted", *map(sql_name, columns)])
        rows = self._select(satellite.table, selected, f"hk_{satellite.parent.name} in {hash_key}")
        files = {}
        if rows and isinstance(satellite, SourceSatellite):
            files = self._files(satellite.source, f"hk_{satellite.via} in {hash_key}")
        width, was_there = len(satellite.multi_active), False
        before: dict[Any, dict[str, Any]] = {}
        for at, instant in groupby(rows, key=lambda row: row[0]):
            now = {row[2 : 2 + width]: dict(zip(columns, row[2:], strict=True)) for row in instant if not row[1]}
            if not now:
                what = "ended" if subject else "deleted"
            else:
                opening = [] if before else ["returned" if was_there else "began" if subject else "added"]
                what = ": ".join(filter(None, [*opening, "; ".join(_differences(before, now, columns[:width]))]))
            yield Event(at, satellite.table, subject + what, files.get(at, ""))
            before, was_there = now, True

    def _link(self, link: Link) -> Iterator[Event]:
        own = " or ".join(f"link.hk_{role} in {self.hash_key}" for role, hub in link.members.items() if hub is self.hub)
        if not own or not self.reader.has(link.table):
            return
        members: list[tuple[str, Hub]] = list(link.members.items())
        joins = " ".join(
            f"join {self._table(hub.table)} as hub_{role} on hub_{role}.hk_{hub.name} = link.hk_{role}"
            for role, hub in members
        )
        labels = [f"concat_ws('/', {', '.join(f'hub_{role}.{sql_name(p)}' for p in hub.key)})" for role, hub in members]
        held = [f"link.{sql_name(column.name)}" for column in (*link.child_key, *link.columns)]
        as_text = self.reader.engine.key_as_text("{}", self.vault.hash)
        selected = [as_text.format(f"link.hk_{link.name}"), f"link.{self.ldts}", f"link.{self.rsrc}", *labels, *held]
        query = f"select {', '.join(selected)} from {self._table(link.table)} as link {joins} where {own} order by 2"
        for key, at, source, *values in self.connection.rows(query):
            named = zip(
                [*link.members, *(column.name for column in (*link.child_key, *link.columns))], values, strict=True
            )
            subject = ", ".join(f"{label} {value}" for label, value in named if value not in (None, ""))
            is_this = f"{as_text.format(f'hk_{link.name}')} = {sql_literal(key)}"
            hash_key = f"(select hk_{link.name} from {self._table(link.table)} where {is_this})"
            if not (satellites := self.vault.satellites_on(link)) and source in self.vault.sources:
                files = self._files(self.vault.sources[source], f"hk_{link.name} in {hash_key}")
                yield Event(at, link.table, subject, files.get(at, ""))
            for satellite in satellites:
                yield from self._satellite(satellite, hash_key, f"{subject}: ")


def _differences(
    before: dict[Any, dict[str, Any]], now: dict[Any, dict[str, Any]], sub_key: list[str]
) -> Iterator[str]:
    for member in now | before:
        old, new = before.get(member), now.get(member)
        label = "".join(f"[{column} {shown(value)}] " for column, value in zip(sub_key, member, strict=True))
        if new is None:
            yield f"{label}removed"
        elif old is None:
            yield label + ", ".join(
                f"{column} {shown(value)}" for column, value in new.items() if column not in sub_key
            )
        elif old != new:
            changed = (column for column in new if old[column] != new[column])
            yield label + ", ".join(f"{column} {shown(old[column])} -> {shown(new[column])}" for column in changed)
