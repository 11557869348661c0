"""A large snapshot is stored and read as its changes, and that makes no difference to the result."""

import gzip
import io
import json
import random
import shutil
from collections import Counter

import pytest

from vault_assets.archive import packing
from vault_assets.intake.typing import common_lines, large_snapshots
from vault_assets_tests.intake.events import lines, row
from vault_assets_tests.intake.inbox import Inbox

COLUMNS = "id: integer, value: text, n: double"
ODD_LINES = [
    '5,"two\nlines",1',
    '900,"1,234",1',
    '901,x,"1,234"',
    "902,x",
    "903,x,1,1",
    "",
    "7,other,1",
    "id,value,n",
    "904,x,y",
]


def as_json(line):
    """Empty fields are left out, as many writers do."""
    return json.dumps({name: text for name, text in zip(("id", "value", "n"), line.split(","), strict=False) if text})


def days(rng, ending, suffix):
    """Most days have plain changes. Some have a line that cannot be read alone."""
    rows = {id: f"{id},a,1.5" for id in range(60)}
    for number in range(1, 13):
        for id in rng.sample(range(70), rng.choice([0, 3, 8])):
            rows.pop(id, None) if rng.random() < 0.3 else rows.update(
                {id: f"{id},{rng.choice('abé')},{rng.choice(['1.5', '1.50', ''])}"}
            )
        lines = rng.sample(list(rows.values()), len(rows)) if number % 3 == 0 else list(rows.values())
        lines += [rng.choice([*ODD_LINES, lines[0]])] if rng.random() < 0.25 else []
        lines = ["id,value,n", *lines] if suffix == "csv" else list(map(as_json, lines))
        yield f"2026-01-{number:02}.{suffix}", ending.join(lines) + ending


@pytest.mark.parametrize(
    ("seed", "ending", "suffix"), [(1, "\n", "csv"), (2, "\r\n", "csv"), (3, "\n", "csv"), (4, "\n", "jsonl")]
)
def test_reading_only_the_changed_lines_gives_the_same(tmp_path, monkeypatch, seed, ending, suffix):
    files, found = dict(days(random.Random(seed), ending, suffix)), []
    for least in (1 << 30, 0):
        monkeypatch.setattr(large_snapshots, "LEAST_BYTES", least)
        inbox = Inbox(tmp_path / str(least), COLUMNS)
        for names in (list(files)[:3], list(files)[4:9], list(files)[9:], list(files)[3:4]):
            inbox.take({name: files[name] for name in names})
        counts = [(file.status, file.row_count, file.rejected_count) for file in inbox.details.files], inbox.problem
        found.append((sorted(inbox.rows("_delivered_at, id, value, n")), inbox.rejects(), counts))
    assert found[0] == found[1]
    assert "".join(inbox.said).count("by its changed lines") >= 4


@pytest.mark.parametrize(("least", "pack"), [(0, False), (0, True), (1 << 30, False)])
def test_a_file_that_omits_nulls_has_one_verdict_whatever_its_size_and_packing(tmp_path, monkeypatch, least, pack):
    monkeypatch.setattr(large_snapshots, "LEAST_BYTES", least)
    inbox, others = Inbox(tmp_path, "id: integer, value: integer, note: text"), [row(id, 1) for id in range(1, 40)]
    for number, more in enumerate([[row(0, 1) | {"note": "the only one"}], [], [row(40, "bad")]], start=1):
        content = lines(*others, *more).encode()
        inbox.take({f"2026-01-0{number}.jsonl" + ".gz" * pack: gzip.compress(content) if pack else content})
    for _ in range(2):
        assert inbox.take().problem == ""
        assert (len(inbox.current()), len(inbox.rejects())) == (39, 1)
        shutil.rmtree(inbox.project.cache)


def test_the_archive_keeps_a_difference_and_gives_back_the_exact_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "SEGMENT_BYTES", 1 << 17)
    monkeypatch.setattr(packing, "PREFIX_BYTES", 3 << 16)
    rng = random.Random(1)
    lines = [f"{id},{rng.getrandbits(100):x},1\n" for id in range(20_000)]
    contents = [lines, [*lines[300:5000], "-1,new,1\n", *lines[5000:]], rng.sample(lines, len(lines)), []]
    files = {f"2026-01-0{n}.csv": "id,value,n\n" + "".join(content) for n, content in enumerate(contents, start=1)}
    inbox = Inbox(tmp_path, COLUMNS).take(files)
    shutil.rmtree(inbox.project.cache)
    entries = (archive := inbox.intake.archive).ledger().entries
    assert [archive.fetch(entry.stored, tmp_path).read_text() for entry in entries] == list(files.values())
    assert [bool(entry.stored.base) for entry in entries] == [False, True, False, False]
    assert archive.files.size(entries[1].stored.sha256) < entries[1].size / 100


def rests(earlier, later, size):
    files = io.BytesIO(), io.BytesIO()
    segments = ([text[start : start + size] for start in range(0, len(text), size)] for text in (earlier, later))
    common_lines.drop_common_lines(*segments, files)
    return [file.getvalue() for file in files]


@pytest.mark.parametrize("seed", range(3))
def test_dropping_common_lines_never_changes_the_lines_by_which_two_files_differ(monkeypatch, seed):
    rng = random.Random(seed)
    for _ in range(300):
        for name in ("_BLOCK_BYTES", "_LOOK_AHEAD_BYTES", "_SHORT_RUN_BYTES"):
            monkeypatch.setattr(common_lines, name, rng.choice([1, 7, 64, 4096]))
        later = bytearray(earlier := bytes(rng.choices(b"aab\n", k=rng.randrange(400))))
        for start in rng.choices(range(400), k=rng.randrange(6)):
            later[start : start + rng.randrange(30)] = rng.choices(b"ab\n", k=rng.randrange(30))
        files = earlier, bytes(later)
        old, new, old_rest, new_rest = (
            Counter(text.splitlines(keepends=True)) for text in (*files, *rests(*files, rng.choice([1, 10, 1000])))
        )
        assert (old_rest <= old, new_rest <= new, old - old_rest) == (True, True, new - new_rest)


def test_little_is_left_of_files_with_changed_added_and_deleted_stretches():
    lines = [b"%d,name %d\n" % (id, id * 7) for id in range(50_000)]
    later = [b"x" + line if id % 200 == 0 else line for id, line in enumerate(lines)]
    later[30_000:30_000] = [b"-%d,new\n" % id for id in range(500)]
    del later[10_000:10_500]
    assert max(rest.count(b"\n") for rest in rests(b"".join(lines), b"".join(later), 1 << 16)) < 3000
