"""Histories that go wrong in this kind of tool. The cases share one vault, each under its own keys."""

from decimal import Decimal

import pytest

from vault_assets_tests.harness import END, Sandbox, day, end_of, md5, on_postgres

pytestmark = pytest.mark.conformance

MODEL = """
sources:
  x:
    kind: snapshot
    key: [id]
    columns: {id: text, value: text, price: "decimal(6,2)"}
    hubs: {thing: [id]}
  y:
    kind: changes
    key: [id]
    columns: {id: text, value: text, owner: text}
    hubs: {thing: [id], owner: [owner]}
hubs: {thing: {key: [id]}, owner: {key: [name]}}
links:
  owns: {between: [thing, owner], sources: [y], effectivity: true}
satellites:
  x: {parent: thing, source: x, columns: all}
  y: {parent: thing, source: y, columns: [value]}
snapshots:
  daily: {every: day, start: 2026-01-01, end: 2026-01-05}
pits:
  thing: {parent: thing, snapshots: daily, satellites: [x, y]}
"""
# Each key's value on days 1 to 5; "-" is absence. Day 3's file has the same bytes as day 1's.
X = {
    "flips": "A B A A A",
    "returns": "A - A - -",
    "long_gone": "- A - - A",
    "case": "mcdonald McDonald mcdonald mcdonald mcdonald",
    "price": "A,8 A,8.00 A,8 A,8.0 A,8",
    "dropped": "A A A - -",
    "corrected": "A A A A A",
    "rejected": "A B,oops A C,oops -",
}
Y = {
    1: "kept,A,\ndropped,A,\nmoves,A,X\nleaves,A,X\n",
    2: "moves,A,Y\nleaves,A,\ntwice,A,\ntwice,A,\nearly,A,\n",
    3: "moves,A,X\n",
}


def drop_x(vault, number, **instead):
    values = {key: history.split()[number - 1] for key, history in X.items()} | instead
    rows = "".join(f"{key},{value}{'' if ',' in value else ','}\n" for key, value in values.items() if value != "-")
    vault.drop(f"x/2026-01-0{number}.csv", f"id,value,price\n{rows}")


def drop_y(vault, number):
    vault.drop(f"y/2026-01-0{number}.csv", f"id,value,owner\n{Y[number]}")


@pytest.fixture(scope="module")
def vault(folder):
    """Days 1 and 3 come first, then a wrong day 4 and day 5; then day 2, day 4's correction, and a repeat."""
    vault = Sandbox(folder, MODEL)
    drop_x(vault, 1), drop_x(vault, 3), drop_y(vault, 1), drop_y(vault, 3)
    vault.run()
    drop_x(vault, 4, corrected="B", mistyped="A"), drop_x(vault, 5)
    vault.in_order = vault.run()
    assert vault.value("select count(*) from hub_thing where id = 'mistyped'") == 1
    drop_x(vault, 2), drop_x(vault, 4), drop_y(vault, 2)
    vault.run(["source/x", "source/y", "stg_x_changes", "stg_y_changes", "hub_thing", "sat_y", "pit_thing"])
    vault.late = vault.run(checks=True)
    return vault


def changes(vault, key, source="x"):
    rows = vault.rows(f"select ldts, change, value from stg_{source}_changes where id = '{key}' order by 1")
    return [(ldts.day, change, value) for ldts, change, value in rows]


def satellite(vault, key, name="x"):
    rows = vault.rows(f"select ldts, value, is_deleted from sat_{name} where hk_thing = uuid '{md5(key)}' order by 1")
    return [(ldts.day, "deleted" if is_deleted else value) for ldts, value, is_deleted in rows]


def pit(vault, key):
    return vault.column(f"""
        select case when sat.is_deleted then 'deleted' else sat.value end
        from pit_thing pit join sat_x sat on sat.hk_thing = pit.hk_sat_x and sat.ldts = pit.ldts_sat_x
        where pit.hk_thing = uuid '{md5(key)}' order by pit.sdts""")


def test_a_late_value_between_two_equal_ones(vault):
    assert changes(vault, "flips") == [(1, "add", "A"), (2, "change", "B"), (3, "change", "A")]
    assert satellite(vault, "flips") == [(1, "A"), (2, "B"), (3, "A")]
    assert pit(vault, "flips") == ["A", "B", "A", "A", "A"]


def test_a_key_goes_and_returns(vault):
    assert changes(vault, "long_gone") == [(2, "add", "A"), (3, "delete", "A"), (5, "add", "A")]
    assert pit(vault, "long_gone") == ["A", "deleted", "deleted", "A"]
    assert vault.column("select sdts from pit_thing_wide where id = 'long_gone' order by 1") == [end_of(2), end_of(5)]


def test_a_file_with_an_older_ones_bytes_is_loaded(vault):
    landing = vault.root / "landing" / "x"
    assert (landing / "2026-01-03.csv").read_bytes() == (landing / "2026-01-01.csv").read_bytes()
    assert satellite(vault, "returns") == [(1, "A"), (2, "deleted"), (3, "A"), (4, "deleted")]


def test_values_are_compared_as_their_type(vault):
    assert vault.rows("select change, price from stg_x_changes where id = 'price'") == [("add", Decimal(8))]
    assert satellite(vault, "case") == [(1, "mcdonald"), (2, "McDonald"), (3, "mcdonald")]


def test_an_identical_row_twice_is_one(vault):
    assert changes(vault, "twice", "y") == [(2, "add", "A")]


def test_an_increment_leaves_other_keys_alive(vault):
    assert vault.rows("select value, ldts from stg_y_current where id = 'kept'") == [("A", day(1))]


def test_only_the_dropping_sources_satellite_shows_the_deletion(vault):
    assert satellite(vault, "dropped") == [(1, "A"), (4, "deleted")]
    assert satellite(vault, "dropped", "y") == [(1, "A")]


def test_a_relationship_moves_and_ends(vault):
    periods = vault.rows("""
        select thing.id, owner.name, sat.ldts, sat.ledts
        from sat_owns_effectivity_history sat
        join link_owns link on link.hk_owns = sat.hk_owns
        join hub_thing thing on thing.hk_thing = link.hk_thing
        join hub_owner owner on owner.hk_owner = link.hk_owner
        where not sat.is_deleted and sat.rsrc = 'y' order by 1, 3""")
    assert periods == [
        ("leaves", "X", day(1), day(2)),
        ("moves", "X", day(1), day(2)),
        ("moves", "Y", day(2), day(3)),
        ("moves", "X", day(3), END),
    ]


def test_a_correction_leaves_no_trace(vault):
    assert satellite(vault, "corrected") == [(1, "A")]
    assert vault.rows("select value, ldts from stg_x_current where id = 'corrected'") == [("A", day(1))]
    for table in ("hub_thing", "sat_x", "pit_thing"):
        assert vault.rows(f"select * from {table} where hk_thing = uuid '{md5('mistyped')}'") == []


def test_a_key_dated_before_another_sources_newest_load(vault):
    assert vault.rows("select ldts, rsrc from hub_thing where id = 'early'") == [(day(2), "y")]


def test_a_key_whose_row_is_rejected_keeps_its_state(vault):
    assert changes(vault, "rejected") == [(1, "add", "A"), (5, "delete", "A")]
    assert vault.rows("select file, line, text from rejects order by 1") == [
        ("2026-01-02.csv", 8, "rejected,B,oops"),
        ("2026-01-04.csv", 6, "rejected,C,oops"),
    ]
    assert vault.late.failed_checks == {"source/x:no_rejected_rows"}


def test_the_history_view_holds_the_current_copy(vault):
    current = "select id, value, ldts from stg_x_{} order by 1"
    assert vault.rows(current.format("history where is_current")) == vault.rows(current.format("current"))


def test_data_in_time_order_only_inserts_and_late_data_rewinds(vault):
    for table in ("stg_x_changes", "hub_thing", "sat_x"):
        counts = vault.in_order.metadata[table]
        assert (counts["rows_changed"], counts["rows_deleted"], counts["rewound_days"]) == (0, 0, 0)
        assert counts["rows_added"] > 0
    assert vault.late.metadata["sat_x"]["rewound_days"] == 3


def test_a_repeat_and_a_full_refresh_change_nothing(vault):
    """The full refresh is also the same deliveries loaded in one run."""
    before = vault.tables()
    assert vault.run().written == set()
    assert "sat_x" in vault.run(full_refresh=True).written
    assert vault.tables() == before


def test_tables_emptied_or_dropped_by_hand_are_refilled(vault):
    before = vault.tables()
    for statement in (
        "delete from sat_x",
        "drop table sat_y" + (" cascade" if on_postgres() else ""),
        "delete from pit_thing",
        "delete from stg_y_changes",
    ):
        vault.rows(statement)
    vault.run(["hub_thing"])
    vault.run()
    assert vault.tables() == before
