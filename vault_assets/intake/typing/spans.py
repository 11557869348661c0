"""The stretch of a source's log, and of time, that each delivery covers. It tells which deliveries bear on another."""

from bisect import bisect_right
from datetime import datetime
from typing import NamedTuple

from vault_assets.archive.deliveries import Revision
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.sql import sql_time

Place = tuple[int, str]
"""How often the log had started again, and the text by which a row sorts within that log."""


class Span(NamedTuple):
    first: Place
    last: Place
    since: datetime
    until: datetime


class Spans:
    def __init__(self, typed: TypedFiles) -> None:
        self.typed, self.source = typed, typed.source
        self.restarts = typed.ledger.restarts() if self.source.position else []
        self.known: dict[tuple[datetime, frozenset[int]], Span | None] = {}

    @property
    def generation(self) -> str:
        """SQL for how often the log had started again by a typed row's time."""
        return f"({' + '.join(['0', *(f'(_ldts >= {sql_time(time)})::integer' for time in self.restarts)])})"

    def of(self, revision: Revision) -> Span | None:
        """None for a delivery without rows."""
        if (id := (revision.time, revision.numbers)) not in self.known:
            self.known[id] = self._measure(revision)
        return self.known[id]

    def _measure(self, revision: Revision) -> Span | None:
        facts = [each for each in self.typed.facts_of(revision) if each.first_ldts]
        if not facts:
            return None
        since = min(each.first_ldts for each in facts if each.first_ldts)
        until = max(each.last_ldts for each in facts if each.last_ldts)
        if self.source.position or self.source.within:
            first, last = min(each.first_place or "" for each in facts), max(each.last_place or "" for each in facts)
        elif self.source.follows_delivery_order:
            first = last = f"{revision.time:%F %T.%f}"
        else:
            first, last = f"{since:%F %T.%f}", f"{until:%F %T.%f}"
        return Span(
            (bisect_right(self.restarts, since), first), (bisect_right(self.restarts, until), last), since, until
        )
