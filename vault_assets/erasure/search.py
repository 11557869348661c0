"""Find the rows of one file that name erased people."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vault_assets.erasure.carriers import Sought
from vault_assets.erasure.fates import Hit
from vault_assets.intake.history import as_history_source
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.raw import STUB, RawFile, Request
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.rows import Context, TypedRows, type_rows
from vault_assets.model.entities import Column, Source, sql_type
from vault_assets.model.keys import part_text
from vault_assets.model.sql import any_of, sql_name


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    context: Context
    is_stripped: bool = False
    is_history: bool = False


@dataclass(frozen=True)
class Searched:
    raw: RawFile
    typed: TypedRows
    hits: dict[int, Hit]
    """By the row's number."""
    hashes: set[str]
    """The erased keys that were found."""


class Search:
    def __init__(self, source: Source, sought: list[Sought], salt: str, scratch: ScratchDb) -> None:
        self.source, self.sought, self.salt, self.scratch = source, sought, salt, scratch
        hashes = {hash for role in sought for each in role.hashes.values() for hash in each}
        self.erased = scratch.load({"_hash": "varchar"}, ([hash] for hash in hashes))
        if not scratch.has_rows("from duckdb_functions() where function_name = 'decomposed'"):
            scratch.db.create_function("decomposed", _decomposed)

    def run(self, file: File) -> Searched:
        """Raises Unreadable."""
        source = as_history_source(self.source) if file.is_history else self.source
        request = Request.of(self.scratch, source, file.name)
        raw = read_file(file.path, request, is_stripped=file.is_stripped).with_lines()
        typed = type_rows(source, raw, request, file.context)
        slipped = dict(self._in_ragged_rows(raw, typed))
        before = dict(self._in_old_values(source, raw, file))
        hits = dict.fromkeys(before, Hit(frozenset()))
        hashes = {*slipped.values(), *before.values()}
        for row, hit, found in self._in_roles(source, typed, [*slipped, *before]):
            hits[row] = replace(hit, is_ragged=row in slipped)
            hashes.update(found)
        return Searched(raw, typed, hits, hashes)

    def _found(self, role: Sought, standing_in: Mapping[Column, Column] | None = None) -> str:
        """SQL for the erased hash that the role has in a row, or NULL."""
        parts = [(standing_in or {}).get(part, part) if isinstance(part, Column) else part for part in role.parts]
        texts, candidates = list(map(part_text, parts)), []
        is_present = any_of(f"{sql_name(part.name)} is not null" for part in parts if isinstance(part, Column))
        for hub, form in role.hashes:
            candidates.append(form.hashed(self.salt, hub, texts))
            # Archive format 2 hashed a key as it was delivered, which may have been in Unicode's decomposed form.
            is_ascii = " and ".join(f"coalesce(strlen({each}) = length({each}), true)" for each in texts)
            decomposed = form.hashed(self.salt, hub, [f"decomposed({each})" for each in texts])
            candidates.append(f"case when not ({is_ascii}) then {decomposed} end")
        found = ", ".join(f"case when {each} in (from {self.erased}) then {each} end" for each in candidates)
        return f"case when {is_present} then coalesce({found}) end"

    def _in_roles(self, source: Source, typed: TypedRows, also: Sequence[int]) -> Iterator[tuple[int, Hit, list[str]]]:
        previous = dict(zip(self.source.key, source.previous_key, strict=False))
        own = [role for role in self.sought if previous and role.columns <= previous.keys()]
        has_previous = any_of(f"{sql_name(column.name)} is not null" for column in source.previous_key)
        others = self.scratch.load({"_row": "bigint"}, ([row] for row in also))
        rows = f"""
            select _row, [{", ".join(map(self._found, self.sought))}]::varchar[] as _now,
                [{", ".join(self._found(role, previous) for role in own)}]::varchar[] as _before,
                {has_previous}, _is_passed_over, _reason is not null
            from {typed.sql}"""
        has_hit = f"list_count(_now) + list_count(_before) > 0 or _row in (from {others})"
        for row, now, before, has_previous_key, is_passed_over, is_rejected in self.scratch.rows(
            f"from ({rows}) where {has_hit}"
        ):
            roles = frozenset(role for role, hash in zip(self.sought, now, strict=True) if hash)
            ends_other_key = has_previous_key and not (is_passed_over or is_rejected)
            hit = Hit(roles, any(before), False, ends_other_key, is_passed_over, is_rejected)
            yield row, hit, [*filter(None, now), *filter(None, before)]

    def _in_old_values(self, source: Source, raw: RawFile, file: File) -> list[tuple[int, str]]:
        """Debezium's `before` has the row as it was, which may have been someone else's."""
        if source.spec.feed != "debezium" or not self.sought:
            return []

        old = _with_old_values(source)
        typed = type_rows(old, raw, Request.of(self.scratch, old, file.name), file.context)
        found = f"select _row, coalesce({', '.join(map(self._found, self.sought))}) as _hash from {typed.sql}"
        return self.scratch.rows(f"from ({found}) where _hash is not null")

    def _in_ragged_rows(self, raw: RawFile, typed: TypedRows) -> Iterator[tuple[int, str]]:
        """A field has moved by no more places than its row has fields too many or too few."""
        width = len(raw.headers) - raw.headers.count(STUB)
        for role in self.sought if raw.has_cells else ():
            cells = {each: Column(f"_cell_{number}", each.type) for number, each in enumerate(role.columns)}
            rows = f"select row_number() over () - 1 as _row, _cells, len(_cells) - {width} as _excess from ({raw.sql})"
            rows = f"from ({rows}) where _cells is not null"
            for column, cell in cells.items():
                near = "_cells"
                if found := next(
                    (each for other, each in typed.fields.found.items() if other.name == column.name), None
                ):
                    first, last = min(found) + 1, max(found) + 1
                    near += f"[greatest({first} + least(_excess, 0), 1):{last} + greatest(_excess, 0)]"
                value = f"try_cast(tidy(unnest({near} || [null])) as {sql_type(column.type)})"
                rows = f"select *, {value} as {cell.name} from ({rows})"
            found_in = f"select _row, {self._found(role, cells)} as _hash from ({rows})"
            yield from self.scratch.rows(f"from ({found_in}) where _hash is not null")


def _with_old_values(source: Source) -> Source:
    """The source whose columns come from `before`. Only the values of its rows are of use."""
    columns = {
        each: replace(each, headers=tuple(name.replace("after.", "before.", 1) for name in each.headers), optional=True)
        for each in source.read_columns
    }
    unset: dict[str, Any] = dict.fromkeys(("time", "deleted_when", "truncated_when")) | dict.fromkeys(
        ("sequence", "position", "previous_key"), ()
    )
    return replace(
        source, read_columns=tuple(columns.values()), key=tuple(columns[each] for each in source.key), **unset
    )


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)
