"""Write what an erasure leaves of one file, and check the result."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from vault_assets.erasure.fates import Fate
from vault_assets.erasure.fields import Reduction
from vault_assets.erasure.search import Searched
from vault_assets.intake.readers.raw import STUB
from vault_assets.intake.readers.stripped import write_stripped
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.totals import TOTAL_ROW
from vault_assets.intake.typing.values import DAYS, ambiguity_of
from vault_assets.model.entities import Column
from vault_assets.model.sql import any_of, sql_name

_LEAVING = {"_leaving": "yes"}
_STUBS_OF_FORMAT_2 = {"stub": "{}", "leaving": json.dumps(_LEAVING)}


class Rewriting:
    """A row that stays in part gets a stub, which values.sql describes. Every other row keeps its fields."""

    def __init__(self, scratch: ScratchDb, old: Searched, fates: Mapping[int, Fate]) -> None:
        self.scratch, self.old, self.fates, self.source = scratch, old, fates, old.typed.fields.source
        self.headers = [header for header in old.raw.headers if header != STUB]
        self.fields = [f"f{index}" for index in range(len(self.headers))]
        self.old_stub = f"f{old.raw.headers.index(STUB)}" if STUB in old.raw.headers else "null::varchar"
        self.rows = scratch.table(old.raw.sql)
        kinds = ((row, fate.kind, fate.leaves_a_row) for row, fate in fates.items())
        self.touched = scratch.load({"_row": "bigint", "_kind": "varchar", "_stays": "boolean"}, kinds)

    def write(self, target: Path) -> None:
        raw, typed, stub = self.old.raw, self.old.typed, f"f{len(self.fields)}"
        reduced = self.scratch.load(
            {"_row": "bigint"} | dict.fromkeys([*self.fields, stub], "varchar"), list(self._reduced())
        )
        selected = [f"if(_stays, reduced.{name}, old.{name}) as {name}" for name in self.fields]
        selected.append(f"if(_stays, reduced.{stub}, {'old.' * (STUB in raw.headers)}{self.old_stub}) as {stub}")
        selected += ["if(_stays, null, _cells) as _cells"] if raw.has_cells else []
        # A row of totals is known by the sum of the rows above it, some of which may now be gone.
        rows = f"""
            select {", ".join(selected)}, _line, coalesce(_fault, _total) as _fault
            from (select *, rowid as _row from {self.rows}) as old
            left join {self.touched} using (_row) left join {reduced} as reduced using (_row)
            left join (select _row, _reason as _total from {typed.sql} where _reason = '{TOTAL_ROW}') using (_row)
            where _stays is not false order by _row"""
        headers = [*self.headers, STUB]
        if self.source.spec.is_folder:
            write_stripped(self.scratch, replace(raw, headers=headers), rows, self._settled(), target)
        else:  # a read of a table stays one
            named = ", ".join(f"f{index} as {sql_name(header)}" for index, header in enumerate(headers))
            self.scratch.save(f"select {named} from ({rows})", target)

    def fault_of(self, new: Searched) -> str | None:
        """What is wrong with the file that was written, once it has been read and searched again."""
        if new.hits:
            return "it would still name an erased person"
        key = [sql_name(column.name) for column in self.source.key if not column.occurrence]
        values = [sql_name(each.name) for each in self.source.read_columns if not each.occurrence]
        key_differs, row_differs = (
            any_of(f"_old.{name} is distinct from _new.{name}" for name in names)
            for names in (key, [*values, "_reason", "_is_passed_over"])
        )
        staying = f"""
            select *, row_number() over (order by _row) - 1 as _new_row
            from {self.old.typed.sql} left join {self.touched} using (_row) where _stays is not false"""
        is_wrong = self.scratch.has_rows(f"""
            select 1 from ({staying}) as _old full join {new.typed.sql} as _new on _new_row = _new._row
            where _old._row is null or _new._row is null
                or case when _kind is null then {row_differs} when _kind <> 'goes' then {key_differs} end""")
        return "another person's row would be lost or changed" if is_wrong else None

    def _settled(self) -> dict[str, tuple[str, ...]]:
        """How text with two meanings was read, since the rows that showed it may be gone. A guess is not kept."""
        typed = self.old.typed
        knows_days = typed.shown.intersection(DAYS.readings)
        return {
            column.name: readings
            for column, readings in typed.readings.items()
            if ambiguity_of(column.type) is not DAYS or knows_days or column.name in self.old.raw.settled
        }

    def _reduced(self) -> Iterator[list[object]]:
        """For each row that stays in part: its number, its fields, and its stub."""
        source, reduction_of = self.source, cache(self._reduction)
        own = [column for column in source.read_columns if column.name in source.declared.columns]
        derived = [column for column in own if column.sql]
        found = self.scratch.rows(f"""
            select _row, _fields, _stub, _reason, _derived
            from (
                select rowid as _row, [{", ".join(self.fields)}] as _fields, {self.old_stub} as _stub from {self.rows})
            join (select _row, _reason, {self._derived_texts(derived)} as _derived from {self.old.typed.sql})
                using (_row)
            semi join (from {self.touched} where _stays) using (_row)""")
        for row, fields, old_stub, reason, texts in found:
            fate = self.fates[row]
            kept = frozenset(column.name for column in fate.kept)
            stub = json.loads(_STUBS_OF_FORMAT_2.get(old_stub) or old_stub or "{}")
            stub |= {column.name: text[0] for column, text in zip(derived, texts, strict=True) if text}
            stub |= {column.name: None for column in own if column.name not in kept}
            stub |= _LEAVING if fate.kind == "goes" else {"_reason": reason} if reason else {}
            yield [row, *map(reduction_of(kept).field, self.headers, fields), json.dumps(stub)]

    def _derived_texts(self, derived: list[Column]) -> str:
        """A list with the text of each, as a list of one; or an empty list where the row keeps the previous value."""
        source, texts = self.source, []
        for column in derived:
            text = f"{sql_name(column.name)}::varchar" + (" || 'Z'" if column.type == "timestamp" else "")
            may_keep = source.spec.keep_when and column in source.compared
            texts.append(f"if({f'_keeps_{source.read_columns.index(column)}' if may_keep else 'false'}, [], [{text}])")
        return f"[{', '.join(texts)}]::varchar[][]"

    def _reduction(self, kept: frozenset[str]) -> Reduction:
        """A history's own columns, which start with an underscore, are always kept."""
        return Reduction(
            self.source, [each for each in self.source.read_columns if each.name in kept or each.name[0] == "_"]
        )
