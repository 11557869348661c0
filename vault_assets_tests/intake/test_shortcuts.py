"""Small files are typed together, and plain ones where they lie. Neither makes a difference to the result."""

import random

import pytest

from vault_assets.intake.readers import delimited
from vault_assets.intake.typing import small_files
from vault_assets.intake.typing.files import Typed
from vault_assets_tests.intake.inbox import Inbox

COLUMNS = "id: text, value: text, n: double, at: timestamp"
ODD_LINES = [
    'x1,"two\nlines",1,2026-01-01',
    'x2,"two\r\nlines",1,2026-01-01',
    'x3,a,"1,234",2026-01-01',
    "x4,a,1,25/01/2026",
    "x5,a",
    "x6,a,1,2026-01-01,more",
    "x7,a,bad,2026-01-01",
    'x8,"not closed,1,2026-01-01',
    "x9,\\N,1,2026-01-01",
    'y1,"",1,2026-01-01',
    "y2,a\rb,1,2026-01-01",
    ",a,1,2026-01-01",
    ",,,",
    "",
    "id,value,n,at",
    "Printed on Monday,,,",
]


def files(rng, kind):
    """Of each four files, the second may have an odd line, at its end or in its middle, or lack its last line end."""
    odd_lines, ending = [None, None, *rng.sample(ODD_LINES, 8), "Total,,3,2026-01-01"], rng.choice(["\n", "\r\n"])
    for number in range(4 * len(odd_lines)):
        lines = [
            f"k{number}-{row},{rng.choice('aé ')},1.5,2026-01-01 {number // 2:02}:{number % 2}{row}:00"
            for row in (0, 1)
        ]
        if number % 4 == 1 and (odd := odd_lines[number // 4]):
            lines.insert(rng.choice([1, 2, 2]), odd)
        name = f"2026-01-02/part-{number}.csv" if kind == "snapshot" else f"2026-01-02T07{number:02}00.csv"
        yield name, ending.join(["id,value,n,at", *lines]) + ending * (number != 5)


@pytest.mark.parametrize(
    ("seed", "kind", "settings"),
    [(1, "changes", ""), (2, "changes", "time: at, position: [at]"), (3, "events", "time: at"), (4, "snapshot", "")],
)
def test_the_shortcuts_give_what_the_careful_way_gives(tmp_path, monkeypatch, seed, kind, settings):
    def taken_in(folder):
        inbox = Inbox(folder, COLUMNS, kind, settings=settings).take(dict(files(random.Random(seed), kind)))
        facts = sorted(each.model_dump_json() for each in inbox.intake.cache.read(Typed).facts.values())
        rows = inbox.rows("struct_pack(*columns(*))")  # by name, as the files' columns come in different orders
        return inbox, (rows, inbox.rejects(), inbox.statuses, inbox.problem, facts)

    monkeypatch.setattr(small_files, "_MOST_FILES", 4)
    inbox, quickly = taken_in(tmp_path / "quick")
    monkeypatch.setattr(small_files, "MOST_BYTES", 0)
    monkeypatch.setattr(delimited, "survey", lambda *_: None)
    assert quickly == taken_in(tmp_path / "careful")[1]
    assert "files together" in "".join(inbox.said)
