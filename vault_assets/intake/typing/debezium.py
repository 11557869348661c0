"""Debezium's encodings of dates, times and decimals: by its schema where a row has one, else by the declared type."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from vault_assets.intake.readers.raw import RawFile, advice
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.values import DAYS, NUMBERS, ambiguity_of
from vault_assets.model.entities import Column, scale_of
from vault_assets.model.errors import Unreadable
from vault_assets.model.feeds import DEBEZIUM_SCHEMA
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal


class Encoding(NamedTuple):
    decoded: str
    """SQL for the plain text of the value in `{}`."""
    type: str | None = None
    """The type for vault.yml, if the values do not show it."""


_BY_NAME = {
    "Date": Encoding("from_epoch_days({})", "date"),
    "Timestamp": Encoding("from_epoch({}, 1000, '')", "timestamp"),
    "MicroTimestamp": Encoding("from_epoch({}, 1, '')", "timestamp"),
    "NanoTimestamp": Encoding("from_epoch({}, 0.001, '')", "timestamp"),
    "ZonedTimestamp": Encoding("{}", "timestamp"),
    "Time": Encoding("clock_of({}, 1000)", "text"),
    "MicroTime": Encoding("clock_of({}, 1)", "text"),
    "NanoTime": Encoding("clock_of({}, 0.001)", "text"),
    "VariableScaleDecimal": Encoding("from_variable_decimal({})", "decimal(38,9)"),
}
"""By the last part of the type's name, which Debezium's and Kafka Connect's types share."""
_PLAIN = Encoding("{}")


class Debezium:
    def __init__(self, scratch: ScratchDb, raw: RawFile, format: FormatSpec) -> None:
        self.scratch, self.raw, self.format = scratch, raw, format
        headers = [fold_header(header) for header in raw.headers]
        self.schema = f"f{headers.index(DEBEZIUM_SCHEMA)}" if DEBEZIUM_SCHEMA in headers else "null"
        found = scratch.rows(f"select distinct {self.schema} from ({raw.sql})")
        self.schemas = {text: dict(_encodings(text)) for (text,) in found if text}
        """For each schema in the file, the encodings by folded column name."""
        self.has_rows_without_schema = (None,) in found
        self.lacking_scale: list[str] = []

    def decoded(self, field: str, column: Column, is_json_number: bool) -> str:
        name = fold_header(column.headers[0]).partition(".")[2]
        by_schema = {text: encodings.get(name, _PLAIN).decoded for text, encodings in self.schemas.items()}
        if is_json_number:  # Kafka Connect's `decimal.format=NUMERIC`
            by_schema = {text: "{}" if "base64" in encoding else encoding for text, encoding in by_schema.items()}
        usual = self._by_type(field, column, is_json_number) if self.has_rows_without_schema else None
        usual = usual or next(iter(by_schema.values()), "{}")
        cases = [
            f"when {self.schema} = {sql_literal(text)} then {encoding.format(field)}"
            for text, encoding in by_schema.items()
            if encoding != usual
        ]
        text = f"case {' '.join(cases)} else {usual.format(field)} end" if cases else usual.format(field)
        return f"with_infinity({field}, {text})" if ambiguity_of(column.type) is DAYS else text

    @property
    def doubt(self) -> str | None:
        if not self.lacking_scale:
            return None
        return (
            f"without a `schema`, its events do not say where the decimal point of {self.lacking_scale[0]!r} belongs; "
            "set that column's `scale` to the decimal places of the column in the source's database"
        )

    def _by_type(self, field: str, column: Column, is_json_number: bool) -> str:
        if column.type == "date":
            return "from_epoch_days({})"
        if column.type == "timestamp":
            size = f"abs(try_cast({field} as hugeint))"
            largest = f"select coalesce(max({size}) filter ({size} < 9.2e18), 0) from ({self.raw.sql})"
            return f"from_epoch_of_any_unit({{}}, {self.scratch.value(f'{largest} where {self.schema} is null')})"
        if ambiguity_of(column.type) is not NUMBERS or is_json_number:
            return "{}"
        if self.format.decimal or not (column.scale is not None or self._is_base64(field, column)):
            return "from_variable_decimal({})"
        self.lacking_scale += [column.name] if column.scale is None else []
        scale = scale_of(column.type) if column.scale is None else column.scale
        return f"from_variable_decimal(from_base64_decimal({{}}, {scale}))"

    def _is_base64(self, field: str, column: Column) -> bool:
        """1234 is both a number and base64. The column's other values show which the connector writes."""
        is_base64, is_number = f"is_base64({field})", rf"regexp_full_match({field}, '-?[\d.]+')"
        only_base64, only_number, both = self.scratch.row(f"""
            select bool_or({is_base64} and not {is_number}), bool_or({is_number} and not {is_base64}),
                bool_or({is_base64} and {is_number})
            from ({self.raw.sql}) where {self.schema} is null""")
        if both and only_base64 == only_number and column.type != "double":
            setting = advice('`decimal` to "."')
            cause = f"column {column.name!r} could hold digits or base64; for base64, set the column's `scale`"
            raise Unreadable(f"{cause}; if they are digits, {setting}")
        return bool(only_base64)


def _encodings(schema: str) -> Iterator[tuple[str, Encoding]]:
    try:
        fields: list[Any] = next((part["fields"] for part in json.loads(schema) if part["field"] == "after"), [])
        for field in fields:
            name = (field.get("name") or "").rpartition(".")[2]
            if name == "Decimal":
                scale = int(field["parameters"]["scale"])
                encoding = Encoding(f"from_base64_decimal({{}}, {scale})", f"decimal(38,{max(scale, 0)})")
            else:
                encoding = _BY_NAME.get(name, _PLAIN)
            yield fold_header(field["field"]), encoding
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable("its `schema` is not one that Kafka Connect writes") from None
