"""What a landing file's path says: whether it is a delivery, in which format, and of which time."""

import re
from collections.abc import Iterator
from datetime import datetime

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("xlsx", "xlsm"), "excel"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
}

_PASSED_OVER = re.compile(
    r"""(^|/)([.~\#]|__MACOSX/|_temporary/|_delta_log/)
      | (^|/)(readme[^/]*|thumbs\.db|desktop\.ini|_[^/.]*)$
      | (~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|bak|lock|crc|md5|sha256|done|ok|log|md))$
      | \.(tmp|temp)\.[^/.]+$""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOCK = r"""(?:(?:[T_ -]|/hour=|(?<=\d{8})) (?P<hour>[01]\d|2[0-3])
                (?:(?P<colon>[:._-]?)(?P<minute>[0-5]\d)(?:(?P=colon)(?P<second>[0-5]\d)(?P<fraction>\.?\d{3,9})?)?)?
                (?P<offset>Z|\+\d\d(?::?\d\d)?|(?<=:\d\d)-\d\d:\d\d|(?<=T\d{6})-(?:0\d|1[0-2])[03]0)?)?(?!\d)"""
_DAYS = [
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<gap>[-_./])(?:month=)?(?P<month>\d\d?)(?P=gap)(?:day=)?(?P<day>\d\d?)",
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])",
    r"(?<![\d.])(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>(?:19|20)\d\d)",
]
_TIMES = [re.compile(day + _CLOCK, re.VERBOSE) for day in _DAYS]
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-_]\d\d?[-_](19|20)\d\d(?!\d)")


def is_passed_over(path: str) -> bool:
    return bool(_PASSED_OVER.search(path))


def file_format(path: str) -> str | None:
    name = path.lower()
    format = FORMATS.get(name.removesuffix(".gz").rpartition(".")[2])
    return format if format in ("csv", "jsonl") or not name.endswith(".gz") else None


def path_time(path: str) -> datetime | None:
    """The time in the path, if it has one. A folder's date goes before the file's. Raises ValueError if unclear."""
    found = sorted(_times(path), key=lambda each: each[0])
    if not found:
        if _YEAR_LAST.search(path):
            raise ValueError("the date in its path could be day or month first; write it as 2026-01-05")
        return None
    position, first = found[0]
    if any(time.date() != first.date() and "/" not in path[position:at] for at, time in found):
        raise ValueError("its name holds two dates; keep the delivery's")
    if first.year <= 1900:
        raise ValueError("the date in its path is before 1901")
    timed = (time for _, time in found if time.date() == first.date() and time.time() != time.min.time())
    return next(timed, first)


def _times(path: str) -> Iterator[tuple[int, datetime]]:
    for pattern in _TIMES:
        for match in pattern.finditer(path):
            part = match.groupdict("")
            day = f"{part['year']}-{part['month']:0>2}-{part['day']:0>2}"
            # Two digits alone after a date are more often a part's number than an hour.
            is_clock = part["minute"] or (part["hour"] and path[: match.start("hour")].endswith(("T", "hour=")))
            # So is a counter such as 2026-01-05_0001, which would cut one snapshot into several.
            is_counter = re.fullmatch(r".*[_ -]000+\d", match[0])
            clock = ""
            if is_clock and not is_counter:
                clock = f"T{part['hour']}:{part['minute'] or '00'}:{part['second'] or '00'}"
                clock += f".{part['fraction'].lstrip('.') or 0}{part['offset']}"
            try:
                yield match.start(), datetime.fromisoformat(day + clock)
            except ValueError:
                raise ValueError(f"{day} in its path is not a date") from None
            path = path[: match.start()] + " " * len(match[0]) + path[match.end() :]
