"""Find the erased people's rows in one source's files, and write each file without them.

A row that carries an erased key goes, and so do the rows that only continue it: its deletion and its partial updates.
But where its source key has also been someone else's, as an order may be, it stays with only that key. The other
person's history then still shows the order leaving them. `on_erase` keeps all such rows, with more columns.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from vault_assets.archive.erasures import Erasures
from vault_assets.archive.ledger import Ledger
from vault_assets.intake.erasure.fields import Reduction, with_inputs
from vault_assets.intake.erasure.keys import erased_roles, key_text, salted, slipped_keys
from vault_assets.intake.history import as_history_source
from vault_assets.intake.readers import read_columns
from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.raw import LEAVING, STUB, Request
from vault_assets.intake.readers.stripped import write_stripped
from vault_assets.intake.scratch import ScratchDb, parquet
from vault_assets.intake.typing.rows import TypedRows
from vault_assets.intake.typing.totals import TOTAL_ROW
from vault_assets.model.entities import Column, Source
from vault_assets.model.sql import sql_literal, sql_name

_PLACE = "struct(ldts timestamp, entry bigint, row_number bigint)"


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    number: int
    time: datetime
    is_stripped: bool = False
    is_history: bool = False


class Stripping:
    """Every file is surveyed before any is stripped, unless the erased key `is_always_own`."""

    def __init__(self, source: Source, erasures: Erasures, ledger: Ledger, scratch: ScratchDb) -> None:
        self.source, self.salt, self.ledger, self.scratch = source, erasures.salt, ledger, scratch
        pairs = list(erased_roles(source, erasures))
        self.roles = list({(role.name, each.ignore_case): (role, each.ignore_case) for role, each in pairs}.values())
        self.own = {column.name for role, _ in self.roles for column in role.columns}
        self.found = Counter[str]()
        """The rows that carry each erased hash."""
        self.opened: File | None = None
        scratch.load(
            "erased", {"hash": "varchar"}, ([hash] for hash in {hash for _, each in pairs for hash in each.hashes})
        )
        scratch.load("erased_keys", {"key_hash": "varchar"}, ([hash] for hash in ledger.erased_keys))
        scratch.db.execute(f"""
            create or replace table owners (key_hash varchar, place {_PLACE}, is_erased boolean);
            create or replace table touching (key_hash varchar, entry bigint)""")

    def know(self, published: Sequence[Path]) -> None:
        """Whose each source key has been, by the rows that are loaded, instead of a survey of the archive."""
        if published and not self.is_always_own():
            is_nobodys = " and ".join(f"{sql_name(name)} is null" for name in self.own)
            keeps = [sql_name(f"_keeps_{each.name}") for each in self._own_that_may_be_kept(self.source)]
            self.scratch.db.execute(f"""
                insert into owners
                select {self._key_hash()} as hash, (_ldts, 0, _row), {is_nobodys} and hash in (from erased_keys)
                from {parquet(published, by_name=True)} where not ({" or ".join(["_is_deleted", *keeps])})""")

    def survey(self, file: File) -> int:
        """Returns how many of its rows carry an erased key. Raises Unreadable."""
        self._open(file)
        db = self.scratch.db
        self.found.update(
            dict(self.scratch.rows("select hash, count(*) from marks where hash is not null group by hash"))
        )
        if not self.is_always_own():
            rows = "select key_hash, place, hash is not null from marks where not (is_silent or is_own)"
            if self.source.kind == "snapshot":  # one sighting of each key is enough
                rows += " and key_hash not in (select key_hash from owners where not is_erased)"
            db.execute(f"""
                insert into owners {rows};
                insert into erased_keys select distinct key_hash from marks
                where hash is not null and not is_own and key_hash not in (from erased_keys)""")
        if self.source.kind != "snapshot" and not self.is_always_own():
            db.execute(f"insert into touching select distinct key_hash, {file.number} from marks")
        return int(self.scratch.row("select count(*) from marks where hash is not null or is_suspect or was_erased")[0])

    def touched_entries(self) -> set[int]:
        """The files with other rows of the erased rows' source keys."""
        return {
            entry
            for (entry,) in self.scratch.rows(
                "select distinct entry from touching semi join erased_keys using (key_hash)"
            )
        }

    def strip(self, file: File, target: Path) -> bool:
        """Returns whether there was anything to remove."""
        if self.opened != file:
            self._open(file)
        self.ledger.erased_keys = sorted(hash for (hash,) in self.scratch.rows("from erased_keys"))
        self._decide()
        if not self.scratch.rows("from fates limit 1"):
            return False
        fields = [f"f{index}" for index in range(len(self.raw.headers))]
        self._reduce(file, fields)
        kept = [f"if(fate is null, raw.{name}, reduced.{name}) as {name}" for name in fields]
        raw, mark = self.raw, f"case when fate in ('stub', '{LEAVING}') then fate end"
        if STUB in raw.headers:
            kept[-1] = f"coalesce({mark}, raw.{fields[-1]}) as {fields[-1]}"
        else:
            raw = replace(raw, headers=[*raw.headers, STUB])
            fields.append(f"f{len(fields)}")
            kept.append(f"{mark} as {fields[-1]}")
        kept += ["if(fate is null, _cells, null) as _cells"] if raw.has_cells else []
        rows = f"""
            select {", ".join(kept)}, _line, coalesce(_fault, case when is_total then '{TOTAL_ROW}' end) as _fault
            from raw left join fates using (row) left join reduced using (row)
            left join (select row, is_total from marks where is_total) using (row)
            where fate is distinct from 'drop' order by row"""
        if self._source_of(file).spec.is_folder:
            settled = {column.name: readings for column, readings in self.typing.readings.items()}
            write_stripped(self.scratch, raw, rows, settled, target)
        else:  # a read of a table stays one
            named = ", ".join(f"{name} as {sql_name(header)}" for name, header in zip(fields, raw.headers, strict=True))
            self.scratch.save(f"select {named} from ({rows})", target)
        return True

    def _source_of(self, file: File) -> Source:
        return as_history_source(self.source) if file.is_history else self.source

    def is_always_own(self) -> bool:
        """Whether the erased key is always part of the source's key, so that no row can be another's too."""
        return self.own <= {column.name for column in self.source.key}

    def _key_hash(self) -> str:
        return salted(self.salt, "", key_text(self.source.key, ignore_case=False))

    def _own_that_may_be_kept(self, source: Source) -> list[Column]:
        return [column for column in source.compared if column.name in self.own and source.spec.keep_when]

    def _open(self, file: File) -> None:
        """Make the tables `raw`, of the file's fields, and `marks`, of what each row says about the erased."""
        source, scratch = self._source_of(file), self.scratch
        self.opened, self.request = None, Request.of(scratch, source, file.name)
        self.raw = read_columns(file.path, self.request, is_stripped=file.is_stripped).with_lines()
        scratch.db.execute(f"set timezone = {sql_literal(source.spec.timezone)}")
        self.typing = TypedRows(scratch, source, source.spec.format_of(file.name), file.time, datetime.now(UTC))
        found = self.typing.create(with_nested_fields(self.raw, self.request)).found
        width = len(self.raw.headers) - self.raw.headers.count(STUB)
        scratch.db.execute(
            f"create or replace table raw as select *, row_number() over () - 1 as row from ({self.raw.sql})"
        )
        previous = dict(zip(self.source.key, source.previous_key, strict=False))
        hashes, own, before, slipped = [], ["false"], ["false"], ["false"]
        for role, ignore_case in self.roles:
            hash = salted(self.salt, role.hub.name, key_text(role.parts, ignore_case))
            hashes.append(f"case when {hash} in (from erased) then {hash} end")
            if set(role.columns) <= set(self.source.key):
                own.append(f"{hash} in (from erased)")
                if previous:
                    earlier = salted(self.salt, role.hub.name, key_text(role.parts, ignore_case, previous))
                    before.append(f"{earlier} in (from erased)")
            if self.raw.has_cells:
                keys, hash = slipped_keys(role, ignore_case, found, width), salted(self.salt, role.hub.name, "key")
                slipped.append(f"rowid in (select row from ({keys}) where {hash} in (from erased))")
        has_previous = " or ".join(["false", *(f"{sql_name(each.name)} is not null" for each in source.previous_key)])
        keeps = [f"_keeps_{source.read_columns.index(each)}" for each in self._own_that_may_be_kept(source)]
        scratch.db.execute(f"""
            create or replace table marks as
            select rowid as row, coalesce({", ".join(hashes)}) as hash, {" or ".join(own)} as is_own,
                {" or ".join(before)} as was_erased,
                ({has_previous}) and _reason is null and not _is_passed_over as ends_previous_key,
                {" or ".join(["_is_deleted", "_is_truncation", *keeps])} as is_silent,
                {"null::varchar" if self.is_always_own() else self._key_hash()} as key_hash,
                (_ldts, {file.number}, rowid)::{_PLACE} as place,
                coalesce(_reason = '{TOTAL_ROW}', false) as is_total,
                {" or ".join(slipped)} as is_suspect, _is_passed_over as is_passed_over
            from typed""")
        self.opened = file

    def _decide(self) -> None:
        """Make the table `fates`: drop a row; keep only its key (stub), previous key (leaving) or columns (plain)."""
        goes = f"if(ends_previous_key and not was_erased, '{LEAVING}', 'drop')"
        self.scratch.db.execute(f"""
            create or replace table fates as
            with involved as (
                select *, key_hash in (from erased_keys) as has_erased_key
                from marks where hash is not null or is_suspect or was_erased or key_hash in (from erased_keys)
            ),
            continued as (
                select row, coalesce(arg_max(is_erased, owners.place), true) as follows_erased
                from involved left join owners on owners.key_hash = involved.key_hash and owners.place < involved.place
                where is_silent group by row
            )
            select row, case
                when is_own then {goes}
                when is_passed_over and (hash is not null or has_erased_key and follows_erased) then 'drop'
                when hash is not null or has_erased_key and follows_erased then if(
                    {bool(self.source.spec.on_erase)} or key_hash in (select key_hash from owners where not is_erased),
                    'stub', {goes})
                when is_suspect then '{"stub" if self.source.kind == "snapshot" else "drop"}'
                when was_erased then 'renamed'
                when {self.source.kind != "snapshot"} then 'plain'
            end as fate
            from involved left join continued using (row)
            where fate is not null""")

    def _reduce(self, file: File, fields: Sequence[str]) -> None:
        """Make the table `reduced`, of the rows that stay with fewer fields."""
        source, scratch = self._source_of(file), self.scratch
        listed = {*(source.spec.on_erase.keep if source.spec.on_erase else ())}
        marks = (each for each in source.read_columns if each.name.startswith("_") or each.name in listed)
        kept = with_inputs(scratch, source, [*source.key, *source.describing, *marks])
        own = with_inputs(scratch, source, (each for each in source.read_columns if each.name in self.own))
        ending = with_inputs(scratch, source, source.describing)
        reductions = {
            "stub": Reduction(self.request, source, kept - (own - with_inputs(scratch, source, source.key))),
            LEAVING: Reduction(self.request, source, ending - with_inputs(scratch, source, source.key)),
            "renamed": Reduction(self.request, source, set(source.read_columns) - set(source.previous_key)),
            "plain": Reduction(self.request, source, source.read_columns),
        }

        def reduced() -> Iterable[list[object]]:
            for row, fate, *texts in scratch.rows(
                f"select row, fate, {', '.join(fields)} from raw join fates using (row) where fate <> 'drop'"
            ):
                yield [row, *map(reductions[fate].field, self.raw.headers, texts)]

        scratch.load("reduced", {"row": "bigint"} | dict.fromkeys(fields, "varchar"), list(reduced()))
