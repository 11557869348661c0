"""The values of one key that were loaded once, and that a correction or a withdrawal has since replaced."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from vault_assets.archive.deliveries import Deliveries
from vault_assets.archive.ledger import Entry
from vault_assets.archive.store import Archive
from vault_assets.intake.scratch import parquet, scratch_db
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.entities import Hub, Source, Vault
from vault_assets.model.keys import key_text, part_text
from vault_assets.model.project import Project
from vault_assets.model.sql import sql_name
from vault_assets.queries.events import Event, shown


def replaced_values(project: Project, vault: Vault, hub: Hub, key: Sequence[str]) -> Iterator[Event]:
    with scratch_db() as scratch:
        for source in dict.fromkeys(source for source, _ in vault.roles_of(hub)):
            archive = Archive(project, source.name, source.spec.renamed_from)
            typed = TypedFiles(source, archive, archive.ledger(), scratch, is_cached=False)
            roles = (role for role in source.roles.values() if role.hub is hub)
            wanted, *carried = (
                key_text(list(map(part_text, parts)), hub.ignore_case)
                for parts in (key, *(each.parts for each in roles))
            )
            yield from _of_source(
                source, Deliveries(source, typed.ledger), typed, f"{wanted} in ({', '.join(carried)})"
            )


def _of_source(source: Source, deliveries: Deliveries, typed: TypedFiles, carries: str) -> Iterator[Event]:
    ledger, columns = deliveries.ledger, [column.name for column in (*source.key, *source.compared)]
    loaded_at = {
        number: each.at for each in ledger.verdicts[::-1] if each.status == "loaded" for number in each.entries
    }

    def rows(entries: Sequence[Entry], time: datetime) -> list[tuple[Any, ...]]:
        files = [typed.file(entry, time) for entry in entries if not typed.facts(entry, time).unreadable]
        is_good = "not _is_rejected" if source.kind == "snapshot" else "true"
        query = f"select _ldts, _is_deleted, {', '.join(map(sql_name, columns))} from {parquet(files)}"
        return typed.scratch.rows(f"{query} where ({carries}) and {is_good} order by _ldts, _row") if files else []

    for entry in (ledger.entry(number) for number in sorted(loaded_at)):
        status, time = deliveries.statuses[entry.number], deliveries.times.get(entry.number)
        if status not in ("replaced", "withdrawn") or not time or entry.is_history or not (old := rows([entry], time)):
            continue
        standing = deliveries.loaded[time].entries if time in deliveries.loaded else ()
        if status == "withdrawn":
            how = f"withdrawn at {max(each.at for each in ledger.decisions if each.entry == entry.number):%F %T}"
        else:
            later = [
                each
                for each in deliveries.by_time.get(time, ())
                if each.number > entry.number and each.number in loaded_at
            ]
            by = next((each for each in later if each.slot == entry.slot), later[0] if later else None)
            how = f"replaced at {loaded_at[by.number]:%F %T} by {source.name}/{by.file}" if by else "replaced"
        new, width = rows(standing, time), 2 + len(source.key)
        for row in (row for row in old if row not in new):
            same = next((each for each in new if each[:width] == row[:width]), (object(),) * len(row))
            values = (
                f"{name} {shown(was)}" for name, was, now in zip(columns, row[2:], same[2:], strict=True) if was != now
            )
            what = f"no longer so ({how}): {'deleted' if row[1] else ', '.join(values)}"
            yield Event(row[0], source.changes_table, what, f"{source.name}/{entry.file}")
