"""Settle how a file's columns read text with two meanings, such as 1,234 or 03/04/2026."""

from collections.abc import Iterable

from vault_assets.intake.readers.raw import Unreadable, advice
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.values import NUMBERS, Ambiguity, ambiguity_of, reading_set_by
from vault_assets.model.entities import Column

Readings = dict[Column, tuple[str, ...]]


def settle(scratch: ScratchDb, fields: Fields, columns: Iterable[Column]) -> Readings:
    """As the settings say, else as the column's other values show, else as the file's do."""
    readings: Readings = {}
    unsettled = {}
    for column in columns:
        if not (ambiguity := ambiguity_of(column.type)):
            readings[column] = ()
        elif ambiguity is NUMBERS and fields.is_exact(column):
            readings[column] = ambiguity.readings[:1]
        elif reading := reading_set_by(fields.format, column.type):
            readings[column] = (reading,)
        elif set(earlier := fields.raw.settled.get(column.name, ())) & set(ambiguity.readings):
            readings[column] = tuple(earlier)
        else:
            unsettled[column] = ambiguity
    evidence = {column: _evidence(scratch, fields, column, ambiguity) for column, ambiguity in unsettled.items()}
    for column, ambiguity in unsettled.items():
        shown, is_ambiguous = evidence[column]
        shown = shown or {each for other, _ in evidence.values() for each in other if each in ambiguity.readings}
        if is_ambiguous and len(shown) != 1:
            _refuse(scratch, fields, column, ambiguity, has_conflict=bool(shown))
        readings[column] = tuple(sorted(ambiguity.readings, key=lambda reading: reading not in shown))
    return readings


def _two_readings(text: str, ambiguity: Ambiguity) -> list[str]:
    return [f"{reading}({ambiguity.prepare.format(text)})" for reading in ambiguity.readings]


def _evidence(scratch: ScratchDb, fields: Fields, column: Column, ambiguity: Ambiguity) -> tuple[set[str], bool]:
    """The readings that alone fit some value, and whether some value has two meanings."""
    first, second = _two_readings("text", ambiguity)
    *fits_alone, is_ambiguous = scratch.row(f"""
        select bool_or(a is not null and b is null), bool_or(b is not null and a is null), bool_or(a <> b)
        from (
            select {first} as a, {second} as b
            from (select distinct {fields.texts[column]} as text from ({fields.raw.sql}) where _fault is null)
        )""")
    return {reading for reading, fits in zip(ambiguity.readings, fits_alone, strict=True) if fits}, bool(is_ambiguous)


def _refuse(scratch: ScratchDb, fields: Fields, column: Column, ambiguity: Ambiguity, has_conflict: bool) -> None:
    is_ambiguous = " <> ".join(_two_readings("text", ambiguity))
    if ambiguity is NUMBERS and fields.raw.usual_point and column.type != "integer" and not has_conflict:
        is_ambiguous += " and contains(text, ',')"

    def rows(sql: str) -> str:
        return f"(select *, {fields.texts[column]} as text from ({sql})) where _fault is null and {is_ambiguous}"

    if scratch.rows(f"select 1 from {rows(fields.raw.sql)} limit 1"):
        [line] = scratch.row(f"select min(_line) from {rows(fields.raw.with_lines().sql)}")
        raise Unreadable(f"column {column.headers[0]!r}: {ambiguity.question}; {advice(ambiguity.setting)}", line)
