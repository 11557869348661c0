"""Resolve a snapshot set: a calendar, an explicit list or a dbt model."""

from datetime import UTC, date, datetime, time, timedelta

from vault_assets.model.document import Place
from vault_assets.model.entities import Calendar
from vault_assets.model.spec import SnapshotsSpec
from vault_assets.model.zones import to_local, to_utc

MAX_SNAPSHOTS = 100_000

_NEEDS = {"every": {"start"}, "at": set(), "model": {"column"}}
_ALLOWS = {"every": {"end", "keep"}, "at": set(), "model": {"trigger"}}
_PER_DAY = {"hour": 24, "day": 1, "week": 1 / 7, "month": 1 / 30}
_RUNNING_PERIOD = {"hour": "%F %H", "day": "%F", "week": "%G-%V", "month": "%Y-%m"}


def resolve_calendar(name: str, spec: SnapshotsSpec, place: Place) -> Calendar:
    given = {key for key in spec.model_fields_set if key not in ("description", "time", "timezone")}
    if len(forms := given & _NEEDS.keys()) != 1:
        place.refuse("give exactly one of `every`, `at` and `model`")
    [form] = forms
    for key in sorted(_NEEDS[form] - given):
        place.refuse(f"`{form}` needs `{key}`")
    for key in sorted(given - {form} - _NEEDS[form] - _ALLOWS[form]):
        (place / key).refuse(f"`{key}` does not go with `{form}`")
    if spec.every == "hour" and spec.time:
        (place / "time").refuse("hourly snapshots have no time of day")
    if spec.start and spec.end and spec.end < spec.start:
        (place / "end").refuse("the calendar ends before it starts")
    count: float = len(spec.at or ())
    if spec.every and spec.start:
        count = ((spec.end or datetime.now(UTC).date()) - spec.start).days * _PER_DAY[spec.every]
    if count > MAX_SNAPSHOTS:
        place.refuse(f"{count:,.0f} snapshots are more than the limit of {MAX_SNAPSHOTS:,}")
    return Calendar(name, spec.description, place, spec, tuple(sorted({_listed(at, spec) for at in spec.at or ()})))


def running_period(calendar: Calendar, now: datetime) -> str:
    """A label that changes whenever the passing of time adds a snapshot to the calendar."""
    spec = calendar.spec
    if not spec.every or spec.end:
        return ""
    local = to_local(now, spec.timezone)
    if spec.start and local.date() < spec.start:
        return ""
    # A clock change repeats a local hour. The offset tells the two apart.
    offset = f" {local - now.astimezone(UTC).replace(tzinfo=None)}" if spec.every == "hour" else ""
    return local.strftime(_RUNNING_PERIOD[spec.every]) + offset


def _listed(moment: date | datetime, spec: SnapshotsSpec) -> tuple[datetime, date]:
    if isinstance(moment, datetime):
        utc = to_utc(moment, spec.timezone)
    elif spec.time is None:
        utc = to_utc(datetime.combine(moment + timedelta(days=1), time.min), spec.timezone) - timedelta.resolution
    else:
        utc = to_utc(datetime.combine(moment, spec.time), spec.timezone)
    return utc.replace(tzinfo=None), to_local(utc, spec.timezone).date()
