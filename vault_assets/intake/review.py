"""Decide which deliveries load and which are held.

The verdicts depend on the ledger, the model and the time alone, so a vault restored from its archive gets the same.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.intake.reading import Facts, Reader, Revision

CLOCK_SKEW = timedelta(minutes=10)
MIN_ROWS_TO_SHRINK = 20


@dataclass(frozen=True)
class Hold:
    cause: str
    can_accept: bool = True


@dataclass
class Review:
    reader: Reader
    facts: dict[str, Facts]
    """By revision; a cache that the review fills."""
    now: datetime
    log: Callable[[str], None]
    loaded: list[Revision] = field(default_factory=list)
    held: dict[int, Hold] = field(default_factory=dict)
    """By entry."""
    latest: list[Revision] = field(default_factory=list)
    recheck_at: datetime | None = None

    def run(self, ledger: Ledger) -> None:
        accepted = ledger.decided("accept")
        for revisions in _deliveries(ledger, self.reader.source.spec.timezone):
            standing, hold = None, None
            for revision in revisions:
                is_accepted = all(entry.number in accepted for entry in revision.entries)
                if not (hold := self._judge(revision, standing, is_accepted)):
                    standing = revision
            self.latest.append(last := revisions[-1])
            if standing:
                self._read(standing, with_rows=True)
                self.loaded.append(standing)
            for entry in last.entries if hold else ():
                if hold and not (standing and entry in standing.entries):
                    own = self.facts[last.id].unreadable.get(entry.number)
                    self.held[entry.number] = Hold(own, can_accept=False) if own else hold

    def _read(self, revision: Revision, with_rows: bool = False) -> Facts:
        facts, reader = self.facts.get(revision.id), self.reader
        if facts and with_rows:
            files = [reader.rows_file(revision)] + [reader.rejects_file(revision)] * bool(facts.rejected)
            facts = facts if all(file.exists() for file in files) else None
        if not facts:
            facts = self.facts[revision.id] = reader.read(revision)
            files_read = ", ".join(repr(entry.file) for entry in revision.entries[:3])
            self.log(f"{reader.source.name}: read {files_read} ({sum(facts.rows.values()):,} rows)")
        return facts

    def _judge(self, revision: Revision, replaced: Revision | None, is_accepted: bool) -> Hold | None:
        facts = self._read(revision)
        if facts.unreadable:
            broken = next(entry.file for entry in revision.entries if entry.number in facts.unreadable)
            return Hold(f"{broken!r} of the same delivery is unreadable", can_accept=False)
        if is_accepted:
            return None
        if (due := revision.time - CLOCK_SKEW) > self.now:
            self.recheck_at = min(due, self.recheck_at or due)
            return Hold(f"it is dated in the future ({revision.time:%F %R} UTC); does the source need a `timezone`?")
        rows, rejected = sum(facts.rows.values()), sum(facts.rejected.values())
        if rejected > rows / 2:
            return Hold(f"most of its rows are rejected ({rejected:,} of {rows:,}); {facts.first_reject}")
        if self.reader.source.kind == "snapshot":
            return self._judge_snapshot(facts)
        return self._judge_correction(replaced, revision) if replaced else None

    def _judge_snapshot(self, facts: Facts) -> Hold | None:
        if facts.unreadable_key:
            return Hold(f"{facts.unreadable_key}, so that key would be taken as deleted")
        if not facts.keys:
            return Hold("the snapshot is empty, so every key would be taken as deleted")
        before = self.facts[self.loaded[-1].id].keys if self.loaded else 0
        if before >= MIN_ROWS_TO_SHRINK and (before - facts.keys) / before > self.reader.source.spec.max_shrink:
            return Hold(f"the snapshot shrinks from {before:,} rows to {facts.keys:,}, more than `max_shrink` allows")
        return None

    def _judge_correction(self, old: Revision, new: Revision) -> Hold | None:
        if all(entry in new.entries for entry in old.entries):
            return None
        if old.id not in self.facts[new.id].dropped_keys:
            self._read(old, with_rows=True)
            self._read(new, with_rows=True).dropped_keys[old.id] = self.reader.count_dropped_keys(old, new)
        dropped, total = self.facts[new.id].dropped_keys[old.id]
        if dropped <= total / 2:
            return None
        return Hold(
            f"as a correction it drops {dropped:,} of the {total:,} keys that it replaces; "
            "if it is a second increment, give it a name of its own and withdraw this one"
        )


def _deliveries(ledger: Ledger, zone: str) -> Iterator[list[Revision]]:
    """The revisions of each delivery, in the order of time."""
    withdrawn = ledger.decided("withdraw")
    by_time: dict[datetime, list[Entry]] = defaultdict(list)
    for entry in ledger.entries:
        if entry.number not in withdrawn:
            by_time[entry.delivered_at(zone)].append(entry)
    for time, entries in sorted(by_time.items()):
        files: dict[str, Entry] = {}
        revisions = []
        for _, batch in groupby(entries, key=lambda entry: entry.batch):
            files |= {entry.file: entry for entry in batch}
            revisions.append(Revision(time, tuple(files[path] for path in sorted(files))))
        yield revisions
