"""Find each declared column's text in a file's rows: by its headers, with NULLs, markers and encodings resolved."""

import re
from collections.abc import Iterable

from vault_assets.intake.readers.raw import LOST_VALUE, STUB, TOP, RawFile, Request, parents_of, wanted_fields
from vault_assets.intake.typing.debezium import Debezium
from vault_assets.model.entities import Column, Source
from vault_assets.model.errors import Unreadable
from vault_assets.model.feeds import OWN_FIELD, PREFIX
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import any_of, sql_literal

_NULLS_OUTSIDE_TEXT = ("NULL", "null", "NA", "N/A", "n/a")
_MICROSECONDS = {"s": "1000000", "ms": "1000", "us": "1", "ns": "0.001"}


def undeclared_fields(source: Source, fields: Iterable[str]) -> set[str]:
    """The folded headers that the source does not read, and that are no part of a feed's envelope."""
    wanted, own_field = wanted_fields(source), OWN_FIELD.get(source.spec.feed or "", ".+")
    read = {*wanted, *parents_of(wanted), STUB}
    unread = (name for name in fields if name not in read and not parents_of([name]) & wanted.keys())
    return {name for name in unread if source.spec.is_folder and re.fullmatch(own_field, name)}


def advice_on_lacking(columns: list[Column]) -> str:
    return (
        f"lacks {', '.join(repr(column.headers[0]) for column in columns)}; if a column has a new name, list both "
        "under its `header`; if files may lack it, set `optional: true`"
    )


class Fields:
    def __init__(self, source: Source, raw: RawFile, request: Request) -> None:
        self.source, self.raw, self.format = source, raw, request.format
        self.delivered = [column for column in source.read_columns if column.is_delivered]
        self.stub = f"f{raw.headers.index(STUB)}" if STUB in raw.headers else None
        self.found = self._find()
        """The indexes of each column's fields. A column that the file lacks is left out."""
        self.debezium = Debezium(request.scratch, raw, self.format) if source.spec.feed == "debezium" else None
        self.texts = {column: self._text(column) for column in self.delivered}

    def _find(self) -> dict[Column, list[int]]:
        indexes, found = dict[str, list[int]](), dict[Column, list[int]]()
        for index, header in enumerate(self.raw.headers):
            indexes.setdefault(fold_header(header), []).append(index)
        start = self.raw.positions_from
        for column in self.delivered:
            for header in column.headers:
                own = indexes.get(fold_header(header)) or []
                if start is not None:  # without a header, a feed's own fields are those before the table's
                    own = [index for index in own if (index < start) == column.name.startswith(PREFIX)]
                if len(own) > 1:
                    raise Unreadable(f"the header has {header!r} twice")
                if own:
                    found.setdefault(column, []).extend(own)
        return found

    @property
    def doubt(self) -> str | None:
        """Why the file might be meant otherwise than it was read."""
        for column in (each for each in self.delivered if each not in self.found):
            if fold_header(header := column.headers[0]) in self.raw.outer:
                return (
                    f"its records lack {header!r}, which stands beside their list; to take it from there, set "
                    f'`header: "{TOP}.{header}"` on column {column.name!r}'
                )
        return self.raw.doubt or (self.debezium.doubt if self.debezium else None)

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
            text = self._without_nulls(column)
            tests.append(f"{text} is null" if column.type == "text" else f"not {self.is_filled(column, text)}")
        if rule.missing:
            has = [f"has{index}" if index in self.raw.sparse else "true" for index in self.found.get(column, ())]
            tests.append(f"not ({' or '.join(has) or 'false'})")
        return any_of(tests)

    def select(self) -> str:
        """For column n of the source: its text `_text_n`, and `_keeps_n`."""
        selected = ["_fault", f"{self.stub or 'null::varchar'} as _stub"]
        for column, text in self.texts.items():
            number, keeps = self.source.read_columns.index(column), self.is_kept(column)
            if self.stub:  # a value that an erasure has blanked is NULL, and keeps nothing
                is_blanked = f"stub_has({self.stub}, {sql_literal(column.name)})"
                text, keeps = f"case when not {is_blanked} then {text} end", f"{keeps} and not {is_blanked}"
            selected.append(f"{text} as _text_{number}, {keeps} as _keeps_{number}")
        return f"select {', '.join(selected)} from ({self.raw.sql})"

    def is_lost(self, text: str) -> str | None:
        return f"{text} = '{LOST_VALUE}'" if self.raw.has_lost_values else None

    def is_filled(self, column: Column, text: str) -> str:
        """Whether the text is more than blanks, or than a usual word for NULL."""
        # A snapshot must not take a key that it cannot read for no key: that would delete it.
        has_words = column.type != "text" and self.source.key != (column,) and self.source.spec.is_folder
        words = ", ".join(map(sql_literal, _NULLS_OUTSIDE_TEXT))
        return f"coalesce(tidy({text}) not in ({words}), false)" if has_words else f"tidy({text}) is not null"

    def _without_nulls(self, column: Column) -> str:
        field, nulls = self.as_delivered(column), self.format.null_values
        if not nulls or column not in self.found:
            return field
        return f"case when trim({field}) not in ({', '.join(map(sql_literal, nulls))}) then {field} end"

    def _text(self, column: Column) -> str:
        text = self._without_nulls(column)
        if (is_kept := self.is_kept(column)) != "false":
            text = f"case when not {is_kept} then {text} end"
        if column.epoch == "spreadsheet":
            return f"from_spreadsheet_days(trim({text}))"
        if column.epoch == "days":
            return f"from_epoch_days(trim({text}))"
        if column.epoch:
            return f"from_epoch(trim({text}), {_MICROSECONDS[column.epoch]}, 'Z')"
        if self.debezium and column in self.found and column.name in self.source.declared.columns:
            return self.debezium.decoded(text, column, set(self.found[column]) <= self.raw.exact)
        return text
