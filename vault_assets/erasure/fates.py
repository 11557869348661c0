"""What an erasure leaves of a row. It depends on that row and on who is erased, and on nothing else."""

from dataclasses import dataclass
from typing import Literal

from vault_assets.erasure.carriers import Sought
from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.entities import Column, Source
from vault_assets.model.expressions import columns_used
from vault_assets.model.feeds import PREFIX


@dataclass(frozen=True)
class Hit:
    """How a row names erased people."""

    roles: frozenset[Sought]
    """Those in which it carries an erased key."""
    is_previous_key: bool = False
    """Whether its `previous_key` is an erased one."""
    is_ragged: bool = False
    """Whether its fields have slipped, and one that may be a role's holds an erased key."""
    ends_other_key: bool = False
    """Whether it changes someone else's key into its own, and so deletes that."""
    is_passed_over: bool = False
    is_rejected: bool = False


@dataclass(frozen=True)
class Fate:
    kind: Literal["goes", "is blanked", "loses a value"]
    kept: frozenset[Column] = frozenset()
    """A row that goes keeps columns only to end its previous key, or to show which `within` values a file holds."""

    @property
    def leaves_a_row(self) -> bool:
        return bool(self.kept)


class Fates:
    def __init__(self, source: Source, sought: list[Sought], scratch: ScratchDb) -> None:
        self.source, self.sought, self.key = source, sought, set(source.key)
        self.inputs = {
            column: {each for each in source.read_columns if each.name.lower() in columns_used(scratch.db, column.sql)}
            for column in source.read_columns
            if column.sql and column.name in source.declared.columns
        }
        """What each of the user's derived columns is made of."""
        of_feed = {column for column in source.read_columns if column.name.startswith(PREFIX)}
        self.marks = source.describing | of_feed | set(source.within)
        """These say when and how a row applies."""

    def of(self, hit: Hit) -> Fate:
        source, previous_key = self.source, set(self.source.previous_key if hit.is_previous_key else ())
        named, within = {column for role in hit.roles for column in role.columns}, frozenset(source.within)
        covering = frozenset() if hit.is_ragged or hit.is_rejected or within & named else within
        if any(map(self.is_own, hit.roles)):
            ends_a_key = hit.ends_other_key and not hit.is_previous_key
            return Fate("goes", frozenset(self.marks - self.key) if ends_a_key else covering)
        if hit.is_ragged:
            return Fate("is blanked", frozenset(self.key)) if self._has_sure_key() else Fate("goes")
        if hit.is_passed_over:  # it loads nothing
            return Fate("goes", covering)
        naming = named - self.key
        if all(any(self.is_own(each) for each in self._fellows(role)) for role in hit.roles):
            return Fate("loses a value", frozenset(set(source.read_columns) - self._related(naming | previous_key)))
        members = {column for role in hit.roles for each in self._fellows(role) for column in each.columns}
        listed = {
            column
            for column in source.read_columns
            if source.spec.on_erase and column.name in source.spec.on_erase.keep
        }
        shared = {column for role in self.sought if role not in hit.roles for column in role.columns} & members
        kept = (self.marks | members | listed) - (naming - shared) - previous_key
        return Fate("is blanked", frozenset(self.key | kept))

    def is_own(self, role: Sought) -> bool:
        """Whether the role is the row's own key, or a part of it."""
        return role.columns <= self.key

    def _fellows(self, role: Sought) -> list[Sought]:
        """The other roles of the same hub."""
        return [each for each in self.sought if each.hub == role.hub and each != role]

    def _related(self, columns: set[Column]) -> set[Column]:
        """The columns, those that they are derived from, and all else that is derived from any of these."""
        found = set(columns)
        for column in reversed(self.inputs):
            found |= self.inputs[column] - self.key if column in found else set()
        for column, inputs in self.inputs.items():
            found |= {column} if inputs & found and column not in self.key | self.marks else set()
        return found

    def _has_sure_key(self) -> bool:
        """A snapshot needs a ragged row's key, or would delete it. Only the first fields cannot have slipped."""
        return self.source.kind == "snapshot" and self.key == set(self.source.read_columns[: len(self.key)])
