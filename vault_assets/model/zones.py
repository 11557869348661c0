"""Time zones by DuckDB's rules.

Rows' times and calendars are converted in SQL. Python's zone data can be of another year than DuckDB's, so the few
conversions in Python ask DuckDB too. Otherwise a delivery could fall on the wrong side of a snapshot.
"""

from datetime import UTC, datetime
from functools import cache, lru_cache
from threading import Lock
from typing import Any

from vault_assets.model.errors import VaultError
from vault_assets.model.sql import sql_literal

_ONE_AT_A_TIME = Lock()


@cache
def _connection() -> Any:
    import duckdb  # a vault in UTC needs none of this, and commands start sooner without it

    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def first_pass(utc: str, zone: str) -> str:
    """SQL for a time that was converted from the zone's clock. Of an hour that a clock change repeats, DuckDB takes
    the second pass, and the vault takes the first. The macro `vault_first_pass` has the same rule for each engine."""
    return f"if({is_repeated(utc, zone, -1)}, {utc} - interval 1 hour, {utc})"


def from_local(time: str, zone: str) -> str:
    """SQL for a time on the zone's clocks, in UTC."""
    if zone == "UTC":
        return time
    converted = f"timezone('UTC', timezone({sql_literal(zone)}, {time}))"
    return f"list_transform([{converted}], lambda _utc: {first_pass('_utc', zone)})[1]"


def is_repeated(utc: str, zone: str, hours: int = 1) -> str:
    """SQL for whether the zone's clocks show the same that many hours later."""
    now, then = (f"timezone({sql_literal(zone)}, timezone('UTC', {utc} + interval ({n}) hour))" for n in (0, hours))
    return f"({now} = {then})"


@lru_cache(maxsize=100_000)
def _ask(expression: str) -> datetime:
    with _ONE_AT_A_TIME:
        time: datetime = _connection().execute(f"select {expression}").fetchone()[0]
    return time


def to_utc(time: datetime, zone: str) -> datetime:
    """A time without an offset is in the zone."""
    if time.tzinfo:
        return time.astimezone(UTC)
    if zone != "UTC":
        time = _ask(from_local(f"timestamp '{time}'", zone))
    return time.replace(tzinfo=UTC)


def to_local(time: datetime, zone: str) -> datetime:
    """What the zone's clocks show, without an offset."""
    utc = time.astimezone(UTC).replace(tzinfo=None)
    return utc if zone == "UTC" else _ask(f"timezone({sql_literal(zone)}, timezone('UTC', timestamp '{utc}'))")


def parse_time(text: str) -> datetime:
    """A time as a person types it."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise VaultError(f"{text!r} is not a time such as 2026-01-05 or '2026-01-05 07:00'") from None
    if not 1900 < time.year < 9000:
        raise VaultError("the year must be after 1900 and before 9000")
    return time
