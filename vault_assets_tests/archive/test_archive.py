"""The archive's format, and what happens when it cannot be trusted."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from vault_assets.archive.store import ArchiveError
from vault_assets_tests.intake.inbox import Inbox

SPECIMENS = Path(__file__).parent / "specimens"


def test_the_specimen_of_format_1_opens(tmp_path):
    """Never change this specimen: a later format gets one of its own."""
    inbox = Inbox(tmp_path)
    shutil.copytree(SPECIMENS / "format-1", inbox.project.data / "archive")
    inbox.intake.archive.verify()
    assert inbox.take().statuses == [
        ("2026-01-01.csv", "replaced"),
        ("2026-01-02.csv", "withdrawn"),
        ("2026-01-03.csv", "loaded"),
        ("crm.csv", "loaded"),
        ("2026-01-01.csv", "loaded"),
    ]
    assert inbox.rows("value, _delivered_at") == [
        ("corrected", datetime(2026, 1, 1)),
        ("undated", datetime(2026, 1, 5, 12)),
    ]


def edit_ledger(folder, **changes):
    ledger = folder / "ledger.json"
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: edit_ledger(folder, format=4), "format version 4"),
        (lambda folder: edit_ledger(folder, entries=[]), "does not match its checksum"),
        (lambda folder: (folder / "ledger.json").write_text('{"format": 1, "ent'), "cannot be read"),
        (lambda folder: (folder / "ledger.json").unlink(), "ledger.json is missing"),
        (lambda folder: shutil.rmtree(folder / "files"), "the copy of 'a.csv', is missing"),
        (lambda folder: next((folder / "files").iterdir()).write_text("id,value\n1,B\n"), "has changed"),
    ],
)
def test_damage_is_noticed(tmp_path, damage, cause):
    inbox = Inbox(tmp_path).take({"a.csv": "id,value\n1,A\n"})
    inbox.intake.archive.verify()
    damage(inbox.project.data / "archive" / "s")
    with pytest.raises(ArchiveError, match=cause):
        inbox.intake.archive.verify()


def test_the_specimen_of_format_2_opens(tmp_path):
    """It has a difference, a stripped file, a hold and a move. Never change it."""
    inbox = Inbox(tmp_path, settings="hubs: {person: [id]}")
    inbox.vault.edit("sources:", "hubs: {person: {key: [id]}}\nsources:")
    shutil.copytree(SPECIMENS / "format-2", inbox.project.data / "archive")
    inbox.intake.archive.verify()
    assert [status for _, status in inbox.take().statuses] == ["loaded", "loaded", "loaded", "held"]
    assert inbox.take({"2026-01-05.csv": "id,value\nerased,again\n1,c\n"}).current() == [("1", "c")]
    assert inbox.rows("id, value[-1], day(_delivered_at)") == [
        ("1", "a", 1),
        ("1", "b", 2),
        ("1", "b", 3),
        ("1", "c", 5),
    ]


def test_the_specimen_of_format_3_opens(tmp_path):
    """It has an erasure, a remembered order of day and month, and a withdrawal with its reason. Never change it."""
    inbox = Inbox(tmp_path, "id: text, value: date", settings="hubs: {person: [id]}")
    inbox.vault.edit("sources:", "hubs: {person: {key: [id]}}\nsources:")
    shutil.copytree(SPECIMENS / "format-3", inbox.project.data / "archive")
    inbox.intake.archive.verify()
    assert [(file.status, file.reason) for file in inbox.take().details.files] == [
        ("loaded", None),
        ("loaded", None),
        ("withdrawn", "a test file"),
    ]
    assert inbox.current("id, value::varchar") == [("1", "2026-02-03")]
    assert inbox.take({"2026-01-05.csv": "id,value\nerased,\n1,\n"}).current() == [("1", None)]
