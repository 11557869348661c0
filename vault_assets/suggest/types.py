"""Guess a column's type: the narrowest that every value fits, by the rules that loading uses."""

import re
from dataclasses import dataclass

from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.typing.values import DAYS, NUMBERS, Ambiguity, read_any
from vault_assets.model.source_spec import FormatSpec

_LABELS = re.compile(
    r"(^|_)(zip|zipcode|plz|post_?code|postal(_code)?|phone|telefon|tel|mobile?|fax|iban|ean|isbn)(_|$)"
)
_SETTINGS = {
    "with_point": ("decimal", "."),
    "with_comma": ("decimal", ","),
    "day_first": ("date_format", "%d/%m/%Y"),
    "month_first": ("date_format", "%m/%d/%Y"),
}
_KINDS = {NUMBERS: "numbers", DAYS: "dates"}
_MAX_SCALE = 6


@dataclass(frozen=True)
class Guess:
    type: str
    evidence: str = ""
    value: str = "{}"
    """SQL for the typed value of the text in `{}`."""


def kept_type(stored: str) -> str | None:
    """For a column whose own type allows more than its values so far may show."""
    if found := re.match(
        r"(decimal\(\d+,\d+\))$|(timestamp)[^\[]*$|(double|float|real)$", stored.lower().replace(" ", "")
    ):
        return found[1] or found[2] or "double"
    return None


def guess_type(scratch: ScratchDb, table: str, column: str, name: str, format: dict[str, str]) -> Guess:
    """Adds to `format` what the files together settle, but one alone might not."""
    scratch.db.execute(
        f"create or replace table spellings as select {column} as x, bool_and(_usual_point) as usual_point "
        f"from {table} where x is not null group by x"
    )

    def all_fit(condition: str) -> bool:
        return not scratch.rows(f"from spellings where not coalesce({condition}, false) limit 1")

    if all_fit("false"):
        return Guess("text", "always empty")
    if all_fit("as_boolean(x) is not null and regexp_full_match(x, '[A-Za-z]{2,}')"):
        return Guess("boolean", value="as_boolean({})")
    if all_fit(r"regexp_full_match(x, '[-+(]?[\d.,''\pZ]+([eE][-+]?\d+)?[-)]?')"):
        if _LABELS.search(name):
            return Guess("text", "digits, but a label and no amount")
        if not all_fit(r"not regexp_full_match(x, '[0+]\d+')"):
            return Guess("text", "has leading zeros")
        if all_fit(r"regexp_full_match(x, '-?\d+')"):
            return Guess("integer", value="{}::bigint") if all_fit("length(x) < 16") else Guess("text", "long numbers")
    for ambiguity in (NUMBERS, DAYS):
        fitting = [
            reading for reading in ambiguity.readings if all_fit(f"{_read('x', ambiguity, reading)} is not null")
        ]
        if fitting:
            return _settle(scratch, ambiguity, fitting, format)
    return Guess("text", _near_miss(scratch))


def _near_miss(scratch: ScratchDb) -> str:
    """A few values such as NA keep a column of numbers or dates text. The draft says so, and quotes none of them."""
    for ambiguity in (NUMBERS, DAYS):
        value = f"coalesce({', '.join(_read('x', ambiguity, reading) for reading in ambiguity.readings)})"
        fitting, total = scratch.row(
            f"select count({value}), count(*) from (from spellings order by hash(x) limit 1000)"
        )
        if total > fitting >= 0.75 * total:
            return f"CHECK: mostly {_KINDS[ambiguity]}; with such a type, the other rows would be rejected"
    return ""


def _read(column: str, ambiguity: Ambiguity, reading: str) -> str:
    return read_any(column, "double" if ambiguity is NUMBERS else "timestamp", (reading,), FormatSpec())


def _settle(scratch: ScratchDb, ambiguity: Ambiguity, fitting: list[str], format: dict[str, str]) -> Guess:
    first, second = (_read("x", ambiguity, reading) for reading in ambiguity.readings)
    is_usual = "usual_point and not contains(x, ',')" if ambiguity is NUMBERS else "false"
    is_doubtful = bool(scratch.rows(f"from spellings where {first} <> {second} and not ({is_usual}) limit 1"))
    key = _SETTINGS[fitting[0]][0]
    fitting = [reading for reading in fitting if format.get(key) in (None, _SETTINGS[reading][1])]
    if not fitting or (is_doubtful and len(fitting) > 1):
        return Guess("text", f"{_KINDS[ambiguity]} with two readings; set format.{key}, then change the type")
    if is_doubtful:
        format[key] = _SETTINGS[fitting[0]][1]
    value = _read("{}", ambiguity, fitting[0])
    if ambiguity is DAYS:
        has_clock = scratch.rows(
            f"from spellings where {read_any('x', 'date', (fitting[0],), FormatSpec())} is null limit 1"
        )
        return Guess("timestamp" if has_clock else "date", value=value)
    number = f"{fitting[0]}(signed(x))"
    scale, is_plain = scratch.row(
        f"select max(length(decimals({number}))), bool_and(coalesce(length({number}) < 13, false)) from spellings"
    )
    return Guess(f"decimal(18,{max(scale, 2)})" if is_plain and scale <= _MAX_SCALE else "double", value=value)
