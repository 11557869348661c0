"""A source that is a dbt model, seed, snapshot or source in the warehouse; and the one read of a `history`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Protocol

from vault_assets.archive.deliveries import HISTORY_TIME
from vault_assets.archive.ledger import Ledger
from vault_assets.intake.history import FROM, RECORD_SOURCE, TO, as_history_source, history_file
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.base import Collecting, Finding
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.intake.sources.table_reads import TableReads, declared_names, enter_read, without_erased
from vault_assets.model.document import Place
from vault_assets.model.entities import Source
from vault_assets.model.errors import hint
from vault_assets.model.sources import fold_header


class Relations(Protocol):
    """The way to the warehouse."""

    def fetch(
        self, source: Source, choose: Callable[[Sequence[str]], list[str]], scratch: ScratchDb, *, is_history: bool
    ) -> Fetched:
        """The columns that `choose` picks from the relation's."""


def columns_to_read(source: Source, present: Sequence[str], relation: str, place: Place) -> list[str]:
    """Refuses a relation that lacks a column, with the line that declares it."""
    folded = {fold_header(name) for name in present}
    for column in source.read_columns:
        names = {fold_header(header).partition(".")[0] for header in column.headers} | set(
            map(fold_header, column.headers)
        )
        is_required = column.is_delivered and not column.optional and column.name in source.declared.columns
        if is_required and not names & folded:
            (place / "columns" / column.name).refuse(
                f"{relation} has no column {column.headers[0]!r}{hint(column.headers[0], present)}"
            )
    return [name for name in present if fold_header(name) in declared_names(source)]


def history_columns(source: Source, present: Sequence[str]) -> dict[str, str]:
    """The relation's column for each column of the archived read."""
    spec = source.spec.history
    assert spec
    columns = {name: name for name in columns_to_read(as_history_source(source), present, spec.model, source.place)}
    by_folded = {fold_header(name): name for name in present}
    for key, name, column in (
        ("from", spec.from_, FROM),
        ("to", spec.to, TO),
        ("record_source", spec.record_source, RECORD_SOURCE),
    ):
        if name:
            at = source.place / "history" / key
            columns[column.headers[0]] = at.find(f"column of {spec.model}:", fold_header(name), by_folded)
    return columns


class DbtRelation:
    def __init__(self, source: Source, relations: Relations | None) -> None:
        self.source, self.relations = source, relations

    def look(self, ledger: Ledger, now: datetime, *, remember: bool) -> Finding:
        """The plan knows whether the relation has been built since it was read."""
        return Finding()

    def collect(self, into: Collecting) -> Finding:
        source, scratch = self.source, into.scratch
        assert self.relations
        name = source.spec.model or source.spec.dbt_source or ""
        fetched = self.relations.fetch(
            source, lambda present: columns_to_read(source, present, name, source.place), scratch, is_history=False
        )
        if source.kind != "snapshot":  # a query's rows come in no fixed order
            fetched = Fetched(scratch.table(f"from {fetched.table} order by all"), fetched.headers)
        TableReads(source, into).deliver(fetched)
        return Finding()


def collect_history(source: Source, relations: Relations, into: Collecting) -> None:
    columns: dict[str, str] = {}

    def choose(present: Sequence[str]) -> list[str]:
        columns.update(history_columns(source, present))
        return list(dict.fromkeys(columns.values()))

    fetched = relations.fetch(source, choose, into.scratch, is_history=True)
    fields = ", ".join(f"f{fetched.headers.index(column)} as f{index}" for index, column in enumerate(columns.values()))
    fetched, file = (
        Fetched(into.scratch.table(f"select {fields} from {fetched.table}"), list(columns)),
        history_file(source),
    )
    enter_read(without_erased(fetched, file, into), file, into, time=HISTORY_TIME, is_history=True, corrects="history")
