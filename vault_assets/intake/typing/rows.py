"""Turn one file's rows of text into typed rows, each with the reason, if any, to reject it."""

from datetime import datetime, timedelta

import duckdb

from vault_assets.intake.readers.raw import RawFile, Unreadable, is_fault_of_file
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.ambiguity import Readings, settle
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.totals import TOTAL_ROW, reject_total_row
from vault_assets.intake.typing.values import NUMBERS, ambiguity_of, read_any, read_plain
from vault_assets.model.entities import Column, Source, sql_type
from vault_assets.model.expressions import columns_used
from vault_assets.model.feeds import AIRBYTE_ALTERED, DEBEZIUM_MARKER
from vault_assets.model.source_spec import ConditionSpec, FormatSpec
from vault_assets.model.sql import sql_literal, sql_name

BLANK_KEY = "the key is blank"
UNREADABLE_KEY = "key column"
"""How the reason begins when a key is there but does not fit its type."""
_EARLIEST = "1900-01-01"
_CLOCK_ALLOWANCE = timedelta(days=1)
_TIME_ADVICE = "; `format` can set its pattern, and `epoch` its unit"


def joined_key(columns: tuple[Column, ...]) -> str:
    """One value for a key of several parts, which may be NULL."""
    parts = [f"cast({sql_name(column.name)} as varchar)" for column in columns]
    if len(columns) == 1:
        return sql_name(columns[0].name)
    return " || ',' || ".join(f"coalesce(length({part}) || ':' || {part}, '')" for part in parts)


class TypedRows:
    """Makes the table `typed`: the source's columns, and what each row does."""

    def __init__(self, scratch: ScratchDb, source: Source, format: FormatSpec, time: datetime, received: datetime):
        self.scratch, self.source, self.format = scratch, source, format
        self.delivered_at, self.received_at = time, received
        self.number = {column: number for number, column in enumerate(source.read_columns)}
        self.readings: Readings = {}

    def create(self, raw: RawFile) -> Fields:
        try:
            try:
                self._create(raw)
            except duckdb.Error as error:
                if not (raw.numbered and is_fault_of_file(error)):
                    raise
                self._create(raw.with_lines())
        except duckdb.Error as error:
            if not is_fault_of_file(error):
                raise
            raise Unreadable(f"its content is broken ({type(error).__name__})") from None  # DuckDB would quote values
        return self.fields

    def _create(self, raw: RawFile) -> None:
        """Most files hold plain values only, and take one pass. A column with others is read again, thoroughly."""
        scratch = self.scratch
        self.fields = Fields(scratch, self.source, raw, self.format)
        typed = [column for column in self.fields.found if column.type != "text"]
        scratch.db.execute(f"create or replace table typed as {self._select()}")
        has_marker, has_misfit = scratch.row("select bool_or(_has_marker), bool_or(_has_misfit) from typed")
        self._refuse_lacking_columns()
        if has_marker:
            raise Unreadable(
                f"it holds {DEBEZIUM_MARKER}, which stands for a value that did not change; set `feed: debezium`, "
                f"or for unwrapped rows `keep_when: {{values: [{DEBEZIUM_MARKER}]}}`"
            )
        if has_misfit:
            misfits = ", ".join(f"bool_or({self._misfit(column, self._value(column))})" for column in typed)
            is_odd = scratch.row(f"select {misfits} from ({self.fields.select(raw.sql)})")
            readings = settle(scratch, self.fields, typed)
            self.readings = {column: readings[column] for column, odd in zip(typed, is_odd, strict=True) if odd}
            scratch.db.execute(f"create or replace table typed as {self._select()}")
        reject_total_row(scratch, self.source, "typed")

    def _refuse_lacking_columns(self) -> None:
        """Deletions need no values, and a row that is passed over needs only those of the condition."""
        if not (lacking := self.fields.lacking()):
            return
        where = self.source.spec.where
        is_in_condition = where and columns_used(self.scratch.db, where) & {each.name.lower() for each in lacking}
        needs_none = "_is_deleted or _is_truncation" + ("" if is_in_condition else " or _is_passed_over")
        [can_lack] = self.scratch.row(f"select bool_and({needs_none}) from typed")
        is_empty_json = can_lack is None and self.fields.raw.is_json
        if not (can_lack or is_empty_json):
            raise Unreadable(
                f"the header lacks {', '.join(repr(column.headers[0]) for column in lacking)}; if a column has a new "
                "name, list both under its `header`; if files may lack it, set `optional: true`"
            )

    def _select(self) -> str:
        source, fields = self.source, self.fields
        values = ", ".join(f"{self._value(column)} as {sql_name(column.name)}" for column in fields.delivered)
        query = f"select *, {values} from ({fields.select(fields.raw.sql)})"
        for column in source.read_columns:
            if column.sql:
                query = self._with_derived(query, column)
        time, is_deleted = self._time(), self._marks(source.deleted_when, source.spec.deleted_when)
        query = f"""
            select *, {time} as _ldts, {is_deleted} as _is_deleted,
                {self._marks(source.truncated_when, source.spec.truncated_when)} as _is_truncation
            from ({query})"""
        misfits = [self._misfit(column, sql_name(column.name)) for column in fields.found if column.type != "text"]
        markers = [fields.has_marker(self._text(column)) for column in fields.found]
        selected = [sql_name(column.name) for column in source.read_columns]
        selected += [f"{joined_key(source.key)} as _key"] if len(source.key) > 1 else []
        selected += [f"_keeps_{self.number[column]}" for column in source.compared if source.spec.keep_when]
        return f"""
            select {", ".join(selected)}, _ldts, _is_deleted, _is_truncation,
                coalesce(_fault <> '{TOTAL_ROW}', false) as _is_ragged,
                coalesce({" or ".join(misfits) or "false"}, false) as _has_misfit,
                coalesce({" or ".join(markers) or "false"}, false) as _has_marker,
                _is_passed_over, case when not _is_passed_over then _reason end as _reason
            from (select *, {self._is_passed_over()} as _is_passed_over from (
                select *, {self._reason()} as _reason from ({query})
            ))"""

    def _with_derived(self, query: str, column: Column) -> str:
        """A derived value is kept where all that it is made of is."""
        number, keeps = self.number[column], self._inputs_kept(column.sql) if self.fields.is_value(column) else []
        is_kept, is_partly_kept = (f"({word.join(keeps) or 'false'})" for word in (" and ", " or "))
        query = f"""
            select *, {is_kept} as _keeps_{number}, {is_partly_kept} and not {is_kept} as _is_partial_{number},
                case when not {is_kept} then try(cast(({column.sql}\n) as varchar)) end as _text_{number},
                not {is_kept} and try([({column.sql}\n)]) is null as _fails_{number}
            from ({query})"""
        return f"select *, {self._value(column)} as {sql_name(column.name)} from ({query})"

    def _inputs_kept(self, sql: str | None) -> list[str]:
        used = columns_used(self.scratch.db, sql) if sql and self.source.spec.keep_when else set()
        return [f"_keeps_{number}" for column, number in self.number.items() if column.name.lower() in used]

    def _text(self, column: Column) -> str:
        return f"_text_{self.number[column]}"

    def _value(self, column: Column) -> str:
        text, format = self._text(column), self.format
        if column.type == "text":
            return f"tidy({text})" if column.name in self.source.identifying else text
        is_number, readings = ambiguity_of(column.type) is NUMBERS, self.readings.get(column)
        if column.sql:
            readings = ("with_point",) if is_number else ()
        if is_number and (column.sql or self.fields.is_exact(column)):
            format = format.model_copy(update={"decimal": "."})
        plain = read_plain(text, column.type, format, self.source.spec.timezone)
        return plain if readings is None else f"coalesce({plain}, {read_any(text, column.type, readings, format)})"

    def _misfit(self, column: Column, value: str) -> str:
        return f"({value} is null and tidy({self._text(column)}) is not null)"

    def _time(self) -> str:
        delivered = f"timestamp '{self.delivered_at:%F %T.%f}'"
        if not (column := self.source.time):
            return delivered
        if column.name not in self.source.declared.columns and column.optional and not column.sql:
            return f"coalesce({sql_name(column.name)}, {delivered})"  # a feed that may have no times
        return f"as_timestamp({sql_name(column.name)})" if column.type == "date" else sql_name(column.name)

    def _marks(self, column: Column | None, rule: ConditionSpec | None) -> str:
        if not (column and rule):
            return "false"
        marker = f"tidy({sql_name(column.name)})" if column.type == "text" else sql_name(column.name)
        values = ", ".join(f"cast({sql_literal(value.strip())} as {sql_type(column.type)})" for value in rule.values)
        return f"{marker} is not null" if rule.not_null else f"coalesce({marker} in ({values}), false)"

    def _is_passed_over(self) -> str:
        """A row that lacks values for the condition, as a deletion may, is passed over only if it is surely false.

        What an erasure has left of a row met the condition when it was whole.
        """
        if not (where := self.source.spec.where):
            return "false"
        is_partial = " or ".join(["_is_deleted", "_is_truncation", "_reason is not null", *self._inputs_kept(where)])
        return f"_fault is null and not _is_stub and not coalesce(try(cast(({where}\n) as boolean)), {is_partial})"

    def _faults(self, column: Column) -> dict[str, str]:
        number = self.number[column]
        label = f"{UNREADABLE_KEY if column in self.source.key else 'column'} {column.name!r}"
        faults = {}
        if column.sql:
            faults[f"_is_partial_{number}"] = f"{label}: its sql needs a value that the row leaves as it was"
            faults[f"_fails_{number}"] = f"{label}: its sql fails on this row"
        elif is_lost := self.fields.is_lost(self._text(column)):
            faults[is_lost] = f"{label}: the cell has lost digits, or its formula has no stored value"
        if column.type != "text":
            remedy = _TIME_ADVICE if column.type in ("date", "timestamp") else ""
            faults[self._misfit(column, sql_name(column.name))] = (
                f"{label}: the value does not fit {column.type}{remedy}"
            )
        return faults

    def _reason(self) -> str:
        source = self.source

        def cases(*columns: Column) -> list[str]:
            faults = (fault for column in columns for fault in self._faults(column).items())
            return [f"when {test} then {sql_literal(reason)}" for test, reason in faults]

        is_blank = " and ".join(f"{sql_name(column.name)} is null" for column in source.key)
        tests = ["when _fault is not null then _fault", *cases(*source.key)]
        tests.append(f"when {is_blank} and not (_is_truncation or _is_leaving) then '{BLANK_KEY}'")
        tests += cases(*(column for column in source.read_columns if column in source.describing))
        if source.spec.where:
            fails = f"not _is_stub and try([({source.spec.where}\n)]) is null"
            tests.append(f"when {fails} then 'the condition `where` fails on this row'")
        if source.time:
            is_possible = f"_ldts > '{_EARLIEST}' and _ldts <= '{self.received_at + _CLOCK_ALLOWANCE:%F %T}'"
            reason = f"column {source.time.name!r}: the row's time is blank, by 1900 or in the future"
            tests.append(f"when not coalesce({is_possible}, false) then {sql_literal(reason)}")
        tests.append("when _is_deleted or _is_truncation or _is_leaving then null")  # they need no values
        if source.spec.feed == "airbyte":
            tests.append(
                f"when {AIRBYTE_ALTERED} then 'its `_airbyte_meta` says that Airbyte has nulled or cut a value'"
            )
        tests += cases(*filter(self.fields.is_value, source.read_columns))
        return f"cast(case {' '.join(tests)} end as varchar)"
