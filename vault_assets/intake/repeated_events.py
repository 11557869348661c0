"""Find events that were sent again with other values. The first stands; the others are refused."""

from collections.abc import Sequence
from pathlib import Path

from vault_assets.intake.reading import Reader, Revision
from vault_assets.intake.scratch import parquet
from vault_assets.model.fingerprint import fingerprint
from vault_assets.model.sql import sql_name

_REASON = "the event was sent before, with other values"


def find_repeated_events(reader: Reader, loaded: Sequence[Revision], loaded_before: Sequence[str]) -> Path:
    """A Parquet file of those rows. Only the keys of new deliveries, and of earlier findings, are compared."""
    scratch, key = reader.scratch, reader.key
    result, earlier = (_findings(reader, ids) for ids in ([revision.id for revision in loaded], loaded_before))
    if result.exists():
        return result
    known = set(loaded_before) if earlier.exists() else set()
    suspects = [reader.rows_file(revision) for revision in loaded if revision.id not in known]
    if known:
        suspects.append(earlier)
    values = ", ".join(["0", "0", *(sql_name(column.name) for column in reader.source.compared)])
    everything = f"{parquet(map(reader.rows_file, loaded))} as delivered"
    scratch.db.execute(f"""
        create or replace table differing as
        with repeated as (
            select {key} from {everything} semi join {parquet(suspects)} using ({key}) group by all having count(*) > 1
        )
        select {key}, _entry, _row, '{_REASON}' as _reason
        from {everything} semi join repeated using ({key})
        qualify ({values}) is distinct from
            first(({values})) over (partition by {key} order by _ldts, _delivered_at, _part, _row)""")
    entries = [entry for revision in loaded for entry in revision.entries]
    if known:
        reader.add_originals(f"from differing anti join {parquet([earlier])} using (_entry, _row)", entries)
        scratch.db.execute(
            f"insert into refused by name from {parquet([earlier])} semi join differing using (_entry, _row)"
        )
    else:
        reader.add_originals("from differing", entries)
    scratch.save("from refused", result)
    return result


def _findings(reader: Reader, revisions: Sequence[str]) -> Path:
    return reader.rejects_folder / f"{reader.definition}-repeated-{fingerprint(revisions)}.parquet"
