"""Find events that were sent again with other values. The first stands; the others are rejected."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from vault_assets.archive.deliveries import Revision
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typing.columns import ascending, row_order
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name

_REASON = "the event was sent before, with other values"


class ComparedEvents(BaseModel):
    files: list[str] = []


class Events:
    def __init__(self, typed: TypedFiles, loaded: Mapping[str, Revision], exported: Callable[[Revision], Path]) -> None:
        """`loaded` is by the name of each delivery's exported file, and `exported` makes that file if need be."""
        self.typed, self.loaded, self.exported = typed, loaded, exported

    def find_repeated(self, folder: Path) -> Path:
        """A Parquet file of those rows. While deliveries are only added, only the new ones' keys are compared."""
        typed, key, cache = self.typed, self.typed.key, self.typed.archive.cache
        before, now = cache.read(ComparedEvents), ComparedEvents(files=list(self.loaded))
        earlier, result = (folder / f"repeated-{fingerprint(each.files)}.parquet" for each in (before, now))
        if result.exists():
            return result
        known = set(before.files) if earlier.exists() and set(before.files) <= self.loaded.keys() else set()
        new = [revision for name, revision in self.loaded.items() if name not in known] or [*self.loaded.values()][:1]
        new_rows, compared = (self._rows(revisions) for revisions in (new, self._overlapping(new)))
        values = f"({', '.join(['0', '0', *(sql_name(column.name) for column in typed.source.compared)])})"
        order = ascending(row_order(typed.source))
        differing = typed.scratch.table(f"""
            with _repeated as (
                select {key} from {compared} semi join {new_rows} using ({key}) group by all having count(*) > 1
            )
            select {key}, _entry, _row, '{_REASON}' as _reason
            from {compared} semi join _repeated using ({key})
            qualify {values} is distinct from first({values}) over (partition by {key} order by {order})""")
        unread, originals, untouched = f"from {differing}", [], []
        if known:  # the files of the earlier findings need not be read again
            unread += f" anti join {parquet([earlier])} using (_entry, _row)"
            originals.append(f"select _entry, _row, _line, _text from {parquet([earlier])}")
            untouched.append(f"from {parquet([earlier])} anti join {new_rows} using ({key})")
        originals.append(f"select _entry, _row, _line, _text from {typed.with_originals(unread)}")
        found = f"from {differing} join ({' union all '.join(originals)}) using (_entry, _row)"
        typed.scratch.save(" union all by name ".join([found, *untouched]), result)
        cache.write(now)
        return result

    def _rows(self, revisions: Sequence[Revision]) -> str:
        return parquet(map(self.exported, revisions))

    def _overlapping(self, new: Sequence[Revision]) -> list[Revision]:
        """The new deliveries, and the others whose range of keys meets theirs. Where keys rise, those are few."""
        ranges = [facts.key_range for facts in self.typed.facts_of(*new) if facts.key_range]
        if not ranges:
            return list(new)
        least, greatest, times = min(each[0] for each in ranges), max(each[1] for each in ranges), {n.time for n in new}

        def overlaps(revision: Revision) -> bool:
            own = (facts.key_range for facts in self.typed.facts_of(revision) if facts.key_range)
            return any(first <= greatest and least <= last for first, last in own)

        return [revision for revision in self.loaded.values() if revision.time in times or overlaps(revision)]
