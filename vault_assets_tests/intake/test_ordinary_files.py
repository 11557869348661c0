"""A correct, ordinary file loads with no setting and no hold."""

import shutil
from datetime import date

import pytest

from vault_assets_tests.harness import day
from vault_assets_tests.intake.events import lines, row
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_deliveries import csv, ids, times


@pytest.mark.parametrize("kind", ["changes", "events"])
def test_the_increments_of_quiet_days(tmp_path, kind):
    inbox = Inbox(tmp_path, "id: text, value: text, city: {type: text, header: address.city}", kind)
    files = {
        "2026-01-01.jsonl": lines(row(1, "a") | {"address": {"city": "Ely"}}),
        "2026-01-02.csv": "",
        "2026-01-03.jsonl": "",
        "2026-01-04.json": '{"count":0,"data":[]}',
        "2026-01-05.json": "[]",
        "2026-01-06.jsonl": lines(row(2, "b") | {"address": None}),
        "2026-01-07.jsonl": lines({"id": 3, "address": {"city": "York"}}),
    }
    assert inbox.take(files).problem == ""
    assert inbox.rows() == [("1", "a", "Ely"), ("2", "b", None), ("3", None, "York")]


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("kind", ["changes", "snapshot"])
def test_files_of_every_five_minutes(tmp_path, kind, at_once):
    inbox, minutes = Inbox(tmp_path, kind=kind), [5, 10, 15, 60, 65]
    for each in minutes:
        inbox.drop(f"e_20260102_{each // 60:02}{each % 60:02}.csv", csv([1], each))
        assert at_once or inbox.take().problem == ""
    assert (inbox.take().problem, times(inbox)) == ("", [day(2, *divmod(each, 60)) for each in minutes])


@pytest.mark.parametrize("at_once", [True, False])
def test_whole_snapshots_of_every_hour(tmp_path, at_once):
    inbox = Inbox(tmp_path)
    for name, value in {"02_01": "a", "02_02": "b", "02_03": "a", "02_23": "a", "03_01": "c"}.items():
        inbox.drop(f"s_2026-01-{name}.csv", csv(range(5), value))
        assert at_once or inbox.take().problem == ""
    assert inbox.take().problem == ""
    assert inbox.history("1") == [("a", day(2, 1)), ("b", day(2, 2)), ("a", day(2, 3)), ("c", day(3, 1))]


def test_numbered_parts_stay_parts(tmp_path):
    inbox = Inbox(tmp_path).take({f"s_2026-01-02_{n:02}.csv": csv([n]) for n in range(1, 13)})
    assert (inbox.problem, len(ids(inbox)), times(inbox)) == ("", 12, [day(2)])


def test_loaded_files_show_the_order_of_day_and_month_for_good(tmp_path):
    inbox = Inbox(tmp_path, "id: text, value: date", "changes").take({"2026-01-01.csv": csv([1], "25/12/2025")})
    assert inbox.take({"2026-01-02.csv": csv([2], "02/01/2026")}).problem == ""
    inbox.decide("withdraw", "2026-01-01.csv")
    shutil.rmtree(inbox.project.cache)
    assert (inbox.take().problem, inbox.current()) == ("", [("2", date(2026, 1, 2))])


def test_loaded_files_that_disagree_on_that_order_show_nothing(tmp_path):
    files = {
        f"2026-01-0{n}.csv": csv([n], value) for n, value in enumerate(["25/12/2025", "12/25/2025", "02/01/2026"], 1)
    }
    assert "`date_format`" in Inbox(tmp_path, "id: text, value: date", "changes").take(files).problem


@pytest.mark.parametrize("accepted", [2, 3, 4])
def test_one_accept_releases_every_day_of_a_true_drop(tmp_path, accepted):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv(range(60))})
    for number in (2, 3, 4):
        inbox.take({f"2026-01-0{number}.csv": csv(range(5), number)})
    inbox.decide("accept", f"2026-01-0{accepted}.csv")
    assert [status for _, status in inbox.statuses] == ["loaded"] * 4


@pytest.mark.parametrize("has_own_row", [True, False])
def test_a_ragged_row_of_a_live_key_beside_a_deletion(tmp_path, has_own_row):
    second_day = csv([id for id in range(1, 30) if has_own_row or id != 7], "b") + "7,b,c\n"
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv(range(30)), "2026-01-02.csv": second_day})
    assert (inbox.problem, len(inbox.rejects()), ids(inbox)) == ("", 1, set(range(1, 30)))
    assert dict(inbox.current())["7"] == ("b" if has_own_row else "a")


@pytest.mark.parametrize("stamp", ["", "2026-01-05 10:00:00.000000,"])
def test_a_dms_table_that_gains_a_last_column(tmp_path, stamp):
    inbox = Inbox(
        tmp_path, "id: integer, op: text, more: {type: text, optional: true}", "changes", settings="feed: dms"
    )
    files = {
        "LOAD00000001.csv": f"{stamp}1,D\n",
        "20260105-110000000.csv": f"I,{stamp}2,b\nI,{stamp}3,c,x\n",
        "20260105-120000000.csv": f"I,{stamp}4,d,y\n",
    }
    assert inbox.take(files).problem == ""
    assert inbox.current("id, op, more") == [(1, "D", None), (2, "b", None), (3, "c", "x"), (4, "d", "y")]


def test_a_broken_cache_costs_only_time(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1])})
    inbox.intake.cache.file.write_text("not a database, and long enough to show it" * 9)
    assert (inbox.take({"2026-01-02.csv": csv([2])}).problem, ids(inbox)) == ("", {2})
