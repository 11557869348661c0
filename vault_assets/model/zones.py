"""Time zones by DuckDB's rules.

Rows' times and calendars are converted in SQL. Python's zone data can be of another year than DuckDB's, so the few
conversions in Python ask DuckDB too. Otherwise a delivery could fall on the wrong side of a snapshot.
"""

from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from threading import Lock
from typing import Any

_ONE_AT_A_TIME = Lock()


@cache
def _connection() -> Any:
    import duckdb  # a vault in UTC needs none of this, and commands start sooner without it

    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


@lru_cache(maxsize=100_000)
def _convert(time: datetime, source: str, target: str) -> datetime:
    if source == target:
        return time
    with _ONE_AT_A_TIME:
        query = _connection().execute("select timezone(?, timezone(?, ?::timestamp))", [target, source, str(time)])
        converted: datetime = query.fetchone()[0]
    return converted


def to_utc(time: datetime, zone: str) -> datetime:
    """A time without an offset is in the zone. Of an hour that a clock change repeats, this takes the first pass."""
    if time.tzinfo:
        return time.astimezone(UTC)
    utc = _convert(time, zone, "UTC")
    earlier = utc - timedelta(hours=1)
    return (earlier if _convert(earlier, "UTC", zone) == time else utc).replace(tzinfo=UTC)


def to_local(time: datetime, zone: str) -> datetime:
    """What the zone's clocks show, without an offset."""
    return _convert(time.astimezone(UTC).replace(tzinfo=None), "UTC", zone)
