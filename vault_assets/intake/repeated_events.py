"""Find events that were sent again with other values. The first stands; the others are rejected."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vault_assets.archive.ledger import Entry
from vault_assets.intake.cache import CacheFile
from vault_assets.intake.parts import Parts
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typed_file import row_order
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name

_REASON = "the event was sent before, with other values"


class _Compared(CacheFile):
    files: list[str] = []


def find_repeated_events(parts: Parts, files: Sequence[Path], entries: Mapping[int, Entry], folder: Path) -> Path:
    """A Parquet file of those rows. Only the keys of new deliveries, and of earlier findings, are compared."""
    scratch, key = parts.scratch, parts.key
    before, now = _Compared.read(folder / "compared.json"), _Compared(files=[file.stem for file in files])
    earlier, result = (folder / f"repeated-{fingerprint(each.files)}.parquet" for each in (before, now))
    if result.exists():
        return result
    known = set(before.files) if earlier.exists() else set()
    suspects = [file for file in files if file.stem not in known] + ([earlier] if known else [])
    values = ", ".join(["0", "0", *(sql_name(column.name) for column in parts.source.compared)])
    order = ", ".join(f"{sql_name(name)} nulls first" for name in row_order(parts.source))
    everything = f"{parquet(files)} as delivered"
    scratch.db.execute(f"""
        create or replace table differing as
        with repeated as (
            select {key} from {everything} semi join {parquet(suspects, by_name=True)} using ({key})
            group by all having count(*) > 1
        )
        select {key}, _entry, _row, '{_REASON}' as _reason
        from {everything} semi join repeated using ({key})
        qualify ({values}) is distinct from first(({values})) over (partition by {key} order by {order})""")
    if known and not set(before.files) - set(now.files):  # the earlier findings' files need not be read again
        parts.find_rejected(f"from differing anti join {parquet([earlier])} using (_entry, _row)", entries)
        still_found = f"from {parquet([earlier])} semi join differing using (_entry, _row)"
        scratch.save(f"from rejected union all by name {still_found}", result)
    else:
        parts.find_rejected("from differing", entries)
        scratch.save("from rejected", result)
    now.write(folder / "compared.json")
    return result
