"""What a landing file's path says: whether it is a delivery, in which format, and of which time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from vault_assets.model.patterns import compile_pattern, matched_time
from vault_assets.model.source_spec import SourceSpec

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "json"),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), "workbook"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "xml": "xml",
    "avro": "avro",
    "zip": "zip",
}

_PASSED_OVER = re.compile(
    r"""(^|/)([.~\#]|__MACOSX/|_temporary/|_delta_log/)
      | (^|/)(readme[^/]*|thumbs\.db|desktop\.ini|_[^/.]*)$
      | (~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|bak|lock|crc|md5|sha256|done|ok|log|md))$
      | \.(tmp|temp)\.[^/.]+$""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOCK = r"""(?:(?:[T_ -]|(?<=\d{8})) (?P<hour>[01]\d|2[0-3])
                (?:(?P<colon>[:._-]?)(?P<minute>[0-5]\d)(?:(?P=colon)(?P<second>[0-5]\d)(?P<fraction>\.?\d{3,9})?)?)?
                (?P<offset>Z|\+\d\d(?::?\d\d)?|(?<=:\d\d)-\d\d:\d\d|(?<=T\d{6})-(?:0\d|1[0-2])[03]0)?)?(?!\d)"""
_DAYS = [
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<gap>[-_./])(?:month=)?(?P<month>\d\d?)(?P=gap)(?:day=)?(?P<day>\d\d?)",
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])",
    r"(?<![\d.])(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>(?:19|20)\d\d)",
]
_TIMES = [re.compile(day + _CLOCK, re.VERBOSE) for day in _DAYS]
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-_]\d\d?[-_](19|20)\d\d(?!\d)")
_HOUR_FOLDERS = re.compile(r"/(?:hour=(\d\d?)|([01]\d|2[0-3]))(?=/)(?:/(?:minute=)?([0-5]\d)(?=/))?")
_MONTH = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_./](0[1-9]|1[0-2])|/month=(0?[1-9]|1[0-2]))(?![^\W_])"
    r"|(?<![^\W_])(20[0-4]\d)(0[1-9]|1[0-2])(?![^\W_])"
)
_EPOCH = re.compile(r"(?<![^\W_])(1(?:2[6-9]|[3-8]\d)\d{7})(\d{3})?(?![^\W_])")
"""Seconds or milliseconds, from the end of 2009 to 2030. For other years, a source's `files` has {epoch}."""
_KAFKA_OFFSET = re.compile(r"\+\d+\+\d+(?=\.[^/]+$)")
"""Kafka Connect names a file <topic>+<partition>+<offset>. The offset may look like a date or an epoch."""
_EPOCH_BESIDE_DATE = timedelta(hours=38)
_NUMBER_AFTER_DATE = re.compile(
    r"(?:\d{4}[-_./]?\d\d[-_./]?\d\d|\d\d\.\d\d\.\d{4})[_ -]((?:\d\d){1,3})(?![\d:]|[._-]\d\d[._-])"
)


class NumberAfterDate(NamedTuple):
    """A number such as the 0010 of 2026-01-05_0010.csv, which may count parts or be a time of day."""

    series: str
    """The path with a # for each digit."""
    digits: str

    @property
    def clock(self) -> time | None:
        with suppress(ValueError):
            return time.fromisoformat(self.digits)
        return None


class Unmatched(Exception):
    """The path matches none of the source's `files`."""


def is_passed_over(path: str) -> bool:
    return bool(_PASSED_OVER.search(path))


def unpacked_path(path: str) -> str:
    return re.sub(r"(?i)\.(gz|zst)$", "", path)


def file_format(path: str) -> str | None:
    format = FORMATS.get(unpacked_path(path).lower().rpartition(".")[2])
    return format if format in ("csv", "json", "xml") or unpacked_path(path) == path else None


def natural_order(path: str) -> list[str | int]:
    """Numbers compare as numbers: part_9 comes before part_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path))]


def series_of(path: str) -> str:
    """What the paths of numbered parts share."""
    folder, _, name = unpacked_path(path).rpartition("/")
    return folder + "/" + re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+", "#", name)


def number_after_date(path: str) -> NumberAfterDate | None:
    found = _NUMBER_AFTER_DATE.search(path)
    return NumberAfterDate(re.sub(r"\d", "#", unpacked_path(path)), found[1]) if found else None


def delivery_time(spec: SourceSpec, path: str) -> datetime | None:
    """By the source's `files`, or else by the usual forms. Raises Unmatched, or ValueError if the time is unclear."""
    if not spec.files:
        return path_time(path)
    if not (match := next(filter(None, (compile_pattern(each).fullmatch(path) for each in spec.files)), None)):
        raise Unmatched
    try:
        return _plausible(matched_time(match))
    except ValueError:
        raise ValueError("the numbers that `files` finds in its path are no time after 1900") from None


def path_time(path: str) -> datetime | None:
    """The time in the path, if it has one. Raises ValueError if it is unclear."""
    path = _KAFKA_OFFSET.sub("", path)
    epoch, rest = _EPOCH.search(path), _EPOCH.sub(" ", path)
    day = _day_and_clock(rest)
    if epoch:
        exact = datetime.fromtimestamp(int(epoch[1]), UTC) + timedelta(milliseconds=int(epoch[2] or 0))
        if not day or abs(exact - day.replace(tzinfo=UTC)) < _EPOCH_BESIDE_DATE:
            return exact
    if day or not (month := _MONTH.search(rest)):
        return _plausible(day)
    year, number = map(int, filter(None, month.groups()))
    return _plausible(datetime(year, number, 1))


def _plausible(moment: datetime | None) -> datetime | None:
    if moment and not 1900 < moment.year < 9000:
        raise ValueError("the date in its path is before 1901")
    return moment


def _day_and_clock(path: str) -> datetime | None:
    """A folder's date goes before the file's."""
    found = sorted(_times(path), key=lambda each: each[0])
    if not found:
        if _YEAR_LAST.search(path):
            raise ValueError("the date in its path could be day or month first")
        return None
    position, first = found[0]
    if any(other.date() != first.date() and "/" not in path[position:at] for at, other in found):
        raise ValueError("its name holds two dates")
    timed = [each for _, each in found if each.date() == first.date() and each.time() != time.min]
    return next((each for each in timed[::-1] if each.hour == timed[0].hour), first)


def _times(path: str) -> Iterator[tuple[int, datetime]]:
    for pattern in _TIMES:
        for match in pattern.finditer(path):
            part = match.groupdict("")
            day = f"{part['year']}-{part['month']:0>2}-{part['day']:0>2}"
            # Two digits alone after a date are more often a part's number than an hour.
            is_clock = part["minute"] or (part["hour"] and path[: match.start("hour")].endswith("T"))
            # So is a counter such as 2026-01-05_0001, which would cut one snapshot into several.
            is_counter = re.fullmatch(r".*[_ -]000+\d", match[0])
            clock = ""
            if is_clock and not is_counter:
                clock = f"T{part['hour']}:{part['minute'] or '00'}:{part['second'] or '00'}"
                clock += f".{part['fraction'].lstrip('.') or 0}{part['offset']}"
            elif folders := _HOUR_FOLDERS.match(path, match.end()):
                clock = f"T{folders[1] or folders[2]:0>2}:{folders[3] or '00'}"
            try:
                yield match.start(), datetime.fromisoformat(day + clock)
            except ValueError:
                raise ValueError(f"{day} in its path is not a date") from None
            path = path[: match.start()] + " " * len(match[0]) + path[match.end() :]
