"""SQL that reads text as a declared type, and gives NULL where that would lose something. See also values.sql."""

from dataclasses import dataclass

from vault_assets.model.entities import scale_of, sql_type
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sql import sql_literal
from vault_assets.model.zones import first_pass, from_local


@dataclass(frozen=True)
class Ambiguity:
    """A kind of text with two readings, such as 1,234 or 03/04/2026."""

    readings: tuple[str, str]
    """The two macros. Each takes the prepared text."""
    prepare: str
    question: str
    setting: str


NUMBERS = Ambiguity(
    ("with_point", "with_comma"),
    "signed({})",
    "a number in it could have a decimal mark or a thousands mark",
    '`decimal` to "." or ","',
)
DAYS = Ambiguity(
    ("day_first", "month_first"),
    "day_part(tidy({}))",
    "a date in it could be day first or month first",
    '`date_format` to "%d/%m/%Y" or "%m/%d/%Y"',
)


def ambiguity_of(type: str) -> Ambiguity | None:
    if type in ("text", "boolean"):
        return None
    return DAYS if type in ("date", "timestamp") else NUMBERS


def reading_set_by(format: FormatSpec, type: str) -> str | None:
    """The reading that the settings prescribe, if any."""
    if ambiguity_of(type) is NUMBERS:
        return {".": "with_point", ",": "with_comma", None: None}[format.decimal]
    for pattern in _patterns(format, type):
        if pattern.replace("-", "").startswith(("%d", "%m")):
            return "day_first" if pattern.replace("-", "").startswith("%d") else "month_first"
    return None


def read_plain(field: str, type: str, format: FormatSpec, zone: str) -> str:
    """The quick way, for the few spellings that programs write, and that have one meaning under these settings."""
    spellings, target = {}, sql_type(type)
    if ambiguity_of(type) is NUMBERS:
        whole = r"\d{1,20}|-[1-9]\d{0,20}" if type == "double" else r"-?\d+"
        fraction = _plain_fraction(type)
        spellings[whole if format.decimal == "," or not fraction else rf"({whole})(\.({fraction}))?"] = field
        if fraction and format.decimal != ".":
            spellings[f"({whole}),({fraction})"] = f"replace({field}, ',', '.')"
    elif type == "boolean":
        spellings["true|false"] = field
    elif "%Y-%d" not in f"{format.date_format} {format.timestamp_format}":
        day, clock, dotted = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d", r"\d\d\.\d\d\.\d{4}"
        iso, local = rf"{day}[ T]{clock}(\.\d{{1,9}})?", dict[str, str]()
        spellings[day if type == "date" else rf"{iso}(Z|\+00)"] = field
        if type == "timestamp":
            local[iso] = f"try_cast({field} as {target})"
        if not _patterns(format, type):
            form, pattern = (dotted, "%d.%m.%Y") if type == "date" else (f"{dotted} {clock}", "%d.%m.%Y %H:%M:%S")
            (spellings if type == "date" else local)[form] = f"try_strptime({field}, '{pattern}')"
        spellings = {form: from_local(time, zone) for form, time in local.items()} | spellings
    cases = [
        f"when regexp_full_match({field}, '{form}') then try_cast({x} as {target})" for form, x in spellings.items()
    ]
    return f"case {' '.join(cases)} end" if cases else f"cast(null as {target})"


def read_any(field: str, type: str, readings: tuple[str, ...], format: FormatSpec, zone: str = "UTC") -> str:
    """The thorough way. Text with two readings takes the first of `readings` that fits it."""
    value = f"tidy({field})"
    if type == "boolean":
        return f"as_boolean({value})"
    if ambiguity_of(type) is DAYS:
        days = ", ".join(f"{reading}(day_part({value}))" for reading in ("plain_day", *readings))
        tries = [f"whole_year(try_strptime({value}, {sql_literal(pattern)}))" for pattern in _patterns(format, type)]
        tries += [f"at_clock(coalesce({days}), {value})", f"end_of_time({value})"]
        return as_time(f"coalesce({', '.join(tries)})", type, zone)
    number = f"coalesce({', '.join(f'{reading}(signed({field}))' for reading in (*readings, 'with_exponent'))})"
    if type == "double":
        return f"coalesce(finite(try_cast({number} as double)) + 0, not_finite({value}))"
    return f"try_cast(within_scale({number}, {scale_of(type)}) as {sql_type(type)})"


def as_time(iso: str, type: str, zone: str) -> str:
    """ISO text as a date, or as a timestamp in UTC. The connection's zone must be `zone`."""
    if type == "date" or zone == "UTC":
        return f"as_{type}({iso})"
    local = first_pass("as_timestamp(_iso)", zone)
    return f"list_transform([{iso}], lambda _iso: if(has_offset(_iso), as_timestamp(_iso), {local}))[1]"


def _patterns(format: FormatSpec, type: str) -> list[str]:
    patterns = [format.date_format, format.timestamp_format]
    return [pattern for pattern in (patterns if type == "date" else reversed(patterns)) if pattern]


def _plain_fraction(type: str) -> str:
    """Three decimals are left out, as 1.234 may mean 1234."""
    if type == "double":
        return r"\d\d?|\d{4,}"
    scale = scale_of(type)
    if scale > 3:
        return rf"\d\d?|\d{{4,{scale}}}"
    return rf"\d{{1,{min(scale, 2)}}}" if scale else ""
