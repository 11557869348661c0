"""Debezium's encodings of dates, times and decimals: by its schema where a row has one, else by the declared type."""

import json
from collections.abc import Iterator
from typing import Any

from vault_assets.intake.readers.raw import RawFile, Unreadable, advice
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.values import NUMBERS, ambiguity_of, scale_of
from vault_assets.model.entities import Column
from vault_assets.model.feeds import DEBEZIUM_SCHEMA
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal

_BY_NAME = {
    "Date": "from_epoch_days({})",
    "Timestamp": "from_epoch({}, 1000, '')",
    "MicroTimestamp": "from_epoch({}, 1, '')",
    "NanoTimestamp": "from_epoch({}, 0.001, '')",
    "Time": "clock_of({}, 1000)",
    "MicroTime": "clock_of({}, 1)",
    "NanoTime": "clock_of({}, 0.001)",
    "VariableScaleDecimal": "from_variable_decimal({})",
}
"""By the last part of the type's name, which Debezium's and Kafka Connect's types share."""


class Debezium:
    def __init__(self, scratch: ScratchDb, raw: RawFile, format: FormatSpec) -> None:
        self.scratch, self.raw, self.format = scratch, raw, format
        headers = [fold_header(header) for header in raw.headers]
        self.schema = f"f{headers.index(DEBEZIUM_SCHEMA)}" if DEBEZIUM_SCHEMA in headers else "null"
        found = scratch.rows(f"select distinct {self.schema} from ({raw.sql})")
        self.schemas = {text: dict(_encodings(text)) for (text,) in found if text}
        self.has_rows_without_schema = (None,) in found

    def decoded(self, field: str, column: Column, is_json_number: bool) -> str:
        name = fold_header(column.headers[0]).removeprefix("after.")
        by_schema = {text: encodings.get(name, "{}") for text, encodings in self.schemas.items()}
        if is_json_number:  # Kafka Connect's `decimal.format=NUMERIC`
            by_schema = {text: "{}" if "base64" in encoding else encoding for text, encoding in by_schema.items()}
        usual = self._by_type(field, column, is_json_number) if self.has_rows_without_schema else None
        usual = usual or next(iter(by_schema.values()), "{}")
        cases = [
            f"when {self.schema} = {sql_literal(text)} then {encoding.format(field)}"
            for text, encoding in by_schema.items()
            if encoding != usual
        ]
        return f"case {' '.join(cases)} else {usual.format(field)} end" if cases else usual.format(field)

    def _by_type(self, field: str, column: Column, is_json_number: bool) -> str:
        if column.type == "date":
            return "from_epoch_days({})"
        if column.type == "timestamp":
            size = f"coalesce(max(abs(try_cast({field} as hugeint))), 0)"
            [largest] = self.scratch.row(f"select {size} from ({self.raw.sql}) where {self.schema} is null")
            return f"from_epoch_of_any_unit({{}}, {largest})"
        if ambiguity_of(column.type) is not NUMBERS or is_json_number:
            return "{}"
        if column.type != "double" and not self.format.decimal and self._is_base64(field, column):
            return f"from_variable_decimal(from_base64_decimal({{}}, {scale_of(column.type)}))"
        return "from_variable_decimal({})"

    def _is_base64(self, field: str, column: Column) -> bool:
        """1234 is both a number and base64. The column's other values show which the connector writes."""
        is_base64, is_number = f"is_base64({field})", rf"regexp_full_match({field}, '-?[\d.]+')"
        only_base64, only_number, both = self.scratch.row(f"""
            select bool_or({is_base64} and not {is_number}), bool_or({is_number} and not {is_base64}),
                bool_or({is_base64} and {is_number})
            from ({self.raw.sql}) where {self.schema} is null""")
        if both and only_base64 == only_number:
            setting = advice('`decimal` to "."')
            raise Unreadable(f"column {column.name!r} could hold digits or base64; if they are digits, {setting}")
        return bool(only_base64)


def _encodings(schema: str) -> Iterator[tuple[str, str]]:
    try:
        fields: list[Any] = next((part["fields"] for part in json.loads(schema) if part["field"] == "after"), [])
        for field in fields:
            name = (field.get("name") or "").rpartition(".")[2]
            if name == "Decimal":
                yield fold_header(field["field"]), f"from_base64_decimal({{}}, {int(field['parameters']['scale'])})"
            elif name in _BY_NAME:
                yield fold_header(field["field"]), _BY_NAME[name]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable("its `schema` is not one that Kafka Connect writes") from None
