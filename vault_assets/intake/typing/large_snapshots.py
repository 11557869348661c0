"""The shortcut for a large snapshot: learn its facts, and its difference from the one before, from its changed lines.

It is taken only where the result is the same as that of typing the whole file, which a property test holds it to.
"""

from collections import Counter
from contextlib import closing
from pathlib import Path

from vault_assets.archive.deliveries import Revision
from vault_assets.archive.paths import file_format
from vault_assets.archive.storage import link_or_copy
from vault_assets.intake.scratch import parquet
from vault_assets.intake.typing.changed_lines import changed_lines, has_a_line_for_each_row
from vault_assets.intake.typing.facts import Facts
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.snapshots import Snapshots, difference_query

LEAST_BYTES = 1 << 22


def type_changed_lines(typed: TypedFiles, before: Revision, revision: Revision) -> None:
    """Where that cannot be done, this does nothing, and the snapshot is typed whole."""
    if not _are_comparable(typed, before, revision) or not (was := typed.facts_of(before)[0]).is_plain:
        return
    [entry], scratch, sides = revision.entries, typed.scratch, list[tuple[Facts, str]]()
    earlier, later = (typed.archive.segments(each.stored, scratch.folder) for each in (*before.entries, entry))
    with scratch.tidying():
        with closing(earlier), closing(later):
            samples = changed_lines(scratch, earlier, later, entry.file, was.rows)
        for path, count in samples:
            rows = scratch.file(".rows.parquet")
            facts = typed.type_file(path, entry, revision.time, rows.with_suffix("").with_suffix(""))
            if facts.unreadable or facts.rows != count or not facts.is_plain:
                return
            sides.append((facts, f"from {parquet([rows])}"))
        if not sides:
            return
        (gone, removed), (new, added), _ = sides
        if not _note_keys(typed, before, revision, removed, added):
            return
        path = Snapshots(typed).path([before], revision)
        scratch.save(difference_query(typed.source, removed, added, revision.time), path)
    time = revision.time.replace(tzinfo=None)
    facts = typed.known.facts[typed.id(entry, revision.time)] = _after(was, gone, new)
    facts.first_ldts = facts.last_ldts = time if facts.rows else None
    typed.log(f"{typed.source.name}: read {entry.file!r} ({facts.rows:,} rows, by its changed lines)")


def _are_comparable(typed: TypedFiles, before: Revision, revision: Revision) -> bool:
    spec, entries = typed.source.spec, (*before.entries, *revision.entries)
    are_large = all(each.size >= LEAST_BYTES and not each.stored.is_stripped for each in entries)
    if not (typed.source.is_whole and len(entries) == 2 and are_large):
        return False
    first, second = ((file_format(entry.file), spec.format_of(entry.file)) for entry in entries)
    return first == second and all(has_a_line_for_each_row(entry.file, first[1]) for entry in entries)


def _note_keys(typed: TypedFiles, before: Revision, revision: Revision, removed: str, added: str) -> bool:
    """Write the snapshot's keys, for the next one. Returns False if an added line has the key of an unchanged one."""
    scratch, key = typed.scratch, typed.key
    new = scratch.table(f"select {key} from ({added}) anti join ({removed}) using ({key})")
    gone = scratch.table(f"select {key} from ({removed}) anti join ({added}) using ({key})")
    keys = _keys(typed, before) if _keys(typed, before).exists() else typed.file(before.entries[0], before.time)
    if not scratch.has_rows(f"from {new} union all from {gone}"):
        link_or_copy(keys, _keys(typed, revision))
        return True
    if scratch.has_rows(f"select 1 from {parquet([keys])} semi join {new} using ({key})"):
        return False
    kept = f"select {key} from {parquet([keys])} anti join {gone} using ({key})"
    scratch.save(f"{kept} union all from {new}", _keys(typed, revision))
    return True


def _keys(typed: TypedFiles, revision: Revision) -> Path:
    return typed.folder / f"{typed.ids_of(revision)[0]}.keys.parquet"


def _after(was: Facts, gone: Facts, new: Facts) -> Facts:
    """All that a plain file's facts count adds up line by line."""
    rows = was.rows - gone.rows + new.rows
    fields = Counter(was.fields) + Counter(new.fields) - Counter(gone.fields)
    filled = Counter(was.filled) + Counter(new.filled) - Counter(gone.filled)
    return Facts(is_plain=True, rows=rows, rows_with_values=rows, keys=rows, fields=fields, filled=filled)
