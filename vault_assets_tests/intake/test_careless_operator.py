"""Whatever an operator does to the landing folder, the cache and the settings, the rows are right or someone is told.

The reference is what the source sent: the last content for each day that nobody withdrew.
"""

import gzip
import os
import random
import re
import shutil
from datetime import UTC, datetime

import pytest

from vault_assets import VaultError
from vault_assets.queries.status import source_status
from vault_assets_tests.harness import day
from vault_assets_tests.intake.inbox import Inbox

SEED, EXAMPLES = int(os.environ.get("VAULT_TEST_SEED", 20260105)), int(os.environ.get("VAULT_TEST_EXAMPLES", 2))
STEPS = 40
SETTINGS = ["timezone: UTC", "timezone: Asia/Tokyo", "format: {decimal: ','}", "files: 'none/*'"]


class Operator:
    def __init__(self, inbox, kind, rng):
        self.inbox, self.kind, self.rng, self.folder = inbox, kind, rng, inbox.project.root / "landing/s"
        self.sent, self.setting, self.contents = {}, SETTINGS[0], 0
        """For each day, the contents that stand, oldest first."""

    def expected(self):
        rows = []
        for number in sorted(number for number, contents in self.sent.items() if contents):
            rows += [(key, value, day(number)) for key, value in self.sent[number][-1].items()]
        return sorted(rows)

    def some_file(self):
        return self.rng.choice(sorted(path for path in self.folder.rglob("*") if path.is_file()) or [None])

    def send(self):
        """A new day, a backfill or a correction; now and then with far too few rows."""
        number, self.contents = self.rng.randint(1, 9), self.contents + 1
        keys = self.rng.sample(range(30), self.rng.choice([27, 28, 29, 30, 30, 5]))
        rows = {str(key): self.rng.choice([1.25, 2.5]) for key in keys} | {"sent": self.contents + 0.125}
        self.inbox.drop(
            f"2026-01-0{number}.csv", "id,value\n" + "".join(f"{key},{value:.3f}\n" for key, value in rows.items())
        )
        (self.folder / f"2026-01-0{number}.csv.gz").unlink(missing_ok=True)
        self.sent.setdefault(number, []).append(rows)
        self.inbox.take()
        return True

    def copy(self):
        if path := self.some_file():
            name = self.rng.choice([path.name, path.name.replace(".csv", " copy.csv")])
            target = self.folder / self.rng.choice(["done", "backup", "old/2025"]) / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                self.rng.choice([shutil.copy2, shutil.move])(path, target)

    def compress(self):
        if (path := self.some_file()) and path.suffix == ".csv" and not path.with_suffix(".csv.gz").exists():
            self.inbox.drop(f"{path.relative_to(self.folder)}.gz", gzip.compress(path.read_bytes()))
            path.unlink()

    def send_again(self):
        if path := self.some_file():
            self.inbox.drop(str(path.relative_to(self.folder)), path.read_bytes())

    def clear(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def delete_from_the_cache(self):
        if paths := sorted([self.inbox.project.cache, *self.inbox.project.cache.rglob("*")]):
            path = self.rng.choice(paths)
            path.unlink() if path.is_file() else shutil.rmtree(path, ignore_errors=True)

    def edit(self):
        """The edit is noticed and undone, or changes nothing."""
        self.inbox.vault.edit(self.setting, setting := self.rng.choice(SETTINGS[1:]))
        if self.loaded():
            assert "vault accept source/s" in self.inbox.take().problem
        self.inbox.vault.edit(setting, self.setting)

    def withdraw(self):
        if numbers := [number for number, contents in self.sent.items() if contents]:
            self.inbox.vault.decide("withdraw", f"s/2026-01-0{(number := self.rng.choice(numbers))}.csv")
            self.sent[number].pop()
        return True

    def accept(self):
        for file, advice in (self.inbox.summary.held | self.inbox.summary.overtaken).items():
            entry = re.search(r"--entry (\d+)", advice)
            try:
                self.inbox.vault.decide("accept", f"s/{file}", number=entry and int(entry[1]))
            except VaultError as error:
                assert "nothing to accept" in str(error)
        return True

    def loaded(self):
        return set(self.inbox.rows("id, value, _delivered_at"))


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("kind", ["snapshot", "changes"])
def test_the_rows_are_right_or_status_names_the_cause(tmp_path, kind, example):
    inbox = Inbox(tmp_path, "id: text, value: double", kind, settings=SETTINGS[0]).take()
    me = Operator(inbox, kind, rng := random.Random(f"{SEED} {kind} {example}"))
    actions = [me.send] * 4 + [me.copy, me.compress, me.send_again, me.clear, me.delete_from_the_cache] * 2
    for step in range(STEPS):
        before, action = me.loaded(), rng.choice([*actions, me.edit, me.withdraw, me.accept, me.accept])
        may_change = action()
        inbox.take()
        status, where = source_status(inbox.intake, inbox.look(), datetime.now(UTC)), f"step {step}: {action.__name__}"
        named = {int(file.rpartition("2026-01-0")[2][0]) for file in status.held | status.warnings}
        assert {time.day for _, _, time in me.loaded() ^ set(me.expected())} <= named, where
        assert may_change or me.loaded() == before, where
        assert action != me.send or {time for _, _, time in before} <= {time for _, _, time in me.loaded()}, where
        assert inbox.look().token is None, where
