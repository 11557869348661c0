"""Files that load, but need a look."""

from datetime import date, timedelta

import pytest

from vault_assets_tests.intake.inbox import Inbox


def increments(*sizes):
    """One for each day from Monday, 5 January 2026."""
    return {
        f"{date(2026, 1, 5) + timedelta(days)}.csv": "id,value\n" + "".join(f"{days}-{n},a\n" for n in range(size))
        for days, size in enumerate(sizes)
    }


def test_a_new_column_is_one_warning_until_it_is_accepted(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": "id,value,old\n1,a,x\n"})
    inbox.take({f"2026-01-0{day}.csv": "id,value,old,vip\n1,a,x,y\n" for day in (2, 3)})
    check = inbox.vault.run("source/s", checks=True).checks["source/s:no_drift"]
    assert (check.passed, check.severity.value) == (False, "WARN")
    status = inbox.vault.command("vault", "status")
    lines = [line for line in status.stdout.splitlines() if line.startswith("drift")]
    assert lines == ["drift: s/2026-01-02.csv: it has the new column(s) vip, which vault.yml does not declare"]
    assert status.returncode == 0
    assert inbox.decide("accept", "2026-01-02.csv").summary.drift == {}


WEEK = (100, 120, 90, 110, 100, 3, 0)


@pytest.mark.parametrize(
    ("sizes", "unusual"),
    [
        ((5000, *WEEK[1:], *WEEK), []),
        ((*WEEK, 100, 4), ["2026-01-13.csv"]),
        ((*WEEK, 900, 100), ["2026-01-12.csv"]),
        ((5, 6, 4, 5, 7, 5, 6, 0, 45), []),
    ],
    ids=["quiet weekends", "too few", "too many", "a small source"],
)
def test_an_increment_far_from_the_usual_size(tmp_path, sizes, unusual):
    assert list(Inbox(tmp_path, kind="changes").take(increments(*sizes)).summary.drift) == unusual


def test_an_accepted_size_becomes_a_usual_one(tmp_path):
    inbox = Inbox(tmp_path, kind="changes").take(increments(*WEEK, 900, 950))
    assert len(inbox.summary.drift) == 2
    assert inbox.decide("accept", "2026-01-12.csv").summary.drift == {}
