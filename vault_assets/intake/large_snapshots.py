"""Learn a large snapshot's facts, and its difference from the one before, from its changed lines alone."""

from contextlib import closing
from pathlib import Path

from vault_assets.archive.storage import link_or_copy
from vault_assets.intake.changed_lines import changed_lines, has_a_line_for_each_row
from vault_assets.intake.deliveries import Revision
from vault_assets.intake.parts import Parts
from vault_assets.intake.scratch import parquet
from vault_assets.intake.sources.paths import file_format
from vault_assets.intake.typed_file import Facts, difference

LEAST_BYTES = 1 << 22


def read_changes(parts: Parts, before: Revision | None, revision: Revision) -> None:
    """Where that cannot be done, it does nothing, and the snapshot is read in full when it is needed."""
    id = parts.ids_of(revision)[0]
    if id in parts.known.facts or not (before and _are_comparable(parts, before, revision)):
        return
    [was], scratch = parts.facts_of(before), parts.scratch
    if not (was.plain_width and (sides := _type_changed_lines(parts, before, revision, was))):
        return
    removed, added = sides
    scratch.db.execute(f"""
        create or replace table new_keys as select {parts.key} from ({added}) anti join ({removed}) using ({parts.key});
        create or replace table gone_keys as select {parts.key} from ({removed}) anti join ({added}) using ({parts.key})
    """)
    new, gone = scratch.row("select (select count(*) from new_keys), (select count(*) from gone_keys)")
    keys, own_keys = _keys(parts, before), parts.folder / f"{id}.keys.parquet"
    if new and scratch.rows(f"from {parquet([keys])} semi join new_keys using ({parts.key}) limit 1"):
        return  # an unchanged line has that key too
    if new or gone:
        kept = f"select {parts.key} from {parquet([keys])} anti join gone_keys using ({parts.key})"
        scratch.save(f"{kept} union all from new_keys", own_keys)
    else:
        link_or_copy(keys, own_keys)
    scratch.save(difference(parts.source, removed, added, revision.time), parts.folder / f"{id}.difference.parquet")
    rows, time = was.rows + new - gone, revision.time.replace(tzinfo=None)
    changed = {"rows": rows, "keys": rows, "first_ldts": time, "last_ldts": time, "deleted": gone}
    parts.known.facts[id] = was.model_copy(update=changed | {"follows": parts.ids_of(before)[0]})
    parts.log(f"{parts.source.name}: read {revision.entries[0].file!r} ({rows:,} rows, by its changed lines)")


def known_difference(parts: Parts, before: Revision, revision: Revision) -> tuple[Facts, Path] | None:
    """The snapshot's facts and its difference, if it was read as its changes from that one."""
    [facts, *others] = parts.facts_of(revision)
    path = parts.folder / f"{parts.ids_of(revision)[0]}.difference.parquet"
    return (facts, path) if not others and [facts.follows] == parts.ids_of(before) and path.exists() else None


def _are_comparable(parts: Parts, before: Revision, revision: Revision) -> bool:
    spec, entries = parts.source.spec, (*before.entries, *revision.entries)
    if (
        spec.kind != "snapshot"
        or len(entries) > 2
        or any(each.size < LEAST_BYTES or each.stored.is_stripped for each in entries)
    ):
        return False
    first, second = ((file_format(entry.file), spec.format_of(entry.file)) for entry in entries)
    return first == second and all(has_a_line_for_each_row(entry.file, first[1]) for entry in entries)


def _type_changed_lines(parts: Parts, before: Revision, revision: Revision, was: Facts) -> list[str] | None:
    """Queries for the rows of the removed lines, and of the added ones."""
    [entry], scratch, queries = revision.entries, parts.scratch, []
    earlier, later = (parts.archive.segments(each.stored, scratch.folder) for each in (*before.entries, entry))
    with closing(earlier), closing(later):
        if not (lines := changed_lines(scratch, earlier, later, entry.file, was.rows)):
            return None
    for path, count in ((lines.removed, lines.removed_rows), (lines.added, lines.added_rows)):
        facts = parts.type_file(path, entry, revision.time, path.with_suffix(""))
        if facts.unreadable or facts.rows != count or (count and facts.plain_width != was.plain_width):
            return None
        queries.append(f"from {parquet([path.with_suffix('.rows.parquet')])}")
    return queries


def _keys(parts: Parts, revision: Revision) -> Path:
    path = parts.folder / f"{parts.ids_of(revision)[0]}.keys.parquet"
    return path if path.exists() else parts.file(revision.entries[0], revision.time)
