"""Multi-active satellites, driving keys, non-historised links, bridges, and PITs over the user's own models."""

from datetime import datetime

import pytest

from vault_assets_tests.harness import Sandbox, day, end_of, md5

pytestmark = pytest.mark.conformance

MODEL = """
names: {ldts: loaded, ledts: ended, sdts: as_of, rsrc: from, is_active: on}
sources:
  phones:
    kind: snapshot
    key: [person, type]
    columns: {person: text, type: text, number: text, forgotten: text}
    hubs: {person: [person]}
  lines:
    kind: events
    key: [order, line]
    columns: {order: text, line: integer, person: text, amount: integer}
    hubs: {order: [order], person: [person]}
  staff:
    kind: snapshot
    key: [person]
    columns: {person: text, boss: text, desk: text}
    hubs: {person: [person], boss: {hub: person, columns: [boss]}}
hubs: {person: {key: [person]}, order: {key: [order]}}
links:
  bought: {between: [order, person], sources: [lines]}
  line: {between: [order, person], sources: [lines], columns: [amount]}
  reports_to: {between: [person, boss], sources: [staff], effectivity: true}
satellites:
  phones: {parent: person, source: phones, columns: [number], multi_active: [type]}
  buyer: {parent: bought, source: lines, columns: [], driving_key: [order]}
  team_desk: {parent: boss, source: staff, columns: [desk]}
snapshots:
  daily: {every: day, start: 2026-01-01, end: 2026-01-04}
  own: {model: as_of_dates, column: as_of_date, trigger: is_active}
pits:
  person:
    parent: person
    snapshots: daily
    satellites: [phones, {model: sat_score, key: hk, ldts: load_datetime}]
  reports_to: {parent: reports_to, snapshots: daily, satellites: [reports_to_effectivity]}
  foreign:
    parent: {model: old_hub, key: old_hk, ldts: load_datetime}
    snapshots: own
    satellites: [{model: old_sat, key: old_hk, ldts: load_datetime}]
bridges:
  chain:
    hub: order
    links: [bought, {link: reports_to, from: person}, {link: reports_to, from: person, as: next}]
    snapshots: daily
"""
PHONES = {
    1: "ann,home,1,\nann,work,2,\nbob,home,x,\ncy,home,1,\n",
    2: "ann,work,2,\nann,home,1,\nbob,work,x,\n",
    3: "ann,home,1,\nbob,work,x,\n",
}
LINES = {1: "o1,1,ann,5\no1,2,ann,6\no2,1,ann,1\n", 2: "o1,3,bob,7\no2,2,,1\n"}
STAFF = {1: "ann,bob,1\nbob,cy,1\ncy,dee,1\neve,bob,2\n", 4: "ann,bob,1\nbob,cy,1\neve,bob,2\n"}


def values(vault, name, columns, rows):
    vault.write(f"models/marts/{name}.sql", f"select * from (values {rows}) as t ({columns})")


@pytest.fixture(scope="module")
def vault(folder):
    vault = Sandbox(folder, MODEL)
    for source, header, days in (
        ("phones", "person,type,number,forgotten", PHONES),
        ("lines", "order,line,person,amount", LINES),
        ("staff", "person,boss,desk", STAFF),
    ):
        for number, rows in days.items():
            vault.drop(f"{source}/2026-01-0{number}.csv", f"{header}\n{rows}")
    values(
        vault,
        "as_of_dates",
        "as_of_date, is_active",
        "(date '2026-01-01', true), (date '2026-01-02', false), (date '2026-01-03', true)",
    )
    values(vault, "old_hub", "old_hk, load_datetime", "('AB12', date '2026-01-01'), ('CD34', date '2026-01-01')")
    values(
        vault, "old_sat", "old_hk, load_datetime, v", "('0000', date '0001-01-01', 0), ('AB12', date '2026-01-02', 1)"
    )
    values(vault, "sat_score", "hk, load_datetime, score", f"(uuid '{md5('ann')}', date '2026-01-03', 9)")
    vault.outcome = vault.run(checks=True)
    return vault


def phones(vault, person):
    rows = vault.rows(f"""
        select loaded, "type", ended from sat_phones_history where hk_person = uuid '{md5(person)}' order by 1, 2""")
    return [(loaded.day, type, ended.day) for loaded, type, ended in rows]


def test_a_set_is_written_whole_and_reordering_is_no_change(vault):
    assert phones(vault, "ann") == [(1, "home", 3), (1, "work", 3), (3, "home", 31)]
    assert phones(vault, "bob") == [(1, "home", 2), (2, "work", 31)]


def test_an_emptied_set_gives_one_deletion(vault):
    assert phones(vault, "cy") == [(1, "home", 2), (2, None, 31)]


def test_the_wide_view_keeps_its_grain(vault):
    assert vault.rows("select as_of, score_score from pit_person_wide where person = 'ann' order by 1") == [
        (end_of(1), None), (end_of(2), None), (end_of(3), 9), (end_of(4), 9)
    ]  # fmt: skip
    assert (
        vault.rows("select person_person, boss_person from pit_reports_to_wide where person_person = 'cy'")
        == [("cy", "dee")] * 3
    )


def test_the_newest_row_of_a_driving_key_decides_even_with_a_null_member(vault):
    assert set(vault.rows("""select hk_bought, loaded, is_deleted from sat_buyer where "from" = 'lines'""")) == {
        (md5("o1||ann"), day(1), False),
        (md5("o1||ann"), day(2), True),
        (md5("o1||bob"), day(2), False),
        (md5("o2||ann"), day(1), False),
        (md5("o2||ann"), day(2), True),
    }


def test_a_non_historised_link_has_a_row_for_each_event(vault):
    assert vault.rows(
        f"select hk_line, line, amount from link_line where hk_order = uuid '{md5('o1')}' order by 2"
    ) == [
        (md5("o1||ann||1"), 1, 5),
        (md5("o1||ann||2"), 2, 6),
        (md5("o1||bob||3"), 3, 7),
    ]


def test_a_bridge_follows_only_what_is_alive(vault):
    walks = f"""
        select as_of, hk_person, hk_boss, hk_next_boss from bridge_chain
        where hk_order = uuid '{md5("o1")}' order by 1"""
    assert vault.rows(walks) == [
        (end_of(1), *map(md5, ("ann", "bob", "cy"))),
        (end_of(2), *map(md5, ("bob", "cy", "dee"))),
        (end_of(3), *map(md5, ("bob", "cy", "dee"))),
    ]


def test_checks_warn_of_what_the_model_loses(vault):
    assert vault.outcome.failed_checks == {
        "stg_phones_current:stg_phones_current_rebuilds",  # no table holds `forgotten`
        "stg_staff_current:stg_staff_current_rebuilds",  # bob's team has two desks
        "sat_team_desk:sat_team_desk_rows_agree",
    }
    assert vault.outcome.checks["stg_phones_current:stg_phones_current_rebuilds"].description.endswith(
        "holds: forgotten. Add them to a satellite to keep their history."
    )


def test_a_pit_over_another_tools_vault_is_right_after_a_late_row(vault):
    pointers = "select old_hk, as_of, hk_sat_old_sat, loaded_sat_old_sat from pit_foreign order by 1, 2"
    ghost = ("0000", datetime(1, 1, 1))
    before = [("AB12", end_of(1), *ghost), ("AB12", end_of(3), "AB12", day(2)), ("CD34", end_of(1), *ghost)]
    assert vault.rows(pointers) == [*before, ("CD34", end_of(3), *ghost)]

    rows = "('0000', date '0001-01-01', 0), ('AB12', date '2026-01-02', 1), ('CD34', date '2026-01-02', 2)"
    values(vault, "old_sat", "old_hk, load_datetime, v", rows)
    counts = vault.run("old_sat*").metadata["pit_foreign"]
    assert (counts["rows_changed"], counts["rebuilt"]) == (1, False)
    assert vault.rows(pointers) == [*before, ("CD34", end_of(3), "CD34", day(2))]
    assert vault.rows("select old_hk, old_sat_v from pit_foreign_wide order by 1") == [("AB12", 1), ("CD34", 2)]
