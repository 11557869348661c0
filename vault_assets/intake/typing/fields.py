"""Find each declared column's text in a file's rows: by its headers, with NULLs, markers and encodings resolved."""

from vault_assets.intake.readers.raw import LEAVING, LOST_VALUE, STUB, RawFile, Unreadable
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.debezium import Debezium
from vault_assets.model.entities import Column, Source
from vault_assets.model.feeds import DEBEZIUM_MARKER
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal

_NULLS_OUTSIDE_TEXT = ("NULL", "null", "NA", "N/A", "n/a")
_MICROSECONDS = {"s": "1000000", "ms": "1000", "us": "1", "ns": "0.001"}


class Fields:
    def __init__(self, scratch: ScratchDb, source: Source, raw: RawFile, format: FormatSpec) -> None:
        self.source, self.raw, self.format = source, raw, format
        self.delivered = [column for column in source.read_columns if not column.sql]
        positions: dict[str, list[int]] = {}
        for index, header in enumerate(raw.headers):
            positions.setdefault(fold_header(header), []).append(index)
        self.found: dict[Column, list[int]] = {}
        for column in self.delivered:
            for header in column.headers:
                if len(indexes := positions.get(fold_header(header), [])) > 1:
                    raise Unreadable(f"the header has {header!r} twice")
                if indexes:
                    self.found.setdefault(column, []).extend(indexes)
        self.debezium = Debezium(scratch, raw, format) if source.spec.feed == "debezium" else None
        self.texts = {column: self._text(column) for column in self.delivered}

    def lacking(self) -> list[Column]:
        """The columns that the file should have, and has not."""
        rule = self.source.spec.keep_when
        # Airbyte's JSON leaves out a field that is NULL.
        may_lack = (rule and rule.missing) or (self.source.spec.feed == "airbyte" and self.raw.sparse)
        return [
            column
            for column in self.delivered
            if not (column in self.found or column.optional or (may_lack and self.is_value(column)))
        ]

    def is_value(self, column: Column) -> bool:
        """As opposed to the key, and to what describes the change."""
        source = self.source
        return column.name in source.declared.columns and column not in (*source.key, *source.describing)

    def is_exact(self, column: Column) -> bool:
        """Whether its numbers were stored as numbers, or written by a program that knows no thousands marks."""
        is_of_program = not self.source.spec.is_folder or self.source.spec.feed
        return bool(is_of_program) or set(self.found.get(column, ())) <= self.raw.exact

    def as_delivered(self, column: Column) -> str:
        indexes = self.found.get(column)
        return f"coalesce({', '.join(f'f{index}' for index in indexes)})" if indexes else "cast(null as varchar)"

    def is_kept(self, column: Column) -> str:
        """Whether the field stands for the key's previous value."""
        if not (rule := self.source.spec.keep_when) or not self.is_value(column):
            return "false"
        field, tests = self.as_delivered(column), []
        if rule.values:
            tests.append(f"{field} in ({', '.join(map(sql_literal, rule.values))})")
        if rule.nulls:
            tests.append(f"{self._without_nulls(column)} is null")
        if rule.missing:
            has = [f"has{index}" if index in self.raw.sparse else "true" for index in self.found.get(column, ())]
            tests.append(f"not ({' or '.join(has) or 'false'})")
        return f"coalesce({' or '.join(tests)}, false)"

    def select(self, rows: str) -> str:
        """For column n of the source: its text `_text_n`, and `_keeps_n`."""
        stub = f"f{self.raw.headers.index(STUB)}" if STUB in self.raw.headers else "null::varchar"
        selected = [
            "_fault",
            f"{stub} is not null as _is_stub",
            f"coalesce({stub} = '{LEAVING}', false) as _is_leaving",
        ]
        for column, text in self.texts.items():
            number = self.source.read_columns.index(column)
            selected.append(f"{text} as _text_{number}, {self.is_kept(column)} as _keeps_{number}")
        return f"select {', '.join(selected)} from ({rows})"

    def has_marker(self, text: str) -> str:
        return f"{text} = '{DEBEZIUM_MARKER}'"

    def is_lost(self, text: str) -> str | None:
        return f"{text} = '{LOST_VALUE}'" if self.raw.has_lost_values else None

    def _without_nulls(self, column: Column) -> str:
        field, nulls = self.as_delivered(column), list(self.format.null_values)
        # A snapshot must not take a key that it cannot read for no key: that would delete it.
        if column.type != "text" and self.source.key != (column,) and self.source.spec.is_folder:
            nulls += _NULLS_OUTSIDE_TEXT
        if not nulls or column not in self.found:
            return field
        return f"case when trim({field}) not in ({', '.join(map(sql_literal, nulls))}) then {field} end"

    def _text(self, column: Column) -> str:
        text = self._without_nulls(column)
        if (is_kept := self.is_kept(column)) != "false":
            text = f"case when not {is_kept} then {text} end"
        if column.epoch == "days":
            return f"from_epoch_days(trim({text}))"
        if column.epoch:
            return f"from_epoch(trim({text}), {_MICROSECONDS[column.epoch]}, 'Z')"
        if self.debezium and column in self.found and column.name in self.source.declared.columns:
            return self.debezium.decoded(text, column, set(self.found[column]) <= self.raw.exact)
        return text
