"""The single values of vault.yml: names, types, times and spans."""

import codecs
import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, PlainValidator

from vault_assets.model.errors import hint
from vault_assets.model.patterns import compile_pattern

MAX_NAME_LENGTH = 100
PLAIN_TYPES = ("text", "integer", "double", "boolean", "date", "timestamp")
_DAYS_PER_UNIT = {
    "second": 1 / 86400,
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1,
    "week": 7,
    "month": 30,
    "quarter": 91,
    "year": 365,
}


class Span(NamedTuple):
    amount: int
    unit: str

    @property
    def length(self) -> timedelta:
        return timedelta(days=self.amount * _DAYS_PER_UNIT[self.unit])


def _named(pattern: str, letters: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name) or len(name) > MAX_NAME_LENGTH:
            raise ValueError(
                f"{name[:MAX_NAME_LENGTH]!r} is not a valid name: start with a letter, and use at most "
                f"{MAX_NAME_LENGTH} {letters}, digits and underscores"
            )
        return name

    return AfterValidator(check)


def _column_type(text: str) -> str:
    name = text.lower().replace(" ", "")
    if match := re.fullmatch(r"decimal\((\d{1,2}),(\d{1,2})\)", name):
        precision, scale = map(int, match.groups())
        if not (1 <= precision <= 38 and scale <= precision):
            raise ValueError("a decimal has a precision of 1 to 38, and a scale no greater than that")
        return f"decimal({precision},{scale})"
    if name.startswith("decimal"):
        raise ValueError('write a decimal with precision and scale, in quotes: "decimal(12,2)"')
    if name not in PLAIN_TYPES:
        raise ValueError(f"unknown type {text!r}{hint(text, [*PLAIN_TYPES, 'decimal(p,s)'])}")
    return name


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}{hint(name, sorted(available_timezones()))}") from None
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; usual ones are utf-8, utf-16, cp1252 and latin-1") from None
    return codecs.lookup(name).name


def _span(text: Any) -> Span:
    match = re.fullmatch(rf"([1-9]\d{{0,5}}) *({'|'.join(_DAYS_PER_UNIT)})s?", str(text).lower())
    if not match or Span(int(match[1]), match[2]).length.days > 365_000:
        raise ValueError(f"{text!r} is not a span such as '26 hours', '3 months' or '1 year', of up to 1000 years")
    return Span(int(match[1]), match[2])


def _moment(text: Any) -> date | datetime:
    try:
        moment = (date if len(text) <= len("2026-03-31") else datetime).fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError(f"{text!r} is not a date such as 2026-03-31, or a time such as 2026-03-31 12:00:00") from None
    if not 1900 < moment.year < 9000:
        raise ValueError("the year must be after 1900 and before 9000")
    return moment


def _day(text: Any) -> date:
    if isinstance(day := _moment(text), datetime):
        raise ValueError("give a date alone, such as 2026-03-31; `time` sets the time of day")
    return day


def _time_of_day(text: Any) -> time:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", str(text))):
        raise ValueError(f"{text!r} is not a time of day such as 07:00")
    return time(int(match[1]), int(match[2]), int(match[3] or 0))


def _delimiter(text: str) -> str:
    delimiter = "\t" if text in ("tab", r"\t") else text
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError("a delimiter is one character, or `tab`")
    return delimiter


def _character(text: str) -> str:
    if len(text) > 1 or not text.isascii() or text.isalnum() or text.isspace():
        raise ValueError('give one punctuation mark, or "" for none')
    return text


def _file_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Character = Annotated[str, AfterValidator(_character)]
FilePattern = Annotated[str, AfterValidator(_file_pattern)]
Name = Annotated[str, _named(r"[A-Za-z][A-Za-z0-9_]*", "ASCII letters")]
ColumnName = Annotated[str, _named(r"[^\W\d_]\w*", "letters")]
ColumnType = Annotated[str, AfterValidator(_column_type)]
Zone = Annotated[str, AfterValidator(_zone)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Delimiter = Annotated[str, AfterValidator(_delimiter)]
Duration = Annotated[Span, PlainValidator(_span, json_schema_input_type=str)]
Retention = Annotated[
    Span | None, PlainValidator(lambda text: None if text == "forever" else _span(text), json_schema_input_type=str)
]
Moment = Annotated[date | datetime, PlainValidator(_moment, json_schema_input_type=str)]
Day = Annotated[date, PlainValidator(_day, json_schema_input_type=str)]
TimeOfDay = Annotated[time, PlainValidator(_time_of_day, json_schema_input_type=str)]
