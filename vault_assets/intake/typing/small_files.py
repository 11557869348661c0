"""The shortcut for a backfill: small delimited files with one header are typed in one query.

Planning that query takes far longer than running it on a small file. The shortcut is taken only where each file's
result is the same as if it were typed alone, which a property test holds it to.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from vault_assets.archive.deliveries import Revision
from vault_assets.archive.ledger import Entry
from vault_assets.archive.paths import file_format
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.layout import DELIMITERS
from vault_assets.intake.readers.plain_text import TAIL_LINES
from vault_assets.intake.readers.raw import Request, doubt_of_footer, header_score
from vault_assets.intake.typing.changed_lines import has_a_line_for_each_row
from vault_assets.intake.typing.files import TypedFiles
from vault_assets.intake.typing.rows import Context, type_rows
from vault_assets.intake.typing.totals import LABEL
from vault_assets.intake.typing.typed_file import Part, write_typed_parts
from vault_assets.model.errors import Unreadable

MOST_BYTES = 1 << 18
LEAST_FILES = 4
_MOST_FILES = 256


class _File(NamedTuple):
    entry: Entry
    time: datetime
    header: bytes
    body: bytes


def type_together(typed: TypedFiles, revisions: Iterable[Revision]) -> None:
    """The files for which that cannot be done are left to be typed one by one."""
    source = typed.source
    if source.spec.feed or source.within or source.previous_key or source.truncated_when:
        return
    groups = defaultdict[datetime | None, list[tuple[Entry, datetime]]](list)
    for revision in revisions:
        # Snapshots repeat their keys, so only the parts of one go together.
        group = groups[revision.time if source.kind == "snapshot" else None]
        group += [
            (entry, revision.time) for entry in revision.entries if _is_new_and_small(typed, entry, revision.time)
        ]
    for group in groups.values():
        for start in range(0, len(group) - LEAST_FILES + 1, _MOST_FILES):
            layouts = defaultdict[tuple[bytes, str], list[_File]](list)
            for file in filter(None, (_plain_file(typed, *each) for each in group[start : start + _MOST_FILES])):
                layouts[file.header, source.spec.format_of(file.entry.file).model_dump_json()].append(file)
            for files in layouts.values():
                _type_or_split(typed, files)


def _is_new_and_small(typed: TypedFiles, entry: Entry, time: datetime) -> bool:
    is_small_text = entry.size <= MOST_BYTES and file_format(entry.file) == "csv" and not entry.stored.is_stripped
    return is_small_text and typed.id(entry, time) not in typed.known.facts


def _plain_file(typed: TypedFiles, entry: Entry, time: datetime) -> _File | None:
    """None if the file's first or last lines might be read otherwise in the middle of a longer file."""
    request = Request.of(typed.scratch, typed.source, entry.file)
    if not has_a_line_for_each_row(entry.file, request.format) or request.format.footer_lines is not None:
        return None
    content = b"".join(typed.archive.segments(entry.stored, typed.scratch.folder))
    header, _, body = content.partition(b"\n")
    names, tail = header.decode("utf-8-sig", "replace"), body.decode(errors="replace").split("\n")[-TAIL_LINES:-1]
    delimiters = [each for each in request.format.delimiter or DELIMITERS if each in names]
    if len(delimiters) != 1 or not body.endswith(b"\n") or content.count(b"\r") != content.count(b"\r\n"):
        return None
    [delimiter] = delimiters
    cells = [cell.strip('"\r') for cell in names.split(delimiter)]
    is_sure_header = header_score(cells, request) == len(request.types) and f"{delimiter} " not in names
    has_footer = LABEL.search(tail[-1]) or doubt_of_footer([line.split(delimiter) for line in tail], request.format)
    return _File(entry, time, header, body) if is_sure_header and not has_footer else None


def _type_or_split(typed: TypedFiles, files: Sequence[_File]) -> None:
    """One odd file should not cost all of the others their shortcut."""
    if len(files) >= LEAST_FILES and not _type(typed, files) and len(files) >= 4 * LEAST_FILES:
        _type_or_split(typed, files[: len(files) // 2])
        _type_or_split(typed, files[len(files) // 2 :])


def _type(typed: TypedFiles, files: Sequence[_File]) -> bool:
    scratch, source, first = typed.scratch, typed.source, files[0]
    ids = [typed.id(file.entry, file.time) for file in files]
    parts = [
        Part(file.entry.number, file.time, typed.folder / id, file.body.count(b"\n"))
        for file, id in zip(files, ids, strict=True)
    ]
    request = Request.of(scratch, source, first.entry.file)
    # A row's time that the earliest receipt allows is allowed by each later one.
    context = Context(first.time, min(file.entry.received_at for file in files))
    with scratch.tidying():
        (path := scratch.file(".csv")).write_bytes(first.header + b"\n" + b"".join(file.body for file in files))
        try:
            facts = write_typed_parts(scratch, type_rows(source, read_file(path, request), request, context), parts)
        except Unreadable:
            return False
    if facts:
        typed.known.facts |= zip(ids, facts, strict=True)
        typed.log(f"{source.name}: read {len(files)} files together ({sum(part.rows for part in parts):,} rows)")
    return bool(facts)
