"""Given these files, treated as people treat landing folders, these are the source's rows."""

import gzip
import shutil
import time
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from vault_assets import VaultError
from vault_assets.intake.typing import files, small_files
from vault_assets_tests.harness import day
from vault_assets_tests.intake.inbox import Inbox

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()


def csv(ids, value="a"):
    return "id,value\n" + "".join(f"{id},{value}\n" for id in ids)


def ids(inbox):
    return {int(id) for id, _ in inbox.current()}


def values(inbox):
    return {value for _, value in inbox.current()}


def times(inbox):
    return sorted({file.delivered_at.replace(tzinfo=None) for file in inbox.details.files if file.status == "loaded"})


def test_a_backfill_leaves_later_snapshots_loaded(tmp_path):
    inbox = Inbox(tmp_path).take({f"2026-01-0{n}.csv": csv(range(30), n) for n in (1, 2, 3)}).clear()
    inbox.take({"2025-01-01.csv": csv(range(70), "old")})
    assert (ids(inbox), values(inbox), len(times(inbox))) == (set(range(30)), {"3"}, 3)
    assert len(times(inbox.follow("accept"))) == 4
    assert (ids(inbox), values(inbox), inbox.problem) == (set(range(30)), {"3"}, "")


def test_a_column_that_a_loaded_file_lacks_stops_the_source_also_without_the_cache(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1])})
    inbox.vault.edit("value: text", "value: text, more: text")
    shutil.rmtree(inbox.project.cache)
    assert "s/2026-01-01.csv was loaded, but would be unloaded" in inbox.take().summary.stopped
    inbox.vault.edit("more: text", "more: {type: text, optional: true}")
    assert (inbox.take().problem, inbox.rows()) == ("", [("1", "a", None)])


@pytest.mark.parametrize(
    ("setting", "row"),
    [
        ("format: {decimal: ','}", (1250.0, day(1))),
        ("timezone: Europe/Berlin", (1.25, datetime(2025, 12, 31, 23))),
        ("files: '{year}-{day}-{month}_{hour}.csv'", (1.25, day(1, 7))),
    ],
)
def test_a_setting_that_reads_a_loaded_file_differently_waits_for_confirmation(tmp_path, setting, row):
    inbox = Inbox(tmp_path, "id: text, value: double", settings="max_shrink: 1")
    inbox.take({"2026-01-01_07.csv": csv([1], "1.250")}).vault.edit("max_shrink: 1", setting)
    assert inbox.intake.would_stop(inbox.look().ledger) == inbox.take().summary.stopped
    assert inbox.rows("value, _delivered_at") == [(1.25, day(1))]
    assert (inbox.follow("accept").problem, inbox.rows("value, _delivered_at")) == ("", [row])


def test_retyping_a_column_needs_no_confirmation(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1], 5)})
    inbox.vault.edit("value: text", "value: integer")
    assert (inbox.take().problem, inbox.rows()) == ("", [("1", 5)])


def test_a_held_increment_stays_held_when_the_next_overwrites_it(tmp_path):
    inbox = Inbox(tmp_path, kind="changes", settings="max_shrink: 1").take(
        {"delta.csv": csv([1], "é").encode("cp1252")}
    )
    assert "delta.csv is held" in inbox.take({"delta.csv": csv([2])}).problem
    assert "delta.csv is held" in inbox.clear().take().problem
    inbox.vault.edit("max_shrink: 1", "format: {encoding: cp1252}")
    assert (inbox.take().problem, inbox.current()) == ("", [("1", "é"), ("2", "a")])


@pytest.mark.parametrize("name", ["2026-01-01.csv", "crm.csv"])
def test_a_correction_wins_over_its_moved_original(tmp_path, name):
    inbox = Inbox(tmp_path, kind="changes").take({name: csv([1], "old")})
    inbox.move(name, f"done/{name}")
    assert inbox.take({name: csv([1], "new")}).current() == [("1", "new")]
    assert (inbox.problem, len(inbox.statuses), inbox.look().token) == ("", 2, None)


def test_a_withdrawn_file_stays_so_when_it_is_moved(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1])}).decide("withdraw", "2026-01-01.csv")
    inbox.move("2026-01-01.csv", "rejected/2026-01-01.csv")
    assert inbox.take().statuses == [("2026-01-01.csv", "withdrawn")]


def test_a_compressed_file_is_no_news(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1])}).clear()
    assert len(inbox.take({"2026-01-01.csv.gz": gzip.compress(csv([1]).encode())}).statuses) == 1


def test_a_copy_of_an_old_undated_export_is_no_news_and_under_another_name_is_held(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.drop("crm.csv", csv([1], "old"), modified=NOON)
    inbox.take().drop("crm.csv", csv([1], "new"), modified=NOON + 60)
    inbox.take().take({"backup/crm.csv": csv([1], "old")})
    assert (inbox.problem, values(inbox)) == ("", {"new"})
    assert values(inbox.take({"crm_backup.csv": csv([1], "old")})) == {"new"}
    assert (inbox.follow("withdraw").problem, values(inbox)) == ("", {"new"})


def test_undated_parts_without_a_marker_are_held_until_they_have_one(tmp_path):
    files = {f"part-0000{n}.csv": csv(range(100 * n, 100 * n + 100)) for n in range(3)}
    inbox = Inbox(tmp_path, settings="max_shrink: 0.5").take(files)
    assert ("complete_when" in inbox.problem, inbox.current()) == (True, [])
    inbox.vault.edit("max_shrink: 0.5", "complete_when: _SUCCESS")
    assert (inbox.take({"_SUCCESS": ""}).problem, ids(inbox), len(times(inbox))) == ("", set(range(300)), 1)


def test_a_counter_that_could_be_a_time_is_held_until_files_says_which(tmp_path):
    files = {f"2026-01-05_{n:04}.csv": csv(range(10 * n, 10 * n + 10)) for n in range(1, 13)}
    inbox = Inbox(tmp_path, settings="max_shrink: 0.5").take(files)
    assert ("Set `files`" in inbox.problem, inbox.current()) == (True, [])
    inbox.vault.edit("max_shrink: 0.5", "files: '{year}-{month}-{day}_*.csv'")
    assert (inbox.take().problem, ids(inbox), times(inbox)) == ("", set(range(10, 130)), [day(5)])


def test_parts_wait_for_a_marker_that_is_no_older(tmp_path):
    inbox = Inbox(tmp_path, settings="complete_when: _SUCCESS")
    for name, content in {"a.csv": csv([1]), "b.csv": csv([2]), "c.csv": csv([3]), "_SUCCESS": ""}.items():
        inbox.drop(name, content, modified=NOON)
    inbox.take().take({"a.csv": csv([1], "b"), "b.csv": csv([2], "b")})
    assert (values(inbox), sorted(inbox.look().found.waiting)) == ({"a"}, ["a.csv", "b.csv"])
    assert (values(inbox.take({"c.csv": csv([3], "b"), "_SUCCESS": ""})), ids(inbox)) == ({"b"}, {1, 2, 3})


def test_an_export_that_is_done_again_under_a_new_marker_replaces_the_old_parts(tmp_path):
    inbox = Inbox(tmp_path, settings="complete_when: _SUCCESS")
    inbox.take({"2026-01-05/x1.csv": csv([1, 2]), "2026-01-05/x2.csv": csv([3]), "2026-01-05/_SUCCESS": ""}).clear()
    inbox.take({"2026-01-05/y1.csv": csv([1], "b"), "2026-01-05/y2.csv": csv([2], "b"), "2026-01-05/_SUCCESS": ""})
    assert (inbox.problem, inbox.rows()) == ("", [("1", "b"), ("2", "b")])


def test_a_new_marker_over_fewer_of_the_same_parts_deletes_the_rest(tmp_path):
    inbox = Inbox(tmp_path, settings="complete_when: _SUCCESS")
    inbox.take({"a.csv": csv([1]), "b.csv": csv([2]), "c.csv": csv([3]), "_SUCCESS": ""})
    (inbox.project.root / "landing/s/c.csv").unlink()
    assert (ids(inbox.take({"_SUCCESS": ""})), len(times(inbox)), inbox.problem) == ({1, 2}, 2, "")


def test_parts_that_share_keys_are_never_merged(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-05/a.csv": csv([1, 2])}).take({"2026-01-05/b.csv": csv([2, 3], "b")})
    assert ids(inbox) == {1, 2}
    assert (ids(inbox.follow("accept", time=day(5, 12))), inbox.problem) == ({2, 3}, "")


@pytest.mark.parametrize(
    ("first", "second", "at"),
    [
        ("2026/12/01/03/p.csv", "2026/12/01/04/p.csv", datetime(2026, 12, 1, 4)),
        ("2026_01_05_1767607200000_0.csv", "2026_01_05_1767628800000_0.csv", day(5, 16)),
        ("2026-01.csv", "2026-02.csv", datetime(2026, 2, 1)),
    ],
)
def test_hours_epochs_and_months_are_times(tmp_path, first, second, at):
    inbox = Inbox(tmp_path).take({second: csv([1])}).take({first: csv([1, 2])})
    assert (inbox.problem, ids(inbox), times(inbox)[1:]) == ("", {1}, [at])


def test_numbers_in_paths_compare_as_numbers(tmp_path):
    inbox = Inbox(tmp_path, kind="changes").take({f"2026-01-05_{n}.csv": csv([1], n) for n in (2, 9, 10)})
    assert inbox.current() == [("1", "10")]


def test_an_undated_full_load_beside_dated_increments_is_held_until_it_has_a_time(tmp_path):
    inbox = Inbox(tmp_path, kind="changes").take({"2026-01-05.csv": csv([1], "new")})
    assert inbox.take({"full.csv": csv([1, 2], "old")}).current() == [("1", "new")]
    assert (inbox.follow("accept", time=day(1)).current(), inbox.problem) == ([("1", "new"), ("2", "old")], "")


def test_files_that_match_no_pattern_are_reported_and_not_loaded(tmp_path):
    inbox = Inbox(tmp_path, settings="files: '{year}/{month}/*.csv'").take(
        {"2026/1/a.csv": csv([1]), "b.csv": csv([2])}
    )
    assert (ids(inbox), inbox.outcome.warnings) == ({1}, ["s/b.csv is not read: it matches no pattern of `files`"])


def test_a_file_that_ends_inside_a_value_is_held(tmp_path):
    whole = csv(range(100), "value")
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": whole, "2026-01-02.csv": whole[: whole.index("56,") - 3]})
    assert ("is it cut off?" in inbox.problem, len(inbox.current())) == (True, 100)
    assert (inbox.take({"2026-01-02.csv": whole}).problem, len(times(inbox))) == ("", 2)


def test_a_whole_file_without_a_last_line_end_loads(tmp_path):
    files = {"2026-01-01.csv": csv(range(100)), "2026-01-02.csv": csv(range(2, 110)).rstrip()}
    assert ids(Inbox(tmp_path).take(files)) == set(range(2, 110))


def test_another_tables_file_is_held_and_the_next_good_one_loads(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv(range(30))}).take({"2026-01-02.csv": csv(range(50, 90))})
    assert "would delete 30 of 30 keys" in inbox.problem
    inbox.take({"2026-01-03.csv": csv(range(31))})
    assert (ids(inbox), inbox.problem, list(inbox.summary.overtaken)) == (set(range(31)), "", ["2026-01-02.csv"])


def test_undoing_a_withdrawal_does_not_accept_the_file(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1]), "2026-01-02.csv": csv([])})
    inbox.decide("withdraw", "2026-01-02.csv").decide("accept", "2026-01-02.csv")
    assert ("the snapshot is empty" in inbox.problem, ids(inbox)) == (True, {1})


def test_accepting_a_file_with_a_held_and_a_withdrawn_content_asks_which(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": csv([1]), "2026-01-02.csv": csv([])})
    inbox.take({"2026-01-02.csv": csv([2])}).decide("withdraw", "2026-01-02.csv")
    with pytest.raises(VaultError, match="`--entry 2` to release the hold, or `--entry 3` to undo"):
        inbox.decide("accept", "2026-01-02.csv")
    assert (inbox.decide("accept", "2026-01-02.csv", number=2).problem, inbox.current()) == ("", [])


def test_withdrawing_means_the_content_that_is_there_now(tmp_path):
    inbox = Inbox(tmp_path).take({"crm.csv": csv([1], "good")})
    inbox.drop("crm.csv", csv([1], "bad"))
    assert inbox.decide("withdraw", "crm.csv").statuses == [("crm.csv", "loaded"), ("crm.csv", "withdrawn")]


def test_a_file_with_a_wrong_clock_does_not_hold_later_contents(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.drop("crm.csv", csv([1], "future"), modified=time.time() + timedelta(days=365).total_seconds())
    assert "dated in the future" in inbox.take().problem
    assert values(inbox.decide("withdraw", "crm.csv").take({"crm.csv": csv([1], "now")})) == {"now"}


def test_a_second_vault_loads_from_an_archive_and_adds_nothing_until_it_takes_over(tmp_path, monkeypatch):
    first = Inbox(tmp_path / "first").take({"2026-01-01.csv": csv([1])})
    archive = first.project.data / "archive"
    before = {path: path.read_bytes() for path in archive.rglob("*") if path.is_file()}
    monkeypatch.setenv("VAULT_ARCHIVE_URL", str(archive))
    second = Inbox(tmp_path / "second").take({"2026-01-02.csv": csv([1], "test")})
    assert (values(second), second.look().found.not_taken) == ({"a"}, ["2026-01-02.csv"])
    with pytest.raises(VaultError, match="vault take-over"):
        second.decide("withdraw", "2026-01-01.csv")
    assert {path: path.read_bytes() for path in archive.rglob("*") if path.is_file()} == before
    second.vault.decide("take_over")
    assert values(second.take()) == {"test"}


def test_a_writers_name_lasts_when_its_disk_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_ARCHIVE_URL", str(tmp_path / "shared"))
    monkeypatch.setenv("VAULT_WRITER", "production")
    Inbox(tmp_path / "first").take({"2026-01-01.csv": csv([1])})
    assert len(times(Inbox(tmp_path / "second").take({"2026-01-02.csv": csv([2])}))) == 2


def test_paths_and_rows_follow_one_set_of_zone_rules(tmp_path):
    inbox = Inbox(tmp_path, settings="timezone: Africa/Casablanca").take({"2026-12-15.csv": csv([1])})
    midnight = "timezone('UTC', timezone('Africa/Casablanca', timestamp '2026-12-15'))"
    assert [(times(inbox)[0],)] == duckdb.sql(f"select {midnight}").fetchall()


def test_each_of_a_days_parts_is_read_once_however_they_arrive(tmp_path, monkeypatch):
    reads, read_file = [], files.read_file
    monkeypatch.setattr(files, "read_file", lambda *given, **options: reads.append(1) or read_file(*given, **options))
    monkeypatch.setattr(small_files, "MOST_BYTES", 0)
    inbox = Inbox(tmp_path)
    for number in range(8):
        inbox.take({f"2026-01-05/part-{number}.csv": csv([number])})
    shutil.rmtree(inbox.project.cache)
    assert (ids(inbox.take()), len(reads)) == (set(range(8)), 16)


def test_an_unreachable_store_is_an_error_without_its_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_LANDING_URL", "nowhere://user:Secret@127.0.0.1/landing?token=Secret")
    with pytest.raises(VaultError, match="cannot be reached") as failure:
        Inbox(tmp_path).look()
    assert "Secret" not in str(failure.value)


def test_a_store_that_names_its_times_differently(tmp_path, monkeypatch):
    from fsspec.implementations.memory import MemoryFileSystem

    listed = {"size": 13, "last_modified": datetime.fromtimestamp(NOON, UTC), "etag": "1"}
    MemoryFileSystem().pipe_file(path := f"/{tmp_path.name}/s/crm.csv", csv([1]).encode())
    monkeypatch.setattr(MemoryFileSystem, "find", lambda *_, **__: {path: listed})
    monkeypatch.setenv("VAULT_LANDING_URL", f"memory://{tmp_path.name}")
    assert times(Inbox(tmp_path).take()) == [day(5, 12)]
