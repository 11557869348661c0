"""Bad rows are rejected, and bad deliveries held."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest

from vault_assets import VaultError
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_formats import workbook

COLUMNS = "id: integer, n: integer"


def numbered(*ids):
    return "id,n\n" + "".join(f"{id},1\n" for id in ids)


def test_a_rejected_row_keeps_its_line_and_text(tmp_path):
    content = 'Title\nid,n,note\n1,1,"two\nlines"\n\n2,1.5,"x, y"\n ,3,\n4,1,\n4,2,\n5,1,a\n5,1,b\n6,1,\n7,1,\n'
    inbox = Inbox(tmp_path, COLUMNS).take({"a.csv": content})
    assert inbox.rows() == [(1, 1), (5, 1), (6, 1), (7, 1)]
    assert inbox.rejects() == [
        (6, "column 'n': the value does not fit integer", "2,1.5"),
        (7, "the key is blank", " ,3"),
        (8, "the snapshot has different rows for this key", "4,1"),
        (9, "the snapshot has different rows for this key", "4,2"),
    ]


def test_an_impossible_row_time_is_rejected(tmp_path):
    inbox = Inbox(tmp_path, "id: integer, at: timestamp", "changes", settings="time: at")
    times = ["", "1900-01-01", "9999-12-31", "2026-01-01", "1950-01-01", "2026-01-02"]
    inbox.take({"a.csv": "id,at\n" + "".join(f"{id},{at}\n" for id, at in enumerate(times))})
    assert inbox.rows("id") == [(3,), (4,), (5,)]


def test_a_deletion_needs_no_readable_values(tmp_path):
    inbox = Inbox(tmp_path, f"{COLUMNS}, op: text", "changes", settings="deleted_when: {column: op, values: [D]}")
    assert inbox.take({"a.csv": "id,n,op\n1,-,D \n"}).rows("id, _is_deleted") == [(1, True)]


def test_of_an_event_sent_twice_the_first_in_time_stands(tmp_path):
    inbox = Inbox(tmp_path, COLUMNS, "events").take({"2026-01-02.csv": "id,n\n1,2\n2,1\n2,1\n"})
    assert inbox.rejects() == []
    inbox.take({"2026-01-01.csv": "id,n\n1,1\n"}).take({"2026-01-03.csv": "id,n\n1,1\n2,3\n"})
    assert [(line, text) for line, _, text in inbox.rejects()] == [(2, "1,2"), (3, "2,3")]
    assert [text for _, _, text in inbox.decide("withdraw", "2026-01-01.csv").rejects()] == ["1,1", "2,3"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", 'id,n,x\n1,1,"a\nb"\n\n2,1', "line 5: the row has fewer fields"),
        ("a.csv", 'id,n\n1,1\n2,"1', "line 3: a quote is not closed"),
        ("a.csv", 'id,n\n1,1\n2,"1\n' + "3,1\n" * 10**6, "line 3: "),
        ("a.csv", "id\n1\n", "the header lacks 'n'"),
        ("a.csv", "id,n,N\n1,1,2\n", "the header has 'n' twice"),
        ("a.csv", "<html>Sign in</html>", "no header"),
        ("a.csv.gz", gzip.compress(numbered(*range(9999)).encode())[:-99], "cut off"),
        ("a.jsonl", '{"id": 1, "n": 1}\n{"id": 2', "line 2: not one whole JSON object"),
        ("a.jsonl", '{"id": 1, "n": 1, "N": 2}', "'n' is there twice"),
        ("a.parquet", "PAR1 and no more", "not a whole Parquet file"),
        ("a.xlsx", workbook(A=[["id", "n"]])[:-99], "not a whole workbook"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_held_and_cannot_be_accepted(tmp_path, name, content, cause):
    inbox = Inbox(tmp_path, COLUMNS).take({"2026-01-01.csv": numbered(1), f"2026-01-02/{name}": content})
    assert f"s/2026-01-02/{name} is held" in inbox.problem
    assert cause in inbox.problem
    assert inbox.rows() == [(1, 1)]
    with pytest.raises(VaultError, match="cannot be loaded as it is"):
        inbox.decide("accept", name)
    assert inbox.decide("withdraw", name).problem == ""


@pytest.mark.parametrize(
    ("kind", "name", "content", "cause"),
    [
        ("snapshot", "2026-01-02.csv", "id,n\n", "the snapshot is empty"),
        ("snapshot", "2026-01-02.csv", numbered(*range(19), "x"), "line 21: key column 'id'"),
        ("snapshot", "2026-01-02.csv", numbered(*range(9)), "would delete 11 of 20 keys"),
        ("changes", "2026-01-02.csv", "id,n\n1,1\n2,x\n3,x\n", "most of its rows are rejected (2 of 3); line 3"),
        ("changes", "2099-01-01.csv", numbered(1), "dated in the future"),
        ("changes", "2026-01-01.csv", numbered(*range(11, 40)), "drops 11 of the 20 keys"),
    ],
    ids=range(6),
)
def test_a_suspect_delivery_is_held_until_accepted(tmp_path, kind, name, content, cause):
    inbox = Inbox(tmp_path, COLUMNS, kind).take({"2026-01-01.csv": numbered(*range(20))}).take({name: content})
    assert cause in inbox.problem
    assert inbox.statuses == [("2026-01-01.csv", "loaded"), (name, "held")]
    assert inbox.look().token is None
    assert inbox.decide("accept", f"landing/s/{name}").statuses[-1] == (name, "loaded")
    assert {decision.action for decision in inbox.intake.archive.ledger().decisions} == {"accept"}


@pytest.mark.parametrize(("before", "after", "settings"), [(20, 10, ""), (19, 1, ""), (100, 11, "max_shrink: 0.9")])
def test_a_snapshot_may_shrink_within_bounds(tmp_path, before, after, settings):
    files = {"2026-01-01.csv": numbered(*range(before)), "2026-01-02.csv": numbered(*range(after))}
    assert len(Inbox(tmp_path, COLUMNS, settings=settings).take(files).rows()) == before + after


def test_a_future_delivery_is_due_when_its_time_comes(tmp_path):
    later = datetime.now(UTC) + timedelta(days=3)
    inbox = Inbox(tmp_path, COLUMNS).take({f"{later:%F}.csv": numbered(1)})
    assert inbox.look().token is None
    assert inbox.look(later).token


def test_a_broken_part_holds_its_whole_delivery_and_a_broken_correction_leaves_the_old_one(tmp_path):
    inbox = Inbox(tmp_path, COLUMNS).take({"2026-01-01/a.csv": numbered(1), "2026-01-01/b.csv": "id"})
    assert inbox.rows() == []
    assert sorted(inbox.take({"2026-01-01/b.csv": numbered(2)}).rows("id")) == [(1,), (2,)]
    assert sorted(inbox.take({"2026-01-01/a.csv": "id", "2026-01-01/b.csv": numbered(3)}).rows("id")) == [(1,), (2,)]


def test_withdrawing_a_correction_brings_back_what_it_replaced(tmp_path):
    inbox = Inbox(tmp_path, COLUMNS).take({"2026-01-01.csv": numbered(1)}).take({"2026-01-01.csv": numbered(2)})
    assert inbox.decide("withdraw", "s/2026-01-01.csv").rows("id") == [(1,)]
    assert inbox.decide("withdraw", "s/2026-01-01.csv").rows("id") == []
    assert inbox.decide("accept", "s/2026-01-01.csv").rows("id") == [(2,)]


def test_a_file_of_no_known_format_is_a_problem_until_it_is_removed(tmp_path):
    inbox = Inbox(tmp_path, COLUMNS).take({"old.doc": "x"})
    assert "s/old.doc is held: not a known format" in inbox.problem
    assert inbox.look().token is None
    (inbox.project.root / "landing/s/old.doc").unlink()
    assert inbox.look().token
    assert inbox.take().problem == ""
