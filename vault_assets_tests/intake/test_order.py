"""A key's rows apply in the order of the source's log, whatever their clocks say."""

from datetime import UTC, datetime
from itertools import permutations

import pytest

from vault_assets_tests.harness import day
from vault_assets_tests.intake.events import MS, event, lines, row
from vault_assets_tests.intake.inbox import Inbox

COLUMNS = "id: integer, value: text"
DAY = 24 * 60
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()


def feed(folder, name="debezium", columns=COLUMNS, settings=""):
    return Inbox(folder, columns, "changes", settings=f"feed: {name}, {settings}")


def in_every_order(tmp_path, files, make=feed):
    """An inbox for each order in which the files can arrive, one run each."""
    for number, names in enumerate(permutations(files)):
        inbox = make(tmp_path / str(number))
        for name in names:
            inbox.take({name: files[name]})
        yield inbox


def binlog(op, minute, value, file=1, pos=4, id=1):
    return event(op, minute, row(id, value), file=f"mysql-bin.{file:06}", pos=pos, row=0)


def test_rows_at_one_position_apply_line_by_line(tmp_path):
    place = {"file": "mysql-bin.000001", "pos": 4, "row": 0}
    events = [event("c", 0, row(id, "old"), **place) for id in range(200)]
    events += [event("u", 0, row(id, "new"), **place) for id in range(0, 200, 2)]
    events += [event("d", 0, before=row(id, None), **place) for id in range(1, 200, 2)]
    assert feed(tmp_path).take({"a.jsonl": lines(*events)}).current() == [(id, "new") for id in range(0, 200, 2)]


def test_a_snapshot_read_stands_at_its_place_in_the_log(tmp_path):
    reads = lines(*(event("r", 10, row(id, "70"), lsn=1000) for id in (1, 2)))
    changes = lines(event("u", 1, row(1, "510"), lsn=1050), event("d", 1, before=row(2, None), lsn=1060))
    for inbox in in_every_order(tmp_path, {"b.jsonl": reads, "a.jsonl": changes}):
        assert (inbox.problem, inbox.current()) == ("", [(1, "510")])
        assert inbox.history(1) == [("70", day(5, 10, 10)), ("510", day(5, 10, 10))]


def test_a_snapshot_that_takes_hours_is_no_restart(tmp_path):
    reads = lines(event("r", 0, row(2, "a"), lsn=1000), event("r", 600, row(1, "read"), lsn=1000))
    for inbox in in_every_order(tmp_path, {"a.jsonl": reads, "b.jsonl": lines(event("u", 1, row(1, "new"), lsn=1050))}):
        assert (inbox.problem, inbox.current()[0]) == ("", (1, "new"))


def test_transactions_that_were_open_during_postgresqls_snapshot_follow_it(tmp_path):
    files = {
        "a.jsonl": lines(*(event("r", 1, row(id, "read"), lsn=500, sequence='[null,"500"]') for id in (1, 2))),
        "b.jsonl": lines(event("u", 0.9, row(1, "first"), lsn=480, sequence='[null,"480"]')),
        "c.jsonl": lines(event("u", 0.95, row(2, "second"), lsn=470, sequence='["510","470"]')),
    }
    for inbox in in_every_order(tmp_path, files):
        assert inbox.current() == [(1, "first"), (2, "second")]


def test_an_update_that_waited_for_a_lock_is_the_last(tmp_path):
    events = lines(binlog("u", 0.1, "overwritten", pos=100), binlog("u", 0, "last", pos=200))
    assert feed(tmp_path).take({"a.jsonl": events}).current() == [(1, "last")]


def test_airbytes_rows_follow_the_log(tmp_path):
    def record(second, position, value):
        cdc = {"updated_at": f"2026-01-05T10:00:0{second}Z", "log_file": "bin.000001", "log_pos": position}
        data = row(1, value) | {f"_ab_cdc_{name}": each for name, each in cdc.items()}
        return {"_airbyte_extracted_at": MS, "_airbyte_data": data}

    inbox = feed(tmp_path, "airbyte").take({"a.jsonl": lines(record(1, 1000.0, "last"), record(5, 999.0, "old"))})
    assert inbox.current() == [(1, "last")]


def test_dms_changes_follow_its_full_load_and_each_other(tmp_path):
    files = {
        "LOAD00000001.csv": "2026-01-05 10:10:00.000000,1,70\n2026-01-05 10:10:00.000000,2,70\n",
        "20260105-101500000.csv": "U,2026-01-05 10:01:05.000000,1,9\nU,2026-01-05 10:01:00.000000,1,510\n"
        "D,2026-01-05 10:02:00.000000,2,\n",
    }
    for inbox in in_every_order(tmp_path, files, lambda folder: feed(folder, "dms")):
        assert (inbox.problem, inbox.current()) == ("", [(1, "510")])


def test_a_longer_number_in_a_log_files_name_is_later(tmp_path):
    events = lines(binlog("u", 0, "newer", file=1_000_000), binlog("u", 0, "older", file=999_999, pos=9000))
    assert feed(tmp_path).take({"a.jsonl": events}).current() == [(1, "newer")]


OLD_LOG = lines(binlog("c", 0, "other", file=7, id=2), binlog("u", DAY - 1, "old log", file=8))
NEW_LOG = lines(binlog("u", DAY, "new log"))


def test_a_log_that_starts_again_is_held_until_a_person_says_so(tmp_path):
    for inbox in in_every_order(tmp_path, {"2026-01-05.jsonl": OLD_LOG, "2026-01-06.jsonl": NEW_LOG}):
        assert "log started again" in inbox.problem
        assert inbox.follow("accept").current()[0] == (1, "new log")
        inbox.take({"2026-01-07.jsonl": lines(binlog("u", 2 * DAY, "later", pos=9, id=2))})
        assert (inbox.problem, inbox.current()) == ("", [(1, "new log"), (2, "later")])


def test_a_log_that_starts_again_within_a_file_or_with_a_truncation(tmp_path):
    inbox = feed(tmp_path).take({"a.jsonl": OLD_LOG + lines(event("t", DAY, file="mysql-bin.000001", pos=4))})
    assert "log started again" in inbox.problem
    assert (inbox.follow("accept").problem, inbox.current()) == ("", [])


def test_positions_that_only_look_like_a_restart(tmp_path):
    inbox = feed(tmp_path).take({"2026-01-05.jsonl": OLD_LOG, "2026-01-06.jsonl": NEW_LOG})
    inbox.decide("accept", "2026-01-06.jsonl", same_log=True)
    assert (inbox.problem, inbox.current()[0]) == ("", (1, "old log"))


def test_a_position_that_counts_for_each_key_alone(tmp_path):
    inbox = Inbox(tmp_path, f"{COLUMNS}, version: integer", "changes", settings="position: [version]")
    files = {"2026-01-01.csv": "1,a,8\n", "2026-01-02.csv": "2,b,1\n1,c,9\n", "2026-01-03.csv": "2,d,2\n"}
    inbox.take({name: f"id,value,version\n{rows}" for name, rows in files.items()})
    assert (inbox.problem, inbox.current()) == ("", [(1, "c"), (2, "d")])


@pytest.mark.parametrize("names", [["a.csv", "a.csv"], ["2025-11-02.csv", "2025-11-03.csv"]])
def test_rows_in_the_hour_that_the_clocks_repeat(tmp_path, names):
    settings = "time: at, sequence: [n], timezone: America/Chicago"
    inbox, files = Inbox(tmp_path, f"{COLUMNS}, at: timestamp, n: integer", "changes", settings=settings), {}
    for name, line in zip(names, ["1,two,2025-11-02 01:50,2\n", "1,three,2025-11-02 01:10,3\n"], strict=True):
        files[name] = files.get(name, "id,value,at,n\n") + line
    assert "`position: [n]`" in inbox.take(files).problem
    inbox.vault.edit("sequence: [n]", "position: [n]")
    assert (inbox.take().problem, inbox.current()) == ("", [(1, "three")])


@pytest.mark.parametrize("kind", ["events", "snapshot", "changes"])
def test_two_readings_at_a_repeated_local_time_are_not_taken_for_one(tmp_path, kind):
    inbox = Inbox(tmp_path, "at: timestamp, value: integer", kind, "at", "timezone: Europe/Berlin")
    inbox.take({"2025-10-27.csv": "at,value\n2025-10-26 02:00,5\n2025-10-26 02:00,5\n"})
    assert "with their offsets" in inbox.problem
    inbox.take({"2025-10-27.csv": "at,value\n2025-10-26 02:00+02:00,5\n2025-10-26 02:00+01:00,5\n"})
    assert (inbox.problem, inbox.current('hour("at")')) == ("", [(0,), (1,)])


def test_a_path_and_a_value_take_the_same_pass_of_a_repeated_hour(tmp_path):
    inbox = Inbox(tmp_path, "id: text, value: timestamp", settings="timezone: Europe/Berlin")
    inbox.take({"2025-10-26T0230.csv": "id,value\n1,2025-10-26 02:30\n"})
    assert inbox.rows("value, _delivered_at") == [(datetime(2025, 10, 26, 0, 30),) * 2]


def test_numbered_files_that_are_copied_out_of_turn(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.drop("export_week_02.csv", "id,value\n1,two\n", modified=NOON)
    inbox.drop("export_week_01.csv", "id,value\n1,one\n", modified=NOON + 5)
    assert (inbox.take().current(), "export_week_01.csv is held" in inbox.problem) == ([("1", "two")], True)
    assert (inbox.follow("accept", time=day(1)).problem, inbox.history("1", "value")) == ("", [("one",), ("two",)])


def keys(ids):
    return "id,value\n" + "".join(f"{id},a\n" for id in ids)


@pytest.mark.parametrize("pause_at", [len(keys(range(60))), len(keys(range(10))), len(keys(range(60))) + 2])
def test_a_file_whose_writer_paused_corrects_its_own_beginning(tmp_path, pause_at):
    inbox, whole = Inbox(tmp_path), keys(range(100))
    for seconds, content in ((0, whole.replace("\n0,a", "\n0,b")), (86_400, whole[:pause_at]), (86_460, whole)):
        inbox.drop("crm.csv", content, modified=NOON + seconds)
        inbox.take()
    assert (inbox.problem, [status for _, status in inbox.statuses]) == ("", ["loaded", "replaced", "loaded"])
    assert inbox.history("99", "_is_deleted") == [(False,)]


def test_a_file_that_grows_by_new_keys_is_a_new_delivery(tmp_path):
    inbox = Inbox(tmp_path)
    for seconds, ids in enumerate([range(5), range(1, 5), range(1, 6)]):
        inbox.drop("crm.csv", keys(ids), modified=NOON + seconds)
        inbox.take()
    assert [status for _, status in inbox.statuses] == ["loaded"] * 3


def test_a_changed_key_keeps_the_values_that_were_not_sent_again(tmp_path):
    marker = "__debezium_unavailable_value"
    files = {
        "a.jsonl": lines(event("c", 0, row(1, "large"), lsn=1), event("d", 1, before=row(1, None), lsn=2)),
        "b.jsonl": lines(event("c", 1, row(2, marker), lsn=2), event("d", 2, before=row(2, None), lsn=3), None),
        "c.jsonl": lines(event("c", 2, row(3, marker), lsn=3)),
    }
    for inbox in in_every_order(tmp_path, files):
        assert inbox.current() == [(3, "large")]


def test_where_spares_a_truncation_and_a_message_is_passed_over(tmp_path):
    events = [event("c", 0, row(1, "a"), lsn=1), event("t", 1, lsn=2), event("c", 2, row(2, "b"), lsn=3)]
    inbox = feed(tmp_path, settings="where: id is not null").take({"a.jsonl": lines(*events, event("m", 3, lsn=4))})
    inbox.take({"b.jsonl": lines(event("m", 4, lsn=5) | {"message": {"prefix": "x"}})})
    assert (inbox.problem, inbox.rejects(), inbox.current()) == ("", [], [(2, "b")])
