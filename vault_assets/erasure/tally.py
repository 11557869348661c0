"""What an erasure does to one source, counted for the person who decides on it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from vault_assets.erasure.carriers import Sought
from vault_assets.erasure.fates import Fate
from vault_assets.erasure.search import Searched
from vault_assets.intake.readers.raw import TOP
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.columns import sortable
from vault_assets.intake.typing.fields import undeclared_fields
from vault_assets.model.entities import Source, Vault
from vault_assets.model.keys import SEPARATOR, key_text, part_text
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import any_of, sql_name, sql_time


@dataclass
class Tally:
    rows: Counter[str] = field(default_factory=Counter)
    """By the kind of their fate."""
    followers: int = 0
    """Partial updates that only kept a value from one of those rows, and so lose it too."""
    silent_followers: int = 0
    """Those among them that kept the erased key itself. They do not name the person, so their own values stay."""
    files: int = 0
    """Those with such rows."""
    trimmed_files: int = 0
    """Those that give up what is not their rows, such as other sheets."""
    linked: set[str] = field(default_factory=set)
    """The keys of other members of the hub that a link, or a change of key, ties to an erased one."""
    undeclared: set[str] = field(default_factory=set)
    """The fields that are not searched."""
    hashes: set[str] = field(default_factory=set)


class Counting:
    def __init__(self, source: Source, vault: Vault, sought: list[Sought], scratch: ScratchDb) -> None:
        self.source, self.sought, self.scratch, self.tally = source, sought, scratch, Tally()
        self.links = [set(link.members) for link in vault.links_of(source)]
        self.flags = [each for each in source.compared if source.spec.keep_when and sought]
        self.updates = scratch.table("select '' as _key, '' as _turn, [true] as _keeps, [true] as _loses limit 0")

    def add(self, searched: Searched, fates: Mapping[int, Fate], loaded_at: datetime | None) -> None:
        """`loaded_at` is the delivery's time, if the file is loaded."""
        tally, raw = self.tally, searched.typed.fields.raw
        tally.rows.update(fate.kind for fate in fates.values())
        tally.files += bool(fates)
        tally.trimmed_files += raw.has_other_parts
        tally.hashes |= searched.hashes
        if self.sought:
            tally.undeclared |= undeclared_fields(self.source, [*map(fold_header, raw.headers), *raw.nested]) - {TOP}
        if fates:
            self._add_linked(searched)
        if self.flags and loaded_at and searched.typed.fields.source is self.source:
            self._add_updates(searched, fates, loaded_at)

    def finish(self) -> Tally:
        if self.flags and self.tally.rows:
            window = "over (partition by _key order by _turn rows unbounded preceding)"
            follows = {
                column: f"_keeps[{n}] and not _loses[{n}] and "
                f"last_value(case when _loses[{n}] or not _keeps[{n}] then _loses[{n}] end ignore nulls) {window}"
                for n, column in enumerate(self.flags, start=1)
            }
            of_roles = (follows[column] for role in self.sought for column in role.columns if column in follows)
            rows = (
                f"select {any_of(follows.values())} as _follows, {any_of(of_roles)} as _is_silent from {self.updates}"
            )
            counts = self.scratch.row(f"select count_if(_follows), count_if(_is_silent) from ({rows})")
            self.tally.followers, self.tally.silent_followers = (count or 0 for count in counts)
        return self.tally

    def _add_linked(self, searched: Searched) -> None:
        source = searched.typed.fields.source
        texts = [key_text(list(map(part_text, role.parts))) for role in self.sought]
        texts.append(key_text(list(map(part_text, source.previous_key))) if source.previous_key else "''")
        rows = self.scratch.load({"_row": "bigint"}, ([row] for row in searched.hits))
        for row, *keys, previous in self.scratch.rows(
            f"select _row, {', '.join(texts)} from {searched.typed.sql} semi join {rows} using (_row)"
        ):
            hit, by_role = searched.hits[row], dict(zip(self.sought, keys, strict=True))
            others = {role: key for role, key in by_role.items() if role not in hit.roles}
            linked = [key for role, key in others.items() if any(self._are_linked(role, each) for each in hit.roles)]
            is_own = [role for role in by_role if role.columns == set(self.source.key)]
            linked += [previous] if hit.roles.intersection(is_own) and not hit.is_previous_key else []
            linked += [others[role] for role in is_own if hit.is_previous_key and role in others]
            self.tally.linked |= {key.replace(SEPARATOR, " ").strip() for key in linked} - {""}

    def _are_linked(self, first: Sought, second: Sought) -> bool:
        return first.hub == second.hub and any({first.role, second.role} <= members for members in self.links)

    def _add_updates(self, searched: Searched, fates: Mapping[int, Fate], time: datetime) -> None:
        """Note, for each row and column, whether it keeps the previous value and whether the erasure takes its own."""
        source = self.source
        losses = ([row, str([each not in fate.kept for each in self.flags])] for row, fate in fates.items())
        lost = self.scratch.load({"_row": "bigint", "_loses": "boolean[]"}, losses)
        position = sortable(source.position) if source.position else "null"
        turn = f"concat({position}, ' ', _ldts, {sql_time(time)}, lpad(_row::varchar, 12, '0'))"
        keeps = ", ".join(f"_keeps_{source.read_columns.index(each)} and not _is_deleted" for each in self.flags)
        self.scratch.db.execute(f"""
            insert into {self.updates}
            select {sql_name(source.key_column)}, {turn}, [{keeps}], coalesce(_loses, {[False] * len(self.flags)})
            from {searched.typed.sql} left join {lost} using (_row) where _reason is null and not _is_passed_over""")
