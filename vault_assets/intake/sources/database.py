"""A source that is a table in another database: notice change cheaply, and read it when it is whole."""

import time
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from vault_assets.archive.cache import SourceCache
from vault_assets.archive.ledger import Ledger
from vault_assets.intake.sources.base import Collecting, Finding
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.intake.sources.remote_table import RemoteTable, remote_table
from vault_assets.intake.sources.table_reads import TableReads, declared_names
from vault_assets.model.entities import Source
from vault_assets.model.errors import VaultError
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.source_spec import TableSpec

FULL_READ_EVERY = timedelta(days=1)
STILL_SECONDS = 3.0
STILL_SECONDS_AFTER_RELOAD = 20.0
"""When no row of the last read is left, a loader has emptied the table, and may be between two batches."""
_SHARE_OF_TIME = 0.02
_LEAST_PAUSE = timedelta(seconds=5)
"""Ticks are this far apart anyway."""
_PAUSE_AFTER_ERROR = timedelta(seconds=60)
_BUSY_SHARE = 0.01
"""A table in daily use never stands still. One whose count moves by more than this is being loaded."""


class LastRead(BaseModel):
    table: str = ""
    probe: str = ""
    watermark: str | None = None
    """The greatest `loaded_at`."""
    older_probe: str = ""
    """The probe of the rows before the watermark. While it holds, a read of increments can start there."""
    full_read_at: datetime | None = None
    entries: int = 0
    """The ledger's length, by which a read that was cut short is noticed."""


class LastLook(BaseModel):
    after_read: str = ""
    """Of the last read before it."""
    probe: str = ""
    error: str | None = None
    next_at: datetime | None = None


class DatabaseTable:
    def __init__(self, cache: SourceCache, source: Source, spec: TableSpec) -> None:
        self.source, self.spec, self.cache = source, spec, cache
        self.last = cache.read(LastRead)
        self.identity = fingerprint(spec.model_dump(), source.kind, sorted(declared_names(source)))

    def look(self, ledger: Ledger, now: datetime, *, remember: bool) -> Finding:
        look = self.cache.read(LastLook)
        if look.after_read != self._read_id(self.last) or not look.next_at or look.next_at <= now:
            look = self._probe(now)
            if remember:
                self.cache.write(look)
        if look.error:
            raise VaultError(look.error)
        if look.probe == self.last.probe and not self._needs_full_read(ledger, now):
            return Finding()
        return Finding(fingerprint(look.probe, self.last.full_read_at), [self.spec.name])

    def collect(self, into: Collecting) -> Finding:
        now, ledger, reads = datetime.now(UTC), into.ledger, TableReads(self.source, into, self.spec.loaded_at)
        with remote_table(self.source, self.spec) as table:
            # The probes come first: whatever is written during the read makes the next probe differ.
            started = time.monotonic()
            read = LastRead(table=self.identity, probe=table.probe(), full_read_at=now)
            pause = self._pause(time.monotonic() - started)
            is_full = into.is_thorough or self._needs_full_read(ledger, now)
            if not is_full and read.probe == self.last.probe:
                return Finding()
            read.watermark, since = table.newest(), None
            if self.source.kind != "snapshot" and read.watermark:
                read.older_probe = table.probe(read.watermark)
                if not is_full and self._can_resume(table, reads):
                    since, read.full_read_at = self.last.watermark, self.last.full_read_at
            fetched: Fetched | None = table.fetch(into.scratch, since)
            if fetched and self.source.kind == "snapshot":
                fetched = self._once_still(table, reads, fetched)
            if not fetched:
                return Finding(waiting={self.spec.name: "the table is being filled"})
            is_ordered = bool(table.primary_key)
        reads.deliver(fetched, is_ordered=is_ordered, since=since)
        read.entries = len(ledger.entries)
        self.cache.write(read, LastLook(after_read=self._read_id(read), probe=read.probe, next_at=now + pause))
        return Finding()

    def _read_id(self, read: LastRead) -> str:
        return fingerprint(self.identity, read.model_dump())

    def _probe(self, now: datetime) -> LastLook:
        look = LastLook(after_read=self._read_id(self.last))
        began = time.monotonic()
        try:
            with remote_table(self.source, self.spec, is_probe=True) as table:
                started = time.monotonic()
                look.probe = table.probe_in_time() or f"unknown at {now}"  # only a run can tell
                look.next_at = now + self._pause(time.monotonic() - started)
        except VaultError as error:
            look.error, look.next_at = str(error), now + min(self._pause(time.monotonic() - began), _PAUSE_AFTER_ERROR)
        return look

    def _pause(self, seconds: float) -> timedelta:
        """Until the next look, after one that took this long."""
        by_cost = timedelta(seconds=seconds / _SHARE_OF_TIME)
        return max(
            by_cost if by_cost > _LEAST_PAUSE else timedelta(),
            self.spec.every.length if self.spec.every else timedelta(),
        )

    def _needs_full_read(self, ledger: Ledger, now: datetime) -> bool:
        last = self.last
        is_other = (last.table, last.entries) != (self.identity, len(ledger.entries))
        every = max(FULL_READ_EVERY, self.spec.every.length) if self.spec.every else FULL_READ_EVERY
        return is_other or not last.full_read_at or now - last.full_read_at >= every

    def _can_resume(self, table: RemoteTable, reads: TableReads) -> bool:
        """The rows of a held read must come again."""
        watermark = self.last.watermark
        return (
            bool(watermark)
            and "held" not in reads.statuses.values()
            and table.probe(watermark) == self.last.older_probe
        )

    def _once_still(self, table: RemoteTable, reads: TableReads, fetched: Fetched) -> Fetched | None:
        """A first read, or one that lacks keys, counts only once the table has stood still. None if it does not."""
        if (gone := reads.count_keys_gone(fetched)) == 0:
            return fetched
        rows = reads.scratch.value(f"select count(*) from {fetched.table}")
        is_reloaded = (
            gone and self.spec.loaded_at and self.last.watermark and not table.has_rows_up_to(self.last.watermark)
        )
        seconds = STILL_SECONDS_AFTER_RELOAD if is_reloaded else STILL_SECONDS
        deadline = time.monotonic() + (self.spec.still_for.length.total_seconds() if self.spec.still_for else seconds)
        while True:
            table.connection.rollback()  # a loader must not wait for this connection's locks
            time.sleep(max(min(1.0, deadline - time.monotonic()), 0))
            count = table.count()
            if abs(count - rows) > _BUSY_SHARE * rows:
                return None
            if time.monotonic() >= deadline:
                break
        if not gone or count == rows:
            return fetched
        fetched = table.fetch(reads.scratch)  # a busy table is whole if the keys that were gone still are
        return fetched if (reads.count_keys_gone(fetched) or 0) >= gone else None
