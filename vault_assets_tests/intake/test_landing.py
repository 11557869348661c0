import os
import threading
import time
from datetime import UTC, datetime

from vault_assets.archive.storage import Folder
from vault_assets.archive.store import Archive
from vault_assets_tests.intake.inbox import Inbox

A, B = "id,value\n1,A\n", "id,value\n1,B\n"
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()


def test_each_new_content_of_an_undated_name_is_a_later_delivery(tmp_path):
    inbox = Inbox(tmp_path)
    for content, modified in ((A, NOON), (B, NOON), (A, NOON - 99), (A, NOON + 99)):
        inbox.drop("crm.csv", content, modified=modified)
        inbox.take()
    assert inbox.rows("value, _delivered_at") == [
        (value, datetime(2026, 1, 5, 12, 0, 0, microsecond)) for microsecond, value in enumerate("ABA")
    ]


def test_undated_files_of_one_moment_are_deliveries_of_their_own(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.drop("a.csv", A, modified=NOON)
    inbox.drop("b.csv", B, modified=NOON)
    assert inbox.take().rows("value") == [("A",), ("B",)]


def test_a_touched_or_removed_file_is_no_news(tmp_path):
    inbox = Inbox(tmp_path)
    path = inbox.drop("2026-01-01.csv", A)
    inbox.take()
    os.utime(path)
    assert inbox.look().token is None
    path.unlink()
    assert inbox.look().token is None
    assert inbox.take().rows() == [("1", "A")]


def test_an_idle_look_reads_no_landed_file(tmp_path, monkeypatch):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": A})
    opened, real = [], Folder.open
    monkeypatch.setattr(Folder, "open", lambda folder, name: opened.append(name) or real(folder, name))
    assert inbox.look().token is None
    assert opened == ["ledger.json"]


def test_a_delivery_waits_for_its_marker(tmp_path):
    inbox = Inbox(tmp_path, settings="complete_when: _SUCCESS").take({"2026-01-01/a.csv": A})
    assert (inbox.rows(), inbox.look().found.waiting) == ([], {"2026-01-01/a.csv": "waiting for _SUCCESS"})
    assert len(inbox.take({"2026-01-01/b.csv": "id,value\n2,B\n", "2026-01-01/_SUCCESS": ""}).rows()) == 2


def test_undated_parts_under_one_marker_are_one_snapshot(tmp_path):
    inbox = Inbox(tmp_path, settings="complete_when: _SUCCESS")
    inbox.take({"out/a.csv": A, "out/b.csv": "id,value\n2,A\n", "out/_SUCCESS": ""}).take(
        {"out/a.csv": B, "out/_SUCCESS": ""}
    )
    assert inbox.rows("count(*) over (partition by _delivered_at)") == [(2,)] * 4


def test_a_growing_file_waits(tmp_path):
    inbox, stop = Inbox(tmp_path), threading.Event()
    inbox.drop("2026-01-01/a.csv", A)
    path = inbox.drop("2026-01-01/b.csv", "id,value\n", modified=time.time())

    def grow():
        with path.open("a", buffering=1) as file:
            while not stop.wait(0.05):
                file.write(f"{time.time_ns()},x\n")

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        assert inbox.look().found.waiting == dict.fromkeys(
            ["2026-01-01/a.csv", "2026-01-01/b.csv"], "still being written"
        )
        assert inbox.take().statuses == []
    finally:
        stop.set()
        writer.join()
    assert len(inbox.take().rows()) == path.read_text().count("\n")


def test_a_file_that_changes_while_it_is_read_is_left_for_the_next_run(tmp_path, monkeypatch):
    inbox, real = Inbox(tmp_path), Archive.keep
    inbox.drop("crm.csv", A, modified=NOON)

    def read_then_change(*arguments):
        checksum = real(*arguments)
        inbox.drop("crm.csv", B + "2,B\n", modified=NOON)
        return checksum

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "keep", read_then_change)
        assert inbox.take().statuses == []
    assert inbox.take().rows() == [("1", "B"), ("2", "B")]
