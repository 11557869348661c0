"""Settle how a file's columns read text with two meanings, such as 1,234 or 03/04/2026."""

from functools import cache, partial

from vault_assets.intake.readers.raw import advice
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.fields import Fields
from vault_assets.intake.typing.values import DAYS, NUMBERS, Ambiguity, ambiguity_of, reading_set_by
from vault_assets.model.entities import Column
from vault_assets.model.errors import Unreadable

Readings = dict[Column, tuple[str, ...]]
"""For each column, the macros that read its text, in the order in which they are tried."""


class UnclearDays(Unreadable):
    """Nothing in the file says whether the day or the month comes first. The source's other files may."""


def settle(scratch: ScratchDb, fields: Fields, odd: list[Column], day_order: str | None) -> tuple[Readings, set[str]]:
    """How to read the columns that have other spellings than the plain ones; and the readings that values have shown.

    The settings decide, else the column's own values, else those of the file's other columns, else `day_order`.
    """
    evidence = cache(partial(_evidence, scratch, fields))
    readings: Readings = {}
    shown_in_file = set[str]()
    for column in odd:
        if (known := _known_readings(fields, column)) is not None:
            readings[column] = known
            continue
        ambiguity, (shown, is_ambiguous) = ambiguity_of(column.type), evidence(column)
        assert ambiguity
        if is_ambiguous and not shown:
            alike = (each for each in fields.found if ambiguity_of(each.type) is ambiguity)
            shown = {
                reading for each in alike if _known_readings(fields, each) is None for reading in evidence(each)[0]
            }
        shown_in_file |= shown
        shown = shown or {day_order or ""}.intersection(ambiguity.readings)
        if is_ambiguous and len(shown) != 1:
            _refuse(scratch, fields, column, ambiguity, has_conflict=bool(shown))
        readings[column] = tuple(sorted(ambiguity.readings, key=lambda reading: reading not in shown))
    return readings, shown_in_file


def _known_readings(fields: Fields, column: Column) -> tuple[str, ...] | None:
    """None if only the values can tell."""
    if not (ambiguity := ambiguity_of(column.type)):
        return ()
    if ambiguity is NUMBERS and fields.is_exact(column):
        return ambiguity.readings[:1]
    if reading := reading_set_by(fields.format, column.type):
        return (reading,)
    before_erasure = tuple(fields.raw.settled.get(column.name, ()))
    return before_erasure if set(before_erasure) & set(ambiguity.readings) else None


def _two_readings(text: str, ambiguity: Ambiguity) -> list[str]:
    return [f"{reading}({ambiguity.prepare.format(text)})" for reading in ambiguity.readings]


def _evidence(scratch: ScratchDb, fields: Fields, column: Column) -> tuple[set[str], bool]:
    """The readings that alone fit some value, and whether some value has two meanings."""
    ambiguity = ambiguity_of(column.type)
    assert ambiguity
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

    if scratch.has_rows(f"from {rows(fields.raw.sql)}"):
        line = scratch.value(f"select min(_line) from {rows(fields.raw.with_lines().sql)}")
        error = UnclearDays if ambiguity is DAYS and not has_conflict else Unreadable
        raise error(f"column {column.headers[0]!r}: {ambiguity.question}; {advice(ambiguity.setting)}", line)
