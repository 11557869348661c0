"""Make a delivery of what was read from a table."""

from datetime import UTC, datetime, timedelta
from typing import Any

from vault_assets.archive.deliveries import Deliveries
from vault_assets.archive.ledger import Entry
from vault_assets.intake.scratch import parquet
from vault_assets.intake.sources.base import NOT_SEARCHED, Collecting
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.entities import Column, Source
from vault_assets.model.errors import Unreadable, VaultError
from vault_assets.model.feeds import TABLE_POSITION
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal


def declared_names(source: Source) -> dict[str, Column]:
    """The folded names of the table's columns that the source reads. A dotted header reaches into a JSON column."""
    columns = (each for each in source.read_columns if each.is_delivered and each.headers != (TABLE_POSITION,))
    headers = [(fold_header(header), each) for each in columns for header in each.headers]
    whole_json = {header.partition(".")[0]: Column(header, "text") for header, _ in headers if "." in header}
    return whole_json | dict(headers)


class TableReads:
    def __init__(self, source: Source, into: Collecting, loaded_at: str | None = None):
        self.source, self.into, self.scratch = source, into, into.scratch
        self.loaded_at = fold_header(loaded_at or "")
        self.statuses = Deliveries(source, into.ledger).statuses
        self.reads = [each for each in into.ledger.entries if each.file.endswith(".parquet") and not each.is_history]
        self.names = sorted({*declared_names(source), *filter(None, [self.loaded_at])})

    def count_keys_gone(self, fetched: Fetched) -> int | None:
        """How many keys of the last loaded read this one lacks; None if none is loaded."""
        if not (loaded := [entry for entry in self.reads if self.statuses[entry.number] == "loaded"]):
            return None
        with self.scratch.tidying():
            gone = f"({self._hashed(self._archived(loaded[-1]))}) anti join ({self._hashed(fetched)}) using (key)"
            return int(self.scratch.value(f"select count(*) from {gone}"))

    def deliver(self, fetched: Fetched, *, is_ordered: bool = False, since: str | None = None) -> None:
        """Archive a snapshot if it differs from the last one, and of increments the rows that are new.

        `is_ordered` says that the rows of one key come in the same order in every read. With `since`, the table was
        read only from that `loaded_at` on, and its older rows are as they were.
        """
        scratch, is_snapshot = self.scratch, self.source.kind == "snapshot"
        fetched = without_erased(fetched, "read.parquet", self.into)
        if not is_snapshot:
            fetched = self._new_rows(fetched, is_ordered, since)
        is_empty = not scratch.has_rows(f"from {fetched.table}")
        if (is_empty and not (is_snapshot and self.reads)) or self._repeats_last_read(fetched):
            return
        held = [entry for entry in self.reads if self.statuses[entry.number] == "held" and not is_snapshot]
        replaces = [entry.number for entry in held if not self._has_other_keys(entry, fetched)]
        earlier = (entry.time + timedelta.resolution for entry in self.reads[-1:] if entry.time and entry.time.tzinfo)
        time = max([datetime.now(UTC), *earlier])
        enter_read(fetched, f"{time:%Y%m%dT%H%M%S.%f}Z.parquet", self.into, time=time, replaces=replaces)

    def _hashed(self, fetched: Fetched) -> str:
        """NULLs are left out of the hashes, so a column that the source gains makes no row look new."""

        def hashed(names: list[str]) -> str:
            fields = {sql_literal(name + ":"): fetched.field(name) for name in names}
            cells = (f"{label} || strlen({field}) || ':' || {field}" for label, field in fields.items())
            return f"from_hex(md5(concat({', '.join(cells)})))::uuid"

        key = [fold_header(header) for column in self.source.key for header in column.headers]
        is_plain_key = all(column.is_delivered for column in self.source.key) and not any("." in name for name in key)
        return f"""
            select rowid as row, {hashed(self.names)} as hash, {hashed(key if is_plain_key else self.names)} as key,
                {fetched.field(self.loaded_at)} as loaded_at, {fetched.field(TABLE_POSITION)}::bigint as position
            from {fetched.table}"""

    def _archived(self, entry: Entry) -> Fetched:
        return Fetched.of_parquet(self.scratch, self.into.archive.fetch(entry.stored, self.scratch.folder))

    def _repeats_last_read(self, fetched: Fetched) -> bool:
        if not self.reads or (self.source.kind != "snapshot" and self.statuses[self.reads[-1].number] != "held"):
            return False
        sides = {-1: self._archived(self.reads[-1]), 1: fetched}
        both = " union all ".join(
            f"select {', '.join(f'{each.field(name)} as v{n}' for n, name in enumerate(self.names))}, {sign} as sign "
            f"from {each.table}"
            for sign, each in sides.items()
        )
        return not self.scratch.has_rows(f"select * exclude (sign) from ({both}) group by all having sum(sign) <> 0")

    def _has_other_keys(self, entry: Entry, fetched: Fetched) -> bool:
        held, new = self._hashed(self._archived(entry)), self._hashed(fetched)
        return self.scratch.has_rows(f"from ({held}) anti join ({new}) using (key)")

    def _new_rows(self, fetched: Fetched, is_ordered: bool, since: str | None) -> Fetched:
        """A row is new if no read had it, or if its key has come back to it.

        A row that has overwritten its key's last one follows that, whatever their times. But while the table still
        holds the last one, a row with an older time stays before it. If it has no time of its own, it is left out.
        """
        scratch, source = self.scratch, self.source
        hashed, known = scratch.table(self._hashed(fetched)), self._known(fetched)
        is_last = "row = max(row) over (partition by key)" if is_ordered else "count(*) over (partition by key) = 1"
        has_come_back = "is_last and hash <> last_hash" if source.kind == "changes" else "false"
        lies_before_read = _is_older("newest", sql_literal(since)) if since else "false"
        is_outdated = f"last_stays and {_is_older('loaded_at', 'newest')}"
        new = f"""
            with last as (
                select key, arg_max(hash, (entry, row)) as last_hash, max(position) as last_position,
                    arg_max_null(loaded_at, (entry, row)) as newest
                from {known} semi join {hashed} using (key) group by key
            ),
            compared as (
                select *, coalesce(hash not in (select hash from {known}) or {has_come_back}, false) as is_new,
                    last_hash in (select hash from {hashed}) or {lies_before_read} as last_stays
                from (select *, {is_last} as is_last from {hashed}) left join last using (key)
            ),
            staying as (select distinct key, true as has_old_rows from compared where not is_new or {lies_before_read})
            select row,
                if(last_hash is null or has_old_rows, last_position, {len(self.into.ledger.entries) + 1}) as position
            from compared left join staying using (key)
            where is_new
                and not coalesce({is_outdated if source.kind == "changes" and not source.time else "false"}, false)"""
        has_position = any(column.headers == (TABLE_POSITION,) for column in source.position)
        position = f", position::varchar as f{len(fetched.headers)}" if has_position else ""
        rows = f"""
            select fetched.*{position} from {fetched.table} as fetched join ({new}) on row = fetched.rowid
            order by row"""
        return Fetched(scratch.table(rows), [*fetched.headers, *([TABLE_POSITION] if has_position else [])])

    def _known(self, fetched: Fetched) -> str:
        """A table with the hashes of all archived rows, but for those of held reads, which are to come again."""
        scratch, folder = self.scratch, self.into.archive.cache.folder
        cached = folder / f"known-{fingerprint(self.names, self.source.spec.key, self.loaded_at, 'position')}.parquet"
        empty = f"select *, 0 as entry, '' as copy from ({self._hashed(fetched)}) limit 0"
        known = scratch.table(f"from {parquet([cached])}" if cached.exists() else empty)
        counted = [entry for entry in self.reads if self.statuses[entry.number] not in ("held", "replaced")]
        wanted = {(entry.number, entry.stored.sha256): entry for entry in counted}
        present = set(scratch.rows(f"select distinct entry, copy from {known}"))
        for number, _ in present - wanted.keys():
            scratch.db.execute(f"delete from {known} where entry = {number}")
        for number, copy in wanted.keys() - present:
            with scratch.tidying():
                rows = self._hashed(self._archived(wanted[number, copy]))
                scratch.db.execute(f"insert into {known} select *, {number}, '{copy}' from ({rows})")
        if present != wanted.keys():
            scratch.save(f"from {known}", cached)
        for path in set(folder.glob("known-*")) - {cached}:
            path.unlink()
        return known


def _is_older(first: str, second: str) -> str:
    """`loaded_at` comes as text, and may be a number or a time."""
    typed = (
        f"try_cast({first} as {type}) < try_cast({second} as {type})" for type in ("decimal(38, 9)", "timestamptz")
    )
    return f"coalesce({', '.join(typed)}, {first} < {second}, false)"


def without_erased(fetched: Fetched, name: str, into: Collecting) -> Fetched:
    """Erased people's rows go before a read is compared with those that are archived."""
    if not into.strip:
        return fetched
    into.scratch.save(f"select {fetched.named} from {fetched.table}", whole := into.scratch.file(".parquet"))
    try:
        left = into.strip(whole, name)
    except Unreadable as error:
        raise VaultError(f"{NOT_SEARCHED}: {error}") from None
    return Fetched.of_parquet(into.scratch, left) if left else fetched


def enter_read(fetched: Fetched, file: str, into: Collecting, **fields: Any) -> None:
    """Archive the rows as a Parquet file."""
    scratch, ledger = into.scratch, into.ledger
    scratch.save(f"select {fetched.named} from {fetched.table}", copy := scratch.file(".parquet"))
    with copy.open("rb") as content:
        stored, sha256 = into.archive.keep(content, file, scratch.folder)
    ledger.add(batch=ledger.next_batch(), file=file, sha256=sha256, size=copy.stat().st_size, stored=stored, **fields)
    into.archive.commit(ledger)
