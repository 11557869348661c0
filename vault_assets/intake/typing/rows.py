"""Turn one file's rows of text into typed rows, each with the reason, if any, to reject it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import duckdb

from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.typing.ambiguity import Readings, settle
from vault_assets.intake.typing.columns import joined_key
from vault_assets.intake.typing.fields import Fields, advice_on_lacking
from vault_assets.intake.typing.totals import TOTAL_ROW, find_total_row
from vault_assets.intake.typing.values import NUMBERS, ambiguity_of, as_time, read_any, read_plain
from vault_assets.model.entities import Column, Source, sql_type
from vault_assets.model.errors import Unreadable
from vault_assets.model.expressions import columns_used
from vault_assets.model.feeds import DEBEZIUM_MARKER, IS_ALTERED, IS_MESSAGE, PREFIX
from vault_assets.model.source_spec import ConditionSpec
from vault_assets.model.sql import any_of, sql_literal, sql_name, sql_time
from vault_assets.model.zones import is_repeated

BLANK_KEY = "the key is blank"
UNREADABLE_KEY = "key column"
"""How the reason begins when a key is there but does not fit its type."""
_EARLIEST = "1900-01-01"
_CLOCK_ALLOWANCE = timedelta(days=1)
_TIME_ADVICE = "; `format` can set its pattern, and `epoch` its unit"


@dataclass(frozen=True)
class Context:
    """What the ledger says about a file, and what typing it needs."""

    delivered_at: datetime
    received_at: datetime
    day_order: str | None = None


@dataclass(frozen=True)
class TypedRows:
    sql: str
    """A relation with a row for each row of the file, numbered by `_row` from 0. It has the source's columns, `_key`,
    `_keeps_<number of the column>`, `_ldts`, `_reason` if the row is rejected, and flags such as `_is_deleted`."""
    fields: Fields
    readings: Readings
    """Of the columns that have other spellings than the plain ones."""
    shown: set[str]
    """The readings that the file's values show, such as `day_first`."""


def type_rows(source: Source, raw: RawFile, request: Request, context: Context) -> TypedRows:
    """Raises Unreadable for a fault of the file. Any other error is the product's or the machine's."""
    request.scratch.db.execute(f"set timezone = {sql_literal(source.spec.timezone)}")
    try:
        return _Typing(source, with_nested_fields(raw, request), request, context).run()
    except duckdb.Error:
        if not raw.numbered:
            raise
    # The reader's quick way fails on a ragged or broken file. Its careful way copes, or names what is wrong.
    return _Typing(source, with_nested_fields(raw.with_lines(), request), request, context).run()


def _is_of_feed(column: Column) -> bool:
    return column.name.startswith(PREFIX)


class _Typing:
    def __init__(self, source: Source, raw: RawFile, request: Request, context: Context) -> None:
        self.source, self.scratch, self.format, self.context = source, request.scratch, request.format, context
        self.fields = Fields(source, raw, request)
        self.number = {column: number for number, column in enumerate(source.read_columns)}
        self.readings: Readings = {}
        self.table = ""

    def run(self) -> TypedRows:
        """Most files hold plain values only, and take one pass. A column with others is read again, thoroughly."""
        scratch, fields, shown = self.scratch, self.fields, set[str]()
        typed = [column for column in fields.found if column.type != "text"]
        rows = self._store(self._select())
        oddities = "".join(f", bool_or(_is_odd_{self.number[column]})" for column in typed)
        count, has_marker, *are_odd = scratch.row(f"select count(*), bool_or(_has_marker){oddities} from {rows}")
        self._refuse_lacking_columns(rows, count)
        if has_marker:
            raise Unreadable(
                f"it holds {DEBEZIUM_MARKER}, which stands for a value that did not change; set `feed: debezium`, "
                f"or for unwrapped rows `keep_when: {{values: [{DEBEZIUM_MARKER}]}}`"
            )
        if odd := [column for column, is_odd in zip(typed, are_odd, strict=True) if is_odd]:
            self.readings, shown = settle(scratch, fields, odd, self.context.day_order)
            rows = self._store(self._select())
        if (total := find_total_row(scratch, self.source, rows, count)) is not None:
            scratch.db.execute(f"update {self.table} set _reason = '{TOTAL_ROW}' where rowid = {total}")
        return TypedRows(self._with_occurrence(rows), fields, self.readings, shown)

    def _store(self, query: str) -> str:
        """In the table the source's columns go by their numbers, so that none of them can hide DuckDB's `rowid`."""
        names = {sql_name(column.name): f"_value_{number}" for column, number in self.number.items()}
        stored = ", ".join(f"{name} as {number}" for name, number in names.items())
        named = ", ".join(f"{number} as {name}" for name, number in names.items())
        key = f", {joined_key(self.source.key)} as _key" if len(self.source.key) > 1 else ""
        self.table = self.scratch.table(f"select * rename ({stored}){key} from ({query})")
        return f"(select * rename ({named}), rowid as _row from {self.table})"

    def _with_occurrence(self, rows: str) -> str:
        if not (column := next((each for each in self.source.key if each.occurrence), None)):
            return rows
        numbered = f"row_number() over (partition by _key order by _row) as {sql_name(column.name)}"
        return self._store(f"select * exclude (_key, _row) replace ({numbered}) from {rows} order by _row")

    def _refuse_lacking_columns(self, rows: str, count: int) -> None:
        """Deletions need no values, and a row that is passed over needs only those of the condition.

        JSON may leave out a field that is null, so there the review judges a lacking column, unless no row can load.
        """
        source, fields = self.source, self.fields
        lacking = [each for each in fields.delivered if not (each in fields.found or each.optional)]
        if fields.raw.leaves_out_nulls:
            lacks_key = not any(each in fields.found or each.sql for each in source.key)
            lacking = [each for each in lacking if _is_of_feed(each) or (lacks_key and each in source.key)]
            lacking = lacking if count else []
        elif source.spec.keep_when and source.spec.keep_when.missing:
            lacking = [each for each in lacking if not fields.is_value(each)]
        if not lacking:
            return
        where = source.spec.where
        is_in_condition = where and columns_used(self.scratch.db, where) & {each.name.lower() for each in lacking}
        needs_none = "not _has_values" + ("" if is_in_condition else " or _is_passed_over")
        if not self.scratch.value(f"select bool_and({needs_none}) from {rows}"):
            raise Unreadable(fields.doubt or f"the header {advice_on_lacking(lacking)}")

    def _select(self) -> str:
        source, fields = self.source, self.fields
        values = [f"{self._value(column)} as {sql_name(column.name)}" for column in fields.delivered]
        values += [f"1::bigint as {sql_name(column.name)}" for column in source.key if column.occurrence]
        query = f"select *, {', '.join(values)} from ({fields.select()})"
        for column in (each for each in source.read_columns if each.sql and not _is_of_feed(each)):
            query = self._with_derived(query, column)
        # A feed's own formulas give their types as they are, and need none of the tests that a user's get.
        if of_feed := [
            f"try({each.sql}) as {each.name}" for each in source.read_columns if each.sql and _is_of_feed(each)
        ]:
            query = f"select *, {', '.join(of_feed)} from ({query})"
        query = f"""
            select *, {self._time()} as _ldts, {self._flag(IS_MESSAGE)} as _is_message,
                {self._marks(source.deleted_when, source.spec.deleted_when)} as _is_deleted,
                {self._marks(source.truncated_when, source.spec.truncated_when)} as _is_truncation
            from ({query})"""
        markers = (f"{self._text(column)} = '{DEBEZIUM_MARKER}'" for column in fields.found)
        selected = [sql_name(column.name) for column in source.read_columns]
        selected += [f"_keeps_{self.number[column]}" for column in source.compared if source.spec.keep_when]
        typed = (column for column in fields.found if column.type != "text" and not self.readings)
        selected += [f"{self._misfit(column)} as _is_odd_{self.number[column]}" for column in typed]
        return f"""
            select {", ".join(selected)}, _ldts, _is_deleted, _is_truncation,
                not (_is_deleted or _is_truncation or _is_message) as _has_values,
                coalesce(_fault <> '{TOTAL_ROW}', false) as _is_ragged,
                {any_of(self._in_repeated_hour())} as _is_in_repeated_hour,
                {any_of(markers)} as _has_marker,
                _is_passed_over, case when not _is_passed_over then _reason end as _reason
            from (select *, _is_message or {self._only_covers()} or {self._fails_condition()} as _is_passed_over from (
                select *, {self._reason()} as _reason from ({query})
            ))"""

    def _with_derived(self, query: str, column: Column) -> str:
        """A derived value is kept where all that it is made of is."""
        number, keeps = self.number[column], self._inputs_kept(column.sql) if self.fields.is_value(column) else []
        is_kept, is_partly_kept = (f"({word.join(keeps) or 'false'})" for word in (" and ", " or "))
        parts = {
            "_keeps": is_kept,
            "_is_partial": f"{is_partly_kept} and not {is_kept}",
            "_fails": f"not {is_kept} and try([({column.sql}\n)]) is null",
        }
        text = f"case when not {is_kept} then try(cast(({column.sql}\n) as varchar)) end"
        if self.fields.stub:  # an erasure may have removed what the value was derived from
            is_given = f"stub_has(_stub, {sql_literal(column.name)})"
            parts = {name: f"{value} and not {is_given}" for name, value in parts.items()}
            text = f"if({is_given}, stub_text(_stub, {sql_literal(column.name)}), {text})"
        flags = ", ".join(f"{value} as {name}_{number}" for name, value in parts.items())
        query = f"select *, {flags}, {text} as _text_{number} from ({query})"
        return f"select *, {self._value(column)} as {sql_name(column.name)} from ({query})"

    def _inputs_kept(self, sql: str | None) -> list[str]:
        used = columns_used(self.scratch.db, sql) if sql and self.source.spec.keep_when else set()
        return [f"_keeps_{number}" for column, number in self.number.items() if column.name.lower() in used]

    def _text(self, column: Column) -> str:
        return f"_text_{self.number[column]}"

    def _value(self, column: Column) -> str:
        text, format, zone = self._text(column), self.format, self.source.spec.timezone
        if column.is_delivered and column not in self.fields.found:
            return f"null::{sql_type(column.type)}"
        if column.type == "text":
            return f"as_key({text})" if column.name in self.source.identifying else text
        is_number, readings = ambiguity_of(column.type) is NUMBERS, self.readings.get(column)
        if column.sql:
            readings = ("with_point",) if is_number else ()
        if is_number and (column.sql or self.fields.is_exact(column)):
            format = format.model_copy(update={"decimal": "."})
        plain = read_plain(text, column.type, format, zone)
        if readings is None:
            return plain
        return f"coalesce({plain}, {read_any(text, column.type, readings, format, zone)})"

    def _misfit(self, column: Column) -> str:
        text = self._text(column)
        is_filled = f"tidy({text}) is not null" if column.sql else self.fields.is_filled(column, text)
        return f"if({sql_name(column.name)} is null, {is_filled}, false)"

    def _time(self) -> str:
        delivered = sql_time(self.context.delivered_at)
        if not (column := self.source.time):
            return delivered
        if column.name not in self.source.declared.columns and column.optional and not column.sql:
            return f"coalesce({sql_name(column.name)}, {delivered})"  # a feed that may have no times
        if self.source.spec.feed == "debezium" and _is_of_feed(column):  # flattened events may have no times
            return f"if(_feed_source_ms is null and _feed_envelope_ms is null, {delivered}, {column.name})"
        name = sql_name(column.name)
        return as_time(f"{name}::varchar", "timestamp", self.source.spec.timezone) if column.type == "date" else name

    def _in_repeated_hour(self) -> list[str]:
        """Whether the row's time or key is a local time that the clocks show twice."""
        source, zone = self.source, self.source.spec.timezone
        times = [each for each in (*source.key, source.time) if each and each.type == "timestamp" and zone != "UTC"]
        times = [each for each in times if each in self.fields.found or not _is_of_feed(each)]
        return [f"{is_repeated(sql_name(each.name), zone)} and not has_offset({self._text(each)})" for each in times]

    def _flag(self, name: str) -> str:
        """A feed's column, or false if the source's feed has none such."""
        return any_of([name] if any(column.name == name for column in self.number) else [])

    def _marks(self, column: Column | None, rule: ConditionSpec | None) -> str:
        if not (column and rule):
            return "false"
        marker = f"tidy({sql_name(column.name)})" if column.type == "text" else sql_name(column.name)
        values = ", ".join(f"cast({sql_literal(value.strip())} as {sql_type(column.type)})" for value in rule.values)
        return f"{marker} is not null" if rule.not_null else f"coalesce({marker} in ({values}), false)"

    def _only_covers(self) -> str:
        """An erased person's row of a snapshot stays only to show that the delivery holds its value of `within`."""
        return "only_ends_key(_stub)" if self.fields.stub and self.source.kind == "snapshot" else "false"

    def _fails_condition(self) -> str:
        """A row that lacks values for the condition, as a deletion may, is passed over only if it is surely false.

        A truncation concerns every row. What an erasure has left of a row met the condition when it was whole.
        """
        if not (where := self.source.spec.where):
            return "false"
        is_partial = " or ".join(["_is_deleted", "_reason is not null", *self._inputs_kept(where)])
        is_met = f"coalesce(try(cast(({where}\n) as boolean)), {is_partial})"
        return f"(_fault is null and _stub is null and not _is_truncation and not {is_met})"

    def _faults(self, column: Column) -> dict[str, str]:
        number = self.number[column]
        label = f"{UNREADABLE_KEY if column in self.source.key else 'column'} {column.name!r}"
        faults: dict[str, str] = {}
        if column not in self.fields.found and (_is_of_feed(column) or not column.sql):
            return faults
        if column.sql:
            faults[f"_is_partial_{number}"] = f"{label}: its sql needs a value that the row leaves as it was"
            faults[f"_fails_{number}"] = f"{label}: its sql fails on this row"
        elif is_lost := self.fields.is_lost(self._text(column)):
            faults[is_lost] = f"{label}: the value has lost digits, is no text, or is a formula without a stored value"
        if column in self.readings or (column.sql and column.type != "text"):
            remedy = _TIME_ADVICE if column.type in ("date", "timestamp") else ""
            faults[self._misfit(column)] = f"{label}: the value does not fit {column.type}{remedy}"
        return faults

    def _reason(self) -> str:
        source, key = self.source, [column for column in self.source.key if not column.occurrence]

        def cases(*columns: Column) -> list[str]:
            faults = (fault for column in columns for fault in self._faults(column).items())
            return [f"when {test} then {sql_literal(reason)}" for test, reason in faults]

        is_blank = " and ".join(f"{sql_name(column.name)} is null" for column in key)
        is_leaving = "only_ends_key(_stub)" if self.fields.stub else "false"
        tests = ["when _fault is not null then _fault"]
        if self.fields.stub:  # a row that was rejected stays so, though an erasure has removed the value at fault
            tests.append("when stub_has(_stub, '_reason') then stub_text(_stub, '_reason')")
        tests += [*cases(*key), f"when {is_blank} and not (_is_truncation or {is_leaving}) then '{BLANK_KEY}'"]
        tests += cases(*(column for column in source.read_columns if column in source.describing))
        if source.spec.where:
            fails = f"_stub is null and not _is_truncation and try([({source.spec.where}\n)]) is null"
            tests.append(f"when {fails} then 'the condition `where` fails on this row'")
        if source.time:
            is_possible = f"_ldts > '{_EARLIEST}' and _ldts <= '{self.context.received_at + _CLOCK_ALLOWANCE:%F %T}'"
            reason = f"column {source.time.name!r}: the row's time is blank, by 1900 or in the future"
            tests.append(f"when not coalesce({is_possible}, false) then {sql_literal(reason)}")
        tests.append(f"when _is_deleted or _is_truncation or {is_leaving} then null")  # they need no values
        is_altered = self._flag(IS_ALTERED)
        tests.append(f"when {is_altered} then 'its `_airbyte_meta` says that Airbyte has nulled or cut a value'")
        tests += cases(*filter(self.fields.is_value, source.read_columns))
        return f"cast(case {' '.join(tests)} end as varchar)"
