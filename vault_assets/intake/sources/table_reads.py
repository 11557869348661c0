"""Make a delivery of what was read from a table, which lies as text in the scratch table `fetched`."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from vault_assets.archive.ledger import Entry, Ledger
from vault_assets.archive.store import Archive
from vault_assets.intake.deliveries import Deliveries
from vault_assets.intake.readers.raw import Unreadable
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.sources.base import NOT_SEARCHED
from vault_assets.model.entities import Column, Source
from vault_assets.model.errors import VaultError
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sources import fold_header
from vault_assets.model.sql import sql_literal, sql_name

_ORDERED_TYPES = ("decimal(38, 9)", "timestamptz")


def declared_names(source: Source) -> dict[str, Column]:
    """The folded names of the table's columns that the source reads. A dotted header reaches into a JSON column."""
    headers = [(fold_header(header), each) for each in source.read_columns if not each.sql for header in each.headers]
    whole_json = {header.partition(".")[0]: Column(header, "text") for header, _ in headers if "." in header}
    return whole_json | dict(headers)


def as_text(value: Any) -> str | None:
    """A value as a database driver gives it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=str)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC))
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


class TableReads:
    def __init__(self, source: Source, archive: Archive, ledger: Ledger, scratch: ScratchDb, loaded_at: str | None):
        self.source, self.archive, self.ledger, self.scratch = source, archive, ledger, scratch
        self.loaded_at = loaded_at and fold_header(loaded_at)
        self.statuses = Deliveries(source, ledger).statuses
        self.reads = [entry for entry in ledger.entries if entry.file.endswith(".parquet") and not entry.is_history]
        self.names = sorted({*declared_names(source), *filter(None, [self.loaded_at])})

    def count_keys_gone(self) -> int | None:
        """How many keys of the last loaded read `fetched` lacks; None if none is loaded."""
        if not (loaded := [entry for entry in self.reads if self.statuses[entry.number] == "loaded"]):
            return None
        gone = f"({self._hashed(self._archived(loaded[-1]))}) anti join ({self._hashed()}) using (key)"
        return int(self.scratch.row(f"select count(*) from {gone}")[0])

    def deliver(self, *, is_ordered: bool = False) -> None:
        """Archive a snapshot if it differs from the last one, and of increments the rows that are new.

        `is_ordered` says that the rows of one key come in the same order in every read.
        """
        strip_fetched(self.archive, "read.parquet", self.scratch)
        is_snapshot = self.source.kind == "snapshot"
        if not is_snapshot:
            self._keep_new_rows(is_ordered)
        rows = "from fetched" if is_snapshot else "from fetched where rowid in (select row from hashed) order by rowid"
        is_empty = not self.scratch.rows(f"from {'fetched' if is_snapshot else 'hashed'} limit 1")
        if (is_empty and not (is_snapshot and self.reads)) or self._repeats_last_read(rows):
            return
        held = [entry for entry in self.reads if self.statuses[entry.number] == "held" and not is_snapshot]
        replaces = [entry.number for entry in held if not self._has_other_keys(entry)]
        earlier = (entry.time + timedelta.resolution for entry in self.reads[-1:] if entry.time and entry.time.tzinfo)
        time = max([datetime.now(UTC), *earlier])
        file = f"{time:%Y%m%dT%H%M%S.%f}Z.parquet"
        enter_read(rows, file, self.archive, self.ledger, self.scratch, time=time, replaces=replaces)

    def _texts(self, relation: str) -> dict[str, str]:
        """For each name that is read, its column as text; NULL if the relation lacks it."""
        columns = {fold_header(name): sql_name(name) for name in self.scratch.db.sql(f"from {relation}").columns}
        return {name: f"{columns.get(name, 'null')}::varchar" for name in self.names}

    def _hashed(self, relation: str = "fetched") -> str:
        """NULLs are left out of the hashes, so a column that the source gains makes no row look new."""
        texts = self._texts(relation)

        def hashed(names: list[str]) -> str:
            cells = (f"{sql_literal(name + ':')} || strlen({texts[name]}) || ':' || {texts[name]}" for name in names)
            return f"from_hex(md5(concat({', '.join(cells)})))::uuid"

        key = [fold_header(header) for column in self.source.key for header in column.headers]
        is_plain_key = not any(column.sql for column in self.source.key) and not any("." in name for name in key)
        return f"""
            select row_number() over () - 1 as row, {hashed(self.names)} as hash,
                {hashed(key if is_plain_key else self.names)} as key,
                {texts.get(self.loaded_at or "", "null::varchar")} as loaded_at
            from {relation}"""

    def _archived(self, entry: Entry) -> str:
        return parquet([self.archive.fetch(entry.stored, self.scratch.folder)])

    def _repeats_last_read(self, rows: str) -> bool:
        if not self.reads or (self.source.kind != "snapshot" and self.statuses[self.reads[-1].number] != "held"):
            return False
        sides = {-1: self._archived(self.reads[-1]), 1: f"({rows})"}
        both = " union all ".join(
            f"select {', '.join(self._texts(each).values())}, {sign} as _sign from {each}"
            for sign, each in sides.items()
        )
        sums = f"select * exclude (_sign), sum(_sign) as _sum from ({both}) group by all"
        return not self.scratch.rows(f"from ({sums}) where _sum <> 0 limit 1")

    def _has_other_keys(self, entry: Entry) -> bool:
        others = f"from ({self._hashed(self._archived(entry))}) anti join hashed using (key)"
        return bool(self.scratch.rows(f"{others} limit 1"))

    def _keep_new_rows(self, is_ordered: bool) -> None:
        """A row is new if no read had it, or if its key has come back to it. A row without a time of its own applies
        at the time of the read, so one that is older than its key's last is left out."""
        self.scratch.db.execute(f"create or replace table hashed as {self._hashed()}")
        self._load_known()
        is_changes = self.source.kind == "changes"
        is_last = "row = max(row) over (partition by key)" if is_ordered else "count(*) over (partition by key) = 1"
        comparisons = [f"try_cast(loaded_at as {type}) < try_cast(newest as {type})" for type in _ORDERED_TYPES]
        is_older = f"coalesce({', '.join(comparisons)}, loaded_at < newest, false)"
        self.scratch.db.execute(f"""
            create or replace table hashed as
            with last as (
                select key, arg_max(hash, (entry, row)) as last_hash, arg_max_null(loaded_at, (entry, row)) as newest
                from known semi join hashed using (key) group by key
            )
            select row, hash, key from (select *, {is_last} as is_last from hashed) left join last using (key)
            where (hash not in (select hash from known) or {is_changes} and is_last and hash <> last_hash)
                and not ({is_changes and not self.source.time} and {is_older})""")

    def _load_known(self) -> None:
        """The table `known`: the hashes of all archived rows, but for those of held reads, which are to come again."""
        db, folder = self.scratch.db, self.archive.project.cache_of(self.source.name)
        cached = folder / f"known-{fingerprint(self.names, self.source.spec.key, self.loaded_at)}.parquet"
        db.execute(f"create or replace table known as select *, 0 as entry, '' as copy from ({self._hashed()}) limit 0")
        if cached.exists():
            db.execute(f"insert into known from {parquet([cached])}")
        counted = [entry for entry in self.reads if self.statuses[entry.number] not in ("held", "replaced")]
        wanted = {(entry.number, entry.stored.sha256): entry for entry in counted}
        present = set(self.scratch.rows("select distinct entry, copy from known"))
        for number, _ in present - wanted.keys():
            db.execute(f"delete from known where entry = {number}")
        for number, copy in wanted.keys() - present:
            rows = self._hashed(self._archived(wanted[number, copy]))
            db.execute(f"insert into known select *, {number}, '{copy}' from ({rows})")
        if present != wanted.keys():
            self.scratch.save("from known", cached)
        for path in set(folder.glob("known-*")) - {cached}:
            path.unlink()


def strip_fetched(archive: Archive, name: str, scratch: ScratchDb) -> None:
    """Erased people's rows go before a read is compared with those that are archived."""
    if archive.strip:
        scratch.save("from fetched", whole := scratch.folder / "whole.parquet")
        try:
            if left := archive.strip(whole, name):
                scratch.db.execute(f"create or replace table fetched as from {parquet([left])}")
        except Unreadable as error:
            raise VaultError(f"{NOT_SEARCHED}: {error}") from None


def enter_read(query: str, file: str, archive: Archive, ledger: Ledger, scratch: ScratchDb, **fields: Any) -> None:
    """Archive a query's rows as a Parquet file."""
    scratch.save(query, copy := scratch.folder / "read.parquet")
    with copy.open("rb") as content:
        stored, sha256 = archive.keep(content, file, scratch.folder, is_searched=True)
    ledger.add(batch=ledger.next_batch(), file=file, sha256=sha256, size=copy.stat().st_size, stored=stored, **fields)
    archive.commit(ledger)
