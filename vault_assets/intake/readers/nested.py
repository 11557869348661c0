"""Take fields out of a column of JSON text: a JSON file's rows, or a column that a dotted header reaches into."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import duckdb

from vault_assets.intake.readers.raw import RawFile, Request, parents_of, refuse_width
from vault_assets.intake.scratch import is_about_input
from vault_assets.model.errors import Unreadable
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal

_DEPTH_WITHOUT_A_MODEL = 3
_NUMBER = "\ufdd2"
"""Begins a number that the macro `numbers_as_text` has made a JSON string of."""

Keys = tuple[str, ...]


def json_pointer(keys: Iterable[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def with_nested_fields(raw: RawFile, request: Request) -> RawFile:
    headers = [fold_header(header) for header in raw.headers]
    lacking = request.types.keys() - headers
    for index, header in enumerate(headers):
        is_reached = any(each.startswith(f"{header}.") for each in lacking)
        is_struct = any(each.startswith(f"{header}.") for each in headers)
        is_whole_row = (index == 0 and raw.is_json) or (header == "_airbyte_data" and not request.types)
        if is_whole_row or (is_reached and not is_struct):
            raw = _Expansion(raw.with_lines(), index, request).run()
    return raw


class _Expansion:
    def __init__(self, raw: RawFile, index: int, request: Request) -> None:
        self.raw, self.request, self.scratch = raw, request, request.scratch
        self.column, self.seen = f"f{index}", Counter[str]()
        self.root = (raw.headers[index],) if raw.headers[index] else ()

    def run(self) -> RawFile:
        try:
            return self._with_fields(self._find_fields())
        except duckdb.Error as error:
            if is_about_input(error):
                self._refuse_broken_row()
            raise

    def _refuse_broken_row(self) -> None:
        is_broken = f"{self.column} is not null and try(json_type({self.column})) is distinct from 'OBJECT'"
        if line := self.scratch.value(f"select min(_line) from ({self.raw.sql}) where {is_broken}"):
            where = f"column {self.root[0]!r} is " if self.root else ""
            cause = f"{where}not one whole JSON object; is the file cut off, or is there other text?"
            raise Unreadable(cause, line) from None

    def _header(self, keys: Keys) -> str:
        return ".".join((*self.root, *keys))

    def _find_fields(self) -> list[Keys]:
        """The paths that hold wanted fields, as the file spells them. Each level takes one pass."""
        if self.scratch.rows(rf"from ({self.raw.sql}) where not regexp_matches({self.column}, '^\s*\{{') limit 1"):
            self._refuse_broken_row()
        wanted, fields, level = self.request.types, list[Keys](), list[Keys]([()])
        parents = parents_of(wanted)
        while level:
            found = {keys: fold_header(self._header(keys)) for keys in self._children(level)}
            if wanted:
                fields += [keys for keys, header in found.items() if header in wanted]
                level = [keys for keys, header in found.items() if header in parents]
            else:
                fields += found
                level = [keys for keys in found if len(keys) < _DEPTH_WITHOUT_A_MODEL]
            refuse_width(len(fields))
        objects = set() if wanted else {keys[:-1] for keys in fields}
        return [keys for keys in fields if keys not in objects]

    def _children(self, level: Sequence[Keys]) -> list[Keys]:
        children: dict[Keys, None] = {}
        keys = f"json_keys({self.column}, {_pointers(level)})"
        cursor = self.scratch.db.execute(f"select {keys} as keys, count(*) from ({self.raw.sql}) group by 1 order by 1")
        for by_parent, rows in (row for batch in iter(lambda: cursor.fetchmany(1000), []) for row in batch):
            own = [(*parent, key) for parent, keys in zip(level, by_parent or (), strict=False) for key in keys or ()]
            for header, count in Counter(fold_header(self._header(keys)) for keys in own).items():
                self.seen[header] += rows
                if count > 1 and header in self.request.types:
                    raise Unreadable(f"column {header!r} is there twice in one object")
            children |= dict.fromkeys(own)
            refuse_width(len(children))
        return list(children)

    def _with_fields(self, fields: Sequence[Keys]) -> RawFile:
        pointers = _pointers(fields or [()])
        table = self.scratch.table(f"""
            select * exclude (json), json_extract_string(json, {pointers}) as texts,
                json_type(json, {pointers}) as types
            from (select *, keep_long_numbers({self.column}) as json from ({self.raw.sql}))""")
        kinds = [f"list(distinct {_kind(number)})" for number in range(1, len(fields) + 1)]
        seen = self.scratch.row(f"select {', '.join(kinds)} from {table}") if fields else ()

        by_header: dict[str, list[int]] = {}
        for number, keys in enumerate(fields, start=1):
            by_header.setdefault(fold_header(self._header(keys)), []).append(number)
        headers, selected, exact, sparse = list(self.raw.headers), [], set(self.raw.exact), set(self.raw.sparse)
        for header, numbers in by_header.items():
            index, found = len(headers), {kind for number in numbers for kind in seen[number - 1]}
            is_text = self.request.types.get(header, "text") == "text"
            values = [self._value(number, fields[number - 1], found, is_text) for number in numbers]
            has = " or ".join(f"types[{number}] is not null" for number in numbers)
            selected.append(f", nullif(coalesce({', '.join(values)}), '') as f{index}, {has} as has{index}")
            headers.append(self._header(fields[numbers[0] - 1]))
            exact |= set() if found & {"VARCHAR", "OBJECT"} else {index}
            sparse.add(index)
        sql = f"select * exclude (texts, types){''.join(selected)} from {table}"
        nested = {**self.raw.nested, **self.seen}
        return replace(
            self.raw, headers=headers, sql=sql, exact=frozenset(exact), sparse=frozenset(sparse), nested=nested
        )

    def _value(self, number: int, keys: Keys, found: set[str], is_text: bool) -> str:
        """Numbers keep their digits. An object is written in one form, whatever the order of its keys."""
        text, cases = f"texts[{number}]", dict[str, str]()
        if is_text:
            as_written = f"json_extract_string(keep_fractions({self.column}), {sql_literal(json_pointer(keys))})[2:]"
            cases |= {"DOUBLE": as_written, "LONG": f"{text}[2:]"}
        elif "VARCHAR" in found:  # among text, which may have a decimal comma
            cases |= {"DOUBLE": f"as_exact_number({text})", "LONG": f"as_exact_number({text}[2:])"}
        else:
            cases["LONG"] = f"{text}[2:]"
        cases["OBJECT"] = cases["ARRAY"] = f"plain_json({text})"
        needed = "".join(f" when '{kind}' then {value}" for kind, value in cases.items() if kind in found)
        return f"case {_kind(number)}{needed} else {text} end" if needed else text


def _kind(number: int) -> str:
    return f"if(starts_with(texts[{number}], '{_NUMBER}'), 'LONG', types[{number}])"


def _pointers(paths: Iterable[Keys]) -> str:
    return f"[{', '.join(sql_literal(json_pointer(keys)) for keys in paths)}]"
