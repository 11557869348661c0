"""Find events that were sent again with other values. The first stands; the others are rejected."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from vault_assets.intake.scratch import parquet
from vault_assets.intake.typing.columns import ascending, row_order
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name

_REASON = "the event was sent before, with other values"


class ComparedEvents(BaseModel):
    files: list[str] = []


def find_repeated_events(typed: TypedFiles, files: Sequence[Path], folder: Path) -> Path:
    """A Parquet file of those rows. Only the keys of new deliveries, and of earlier findings, are compared."""
    scratch, key, cache = typed.scratch, typed.key, typed.archive.cache
    before, now = cache.read(ComparedEvents), ComparedEvents(files=[file.stem for file in files])
    earlier, result = (folder / f"repeated-{fingerprint(each.files)}.parquet" for each in (before, now))
    if result.exists():
        return result
    known = set(before.files) if earlier.exists() else set()
    suspects = [file for file in files if file.stem not in known] + ([earlier] if known else [])
    values = f"({', '.join(['0', '0', *(sql_name(column.name) for column in typed.source.compared)])})"
    everything, order = parquet(files), ascending(row_order(typed.source))
    differing = scratch.table(f"""
        with _repeated as (
            select {key} from {everything} semi join {parquet(suspects, by_name=True)} using ({key})
            group by all having count(*) > 1
        )
        select {key}, _entry, _row, '{_REASON}' as _reason
        from {everything} semi join _repeated using ({key})
        qualify {values} is distinct from first({values}) over (partition by {key} order by {order})""")
    unread, originals = f"from {differing}", []
    if known and known <= set(now.files):  # the earlier findings' files need not be read again
        unread += f" anti join {parquet([earlier])} using (_entry, _row)"
        originals.append(f"select _entry, _row, _line, _text from {parquet([earlier])}")
    originals.append(f"select _entry, _row, _line, _text from {typed.with_originals(unread)}")
    scratch.save(f"from {differing} join ({' union all '.join(originals)}) using (_entry, _row)", result)
    cache.write(now)
    return result
