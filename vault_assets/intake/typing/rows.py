"""Turn one file's rows of text into typed rows, each with the reason, if any, to refuse it."""

from datetime import timedelta
from itertools import islice

import duckdb

from vault_assets.archive.ledger import Entry
from vault_assets.intake.readers.raw import RawFile, Unreadable, advice
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.totals import refuse_total_row
from vault_assets.intake.typing.values import NUMBERS, Ambiguity, ambiguity_of, read_any, read_plain, reading_set_by
from vault_assets.model.entities import Column, Source, sql_type
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal, sql_name

BLANK_KEY = "the key is blank"
UNREADABLE_KEY = "key column"
"""How the reason begins when a key is there but does not fit its type."""
_EARLIEST = "1900-01-01"
_CLOCK_ALLOWANCE = timedelta(days=1)


class TypedRows:
    def __init__(self, scratch: ScratchDb, source: Source, entry: Entry, raw: RawFile) -> None:
        self.scratch, self.source, self.entry, self.raw = scratch, source, entry, raw
        self.format = source.spec.format_of(entry.file)
        self.fields = self._match_headers()
        self.typed = [column for column in self.fields if column.type != "text"]
        self.readings: dict[Column, tuple[str, ...]] = {}

    def create(self, table: str) -> None:
        """Most files hold plain values only, and take one pass. A column with others is read again, thoroughly."""
        if self._fill(table):
            flags = ", ".join(f"bool_or({self._misfit(column, self._value(column))})" for column in self.typed)
            odd = self.scratch.row(f"select {flags or 'null'} from ({self.raw.sql})")
            if columns := [column for column, is_odd in zip(self.typed, odd, strict=False) if is_odd]:
                self.readings = self._settle(columns)
                self._fill(table)
        refuse_total_row(self.scratch, self.source, table)

    def _fill(self, table: str) -> bool:
        """Returns whether any row is refused."""
        try:
            self.scratch.db.execute(f"create or replace table {table} as {self._select()}")
        except (duckdb.OutOfMemoryException, duckdb.InterruptException):
            raise
        except duckdb.Error as error:
            if "No space left" in str(error) or "Could not write" in str(error):
                raise
            raise Unreadable(f"its content is broken ({type(error).__name__})") from None  # DuckDB would quote values
        self.raw.check()
        return bool(self.scratch.rows(f"select 1 from {table} where _reason is not null limit 1"))

    def _match_headers(self) -> dict[Column, int]:
        headers = [fold_header(header) for header in self.raw.headers]
        wanted = {column: fold_header(column.header) for column in self.source.columns if not column.sql}
        if missing := [column.header for column in wanted if wanted[column] not in headers and not column.optional]:
            raise Unreadable(
                f"the header lacks {', '.join(map(repr, missing))}; "
                "set the column's `header`, or `optional: true` if files may lack it"
            )
        for column, header in wanted.items():
            if headers.count(header) > 1:
                raise Unreadable(f"the header has {column.header!r} twice")
        return {column: headers.index(header) for column, header in wanted.items() if header in headers}

    def _settle(self, columns: list[Column]) -> dict[Column, tuple[str, ...]]:
        """How each column reads doubtful text: as set, else as its other values show, else as the file's do."""
        readings: dict[Column, tuple[str, ...]] = {}
        open_columns = {}
        for column in self.typed:
            if not (doubt := ambiguity_of(column.type)):
                readings[column] = ()
            elif doubt is NUMBERS and self._is_exact(column):
                readings[column] = doubt.readings[:1]
            elif reading := reading_set_by(self.format, column.type):
                readings[column] = (reading,)
            else:
                open_columns[column] = doubt
        evidence = self._evidence(open_columns)
        for column, doubt in open_columns.items():
            shown, is_doubtful = evidence[column]
            shown = shown or {each for other, _ in evidence.values() for each in other if each in doubt.readings}
            if is_doubtful and len(shown) != 1:
                self._refuse_doubt(column, doubt, has_conflict=bool(shown))
            readings[column] = tuple(sorted(doubt.readings, key=lambda reading: reading not in shown))
        return {column: readings[column] for column in columns}

    def _two_readings(self, column: Column, doubt: Ambiguity) -> list[str]:
        prepared = doubt.prepare.format(f"f{self.fields[column]}")
        return [f"{reading}({prepared})" for reading in doubt.readings]

    def _evidence(self, columns: dict[Column, Ambiguity]) -> dict[Column, tuple[set[str], bool]]:
        """For each column, the readings that alone fit some value, and whether some value has two meanings."""
        if not columns:
            return {}
        values, findings = [], []
        for index, (column, doubt) in enumerate(columns.items()):
            first, second = self._two_readings(column, doubt)
            a, b = f"a{index}", f"b{index}"
            values.append(f"{first} as {a}, {second} as {b}")
            only = (f"bool_or({x} is not null and {y} is null)" for x, y in ((a, b), (b, a)))
            findings.append(f"[{', '.join(only)}, bool_or({a} <> {b})]")
        found = self.scratch.row(
            f"select {', '.join(findings)} from (select {', '.join(values)} from ({self.raw.sql}))"
        )
        return {
            column: ({reading for reading, fits in zip(doubt.readings, flags, strict=False) if fits}, bool(flags[2]))
            for (column, doubt), flags in zip(columns.items(), found, strict=True)
        }

    def _refuse_doubt(self, column: Column, doubt: Ambiguity, has_conflict: bool) -> None:
        first, second = self._two_readings(column, doubt)
        doubtful = f"{first} <> {second}"
        if doubt is NUMBERS and self.raw.usual_point and column.type != "integer" and not has_conflict:
            doubtful += f" and contains(f{self.fields[column]}, ',')"
        numbered = f"select row_number() over () as _number, * from ({self.raw.sql})"
        if found := self.scratch.rows(f"select _number from ({numbered}) where {doubtful} limit 1"):
            line, _ = next(islice(self.raw.originals(), found[0][0] - 1, None), (None, None))
            raise Unreadable(f"column {column.header!r}: {doubt.question}; {advice(doubt.setting)}", line)

    def _value(self, column: Column) -> str:
        field = self._field(column)
        if column.type == "text":
            return f"tidy({field})" if column in self.source.identifying else field
        plain = read_plain(field, column.type, self.source.spec.timezone)
        if column.sql:
            return read_any(field, column.type, ("with_point",) * (ambiguity_of(column.type) is NUMBERS), self.format)
        if column in self.fields and (column in self.readings or self._is_overruled(column)):
            readings = self.readings.get(column) or (reading_set_by(self.format, column.type) or "plain_day",)
            thorough = read_any(field, column.type, readings, self.format)
            return thorough if self._is_overruled(column) else f"coalesce({plain}, {thorough})"
        return plain

    def _is_overruled(self, column: Column) -> bool:
        """Whether a setting gives plain text another meaning: 1.5 beside a decimal comma, or 2026-03-04 as %Y-%d-%m."""
        if ambiguity_of(column.type) is NUMBERS:
            return self.format.decimal == "," and not self._is_exact(column)
        patterns = f"{self.format.date_format} {self.format.timestamp_format}"
        return column.type != "boolean" and "%Y-%d" in patterns

    def _is_exact(self, column: Column) -> bool:
        """Whether the column's numbers were stored as numbers, in the file or in the source's database."""
        return self.fields[column] in self.raw.exact or self.source.spec.table is not None

    def _field(self, column: Column) -> str:
        if column.sql:
            return f"_derived_{self.source.columns.index(column)}"
        return f"f{self.fields[column]}" if column in self.fields else "cast(null as varchar)"

    def _misfit(self, column: Column, value: str) -> str:
        return f"({value} is null and tidy({self._field(column)}) is not null)"

    def _select(self) -> str:
        source = self.source
        delivered = [column for column in source.columns if not column.sql]
        values = [f"{self._value(column)} as {sql_name(column.name)}" for column in delivered]
        kept = [f"f{self.fields[column]} as _text_{self.fields[column]}" for column in self.typed]
        query = f"select {', '.join(values + kept)} from ({self.raw.sql})"
        for column in source.columns:
            if column.sql:
                field, fails = self._field(column), f"try([({column.sql}\n)]) is null"
                result = f"try(cast(({column.sql}\n) as varchar))"
                query = f"select *, {result} as {field}, {fails} as {field}_fails from ({query})"
                query = f"select *, {self._value(column)} as {sql_name(column.name)} from ({query})"
        key = [f"{self._composite_key()} as _key"] if len(source.key) > 1 else []
        columns = ", ".join([*(sql_name(column.name) for column in source.columns), *key])
        return f"""
            select {columns}, {self._time()} as _ldts, {self._is_deleted()} as _is_deleted, {self._reason()} as _reason
            from ({query})"""

    def _composite_key(self) -> str:
        parts = (f"cast({sql_name(column.name)} as varchar)" for column in self.source.key)
        return " || ',' || ".join(f"coalesce(length({part}) || ':' || {part}, '')" for part in parts)

    def _time(self) -> str:
        if not (column := self.source.time):
            return f"cast({sql_literal(self.entry.delivered_at(self.source.spec.timezone))} as timestamp)"
        return f"as_timestamp({sql_name(column.name)})" if column.type == "date" else sql_name(column.name)

    def _is_deleted(self) -> str:
        column, rule = self.source.deleted_when, self.source.spec.deleted_when
        if not (column and rule):
            return "false"
        values = ", ".join(f"cast({sql_literal(value.strip())} as {sql_type(column.type)})" for value in rule.values)
        marker = f"tidy({sql_name(column.name)})" if column.type == "text" else sql_name(column.name)
        return f"coalesce({marker} in ({values}), false)"

    def _faults(self, column: Column) -> dict[str, str]:
        label = f"{UNREADABLE_KEY if column in self.source.key else 'column'} {column.name!r}"
        faults = {f"{self._field(column)}_fails": f"{label}: its sql fails on this row"} if column.sql else {}
        if column.sql or column in self.typed:
            original = self._field(column) if column.sql else f"_text_{self.fields[column]}"
            remedy = "; `format` can set its pattern" if column.type in ("date", "timestamp") else ""
            misfit = f"{sql_name(column.name)} is null and tidy({original}) is not null"
            faults[misfit] = f"{label}: the value does not fit {column.type}{remedy}"
        return faults

    def _reason(self) -> str:
        source = self.source
        faults = {test: reason for column in source.key for test, reason in self._faults(column).items()}
        faults[" and ".join(f"{sql_name(column.name)} is null" for column in source.key)] = BLANK_KEY
        for column in filter(None, (source.time, source.deleted_when)):
            faults |= self._faults(column)
        if source.time:
            latest = self.entry.received_at + _CLOCK_ALLOWANCE
            impossible = f"not coalesce({self._time()} > '{_EARLIEST}' and {self._time()} <= '{latest:%F %T}', false)"
            faults[impossible] = f"column {source.time.name!r}: the row's time is blank, by 1900 or in the future"
        cases = [f"when {test} then {sql_literal(reason)}" for test, reason in faults.items()]
        cases.append(f"when {self._is_deleted()} then null")  # a deletion needs no values
        cases += (
            f"when {test} then {sql_literal(why)}"
            for each in source.compared
            for test, why in self._faults(each).items()
        )
        return f"case {' '.join(cases)} end"
