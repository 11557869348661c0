"""PITs and their calendars."""

from datetime import UTC, date, datetime

import pytest

from vault_assets_tests.harness import BEGINNING, GHOST, Sandbox, day, end_of, md5

pytestmark = pytest.mark.conformance

MODEL = """
sources:
  a: {kind: changes, key: [id], time: at, columns: {id: text, v: text, at: timestamp}, hubs: {thing: [id]}}
  b: {kind: snapshot, key: [id], columns: {id: text, v: text}, hubs: {thing: [id]}}
hubs: {thing: {key: [id]}}
satellites:
  a: {parent: thing, source: a, columns: [v]}
  b: {parent: thing, source: b, columns: [v]}
snapshots:
  daily: {every: day, start: 2026-01-01, end: 2026-01-04, keep: {daily: 4 days}}
  seven: {every: day, start: 2026-01-01, end: 2026-01-02, time: "07:00"}
  listed: {at: [2026-03-31, "2026-06-30 12:00:00", "2026-07-01T00:00:00+02:00"]}
  month_ends: {every: day, start: 2025-11-15, end: 2026-02-10, keep: {monthly: forever}}
  tiers: {every: day, start: 2024-12-01, end: 2026-01-14,
          keep: {daily: 2 days, weekly: 2 weeks, monthly: 2 months, yearly: forever}}
  weekly: {every: week, start: 2026-01-01, end: 2026-01-13}
  monthly: {every: month, start: 2025-12-15, end: 2026-03-01}
  berlin: {every: day, start: 2026-03-28, end: 2026-03-29, timezone: Europe/Berlin}
  havana: {every: day, start: 2025-11-01, end: 2025-11-02, timezone: America/Havana}
  hourly: {every: hour, start: 2026-10-25, end: 2026-10-25, timezone: Europe/Berlin}
  running: {every: month, start: 2026-01-01}
  not_begun: {every: day, start: 2999-01-01}
pits:
  plain: {parent: thing, snapshots: daily, satellites: [a, b]}
  needs_b: {parent: thing, snapshots: daily, satellites: [a, {name: b, mandatory: true}]}
  both: {parent: thing, snapshots: daily, satellites: [a, b], mandatory_strategy: all}
  either: {parent: thing, snapshots: daily, satellites: [a, {name: b, mandatory: true}], mandatory_strategy: any}
  seven:
    parent: thing
    snapshots: seven
    satellites: [a]
    before_first_seen: true
    dimension_key: thing_key
    pit_type: "it's {{ daily }}; --"
    record_source: pit
"""


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder, MODEL)
    vault.drop(
        "a/2026-01-04.csv",
        """
        id,v,at
        on_time,1,2026-01-01 07:00:00
        too_late,1,2026-01-01 07:00:00.000001
        both,1,2026-01-01 00:00:00
        """,
    )
    vault.drop("b/2026-01-03.csv", "id,v\nboth,2\nonly_b,2\n")
    vault.drop("b/2026-01-04.csv", "id,v\nboth,2\n")
    assert vault.run(checks=True).failed_checks == set()
    return vault


def days(vault, pit, key):
    return [
        sdts.day for sdts in vault.column(f"select sdts from pit_{pit} where hk_thing = uuid '{md5(key)}' order by 1")
    ]


def snapshots(vault, name, condition="true", column="sdts"):
    return vault.column(f"select {column} from snap_{name} where {condition} order by sdts")


def test_a_row_at_the_snapshots_time_is_in_and_a_microsecond_later_is_out(vault):
    pointers = dict(
        vault.rows("select hk_thing, ldts_sat_a from pit_seven where sdts = timestamp '2026-01-01 07:00:00'")
    )
    assert (pointers[md5("on_time")], pointers[md5("too_late")]) == (day(1, 7), BEGINNING)


def test_a_parent_is_listed_from_its_first_sighting_unless_asked_otherwise(vault):
    assert days(vault, "plain", "only_b") == [3, 4]
    assert days(vault, "seven", "only_b") == [1, 2]
    assert vault.value(f"select count(*) from pit_plain where hk_thing = uuid '{GHOST}'") == 4


def test_inner_joins_lose_no_row(vault):
    joined = vault.rows("""
        select count(*), count(distinct pit.hk_thing_d) from pit_plain pit
        join sat_a a on a.hk_thing = pit.hk_sat_a and a.ldts = pit.ldts_sat_a
        join sat_b b on b.hk_thing = pit.hk_sat_b and b.ldts = pit.ldts_sat_b""")
    assert joined == [(18, 18)] == vault.rows("select count(*), count(*) from pit_plain")


def test_the_first_mandatory_row_brings_the_older_optional_one_along(vault):
    pointers = f"select sdts, ldts_sat_a, ldts_sat_b from pit_needs_b where hk_thing = uuid '{md5('both')}' order by 1"
    assert vault.rows(pointers) == [(end_of(3), day(1), day(3)), (end_of(4), day(1), day(3))]


def test_mandatory_asks_for_a_live_row_and_the_strategy_overrides_the_flags(vault):
    listed = {pit: [days(vault, pit, key) for key in ("on_time", "only_b")] for pit in ("needs_b", "both", "either")}
    assert listed == {"needs_b": [[], [3]], "both": [[], []], "either": [[1, 2, 3, 4], [3]]}


def test_the_optional_columns(vault):
    assert vault.rows("select pit_type, rsrc, count(distinct thing_key) from pit_seven group by 1, 2") == [
        ("it's {{ daily }}; --", "pit", 10)
    ]


def test_the_wide_view(vault):
    assert vault.rows("select id, snapshot_date, a_v, b_v from pit_plain_wide where b_v = '2' order by 1, 2") == [
        ("both", date(2026, 1, 3), "1", "2"),
        ("both", date(2026, 1, 4), "1", "2"),
        ("only_b", date(2026, 1, 3), None, "2"),
    ]


def test_keep(vault):
    def active(name):
        return [str(each) for each in snapshots(vault, name, "is_active", "snapshot_date")]

    assert active("month_ends") == ["2025-11-30", "2025-12-31", "2026-01-31"]
    assert active("tiers") == [
        "2024-12-31",
        "2025-11-30",
        "2025-12-31",
        "2026-01-04",
        "2026-01-11",
        "2026-01-13",
        "2026-01-14",
    ]


def test_periods_and_flags(vault):
    assert (
        snapshots(vault, "weekly")
        == snapshots(vault, "weekly", "is_end_of_week")
        == [end_of(4), end_of(11), end_of(18)]
    )
    assert vault.rows(
        "select is_end_of_month, is_end_of_quarter, is_end_of_year, is_latest from snap_monthly order by sdts"
    ) == [
        (True, True, True, False),
        (True, False, False, False),
        (True, False, False, False),
        (True, True, False, True),
    ]
    assert snapshots(vault, "listed") == [
        datetime(2026, 3, 31, 23, 59, 59, 999999),
        datetime(2026, 6, 30, 12),
        datetime(2026, 6, 30, 22),
    ]


def test_without_an_end_the_running_period_counts(vault):
    now = datetime.now(UTC).replace(tzinfo=None)
    assert snapshots(vault, "running")[-2] < now < snapshots(vault, "running")[-1]
    assert snapshots(vault, "not_begun") == []


def test_a_day_ends_at_local_midnight_across_clock_changes(vault):
    assert [f"{sdts:%d %T.%f}" for sdts in snapshots(vault, "berlin")] == ["28 22:59:59.999999", "29 21:59:59.999999"]
    assert [f"{sdts:%d %R}" for sdts in snapshots(vault, "havana")] == ["02 03:59", "03 04:59"]
    assert snapshots(vault, "hourly", column="snapshot_date") == [date(2026, 10, 25)] * 25
    assert snapshots(vault, "hourly", "is_end_of_week") == [datetime(2026, 10, 25, 22, 59, 59, 999999)]


def test_a_new_snapshot_is_added_and_an_expired_one_removed_and_nothing_else(vault):
    vault.edit("end: 2026-01-04", "end: 2026-01-05")
    counts = vault.run(["snap_daily", "pit_plain"]).metadata["pit_plain"]
    assert [counts[name] for name in ("rows_added", "rows_changed", "rows_deleted", "rebuilt")] == [5, 0, 4, False]
    assert days(vault, "plain", "both") == [2, 3, 4, 5]
    carried = vault.rows("select * from pit_plain order by sdts, hk_thing")
    vault.run(["pit_plain"], full_refresh=True)
    assert vault.rows("select * from pit_plain order by sdts, hk_thing") == carried
