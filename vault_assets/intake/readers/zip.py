"""A zip, whose data files are the parts of one delivery. A member's name never becomes a path on the disk."""

import lzma
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from vault_assets.archive.paths import file_format, is_passed_over, natural_order, path_time, unpacked_path
from vault_assets.archive.unpacking import refuse_unpacked
from vault_assets.intake.readers.raw import RawFile, Request, advice
from vault_assets.model.errors import Unreadable, some
from vault_assets.model.sources import fold_header

MAX_MEMBERS = 1000


def read_zip(path: Path, request: Request, read: Callable[[Path, Request], RawFile]) -> RawFile:
    with path.open("rb") as file:
        try:
            members = _data_files((packed := ZipFile(file)).infolist(), request.format.member)
            refuse_unpacked(sum(member.file_size for member in members), path.stat().st_size)
            copies = [request.scratch.file() for _ in members]
            for member, copy in zip(members, copies, strict=True):
                with packed.open(member) as content, copy.open("wb") as unpacked:
                    shutil.copyfileobj(content, unpacked)
        except (BadZipFile, EOFError, NotImplementedError, UnicodeError, zlib.error, lzma.LZMAError):
            raise Unreadable("not a whole zip file, or packed in an unusual way; is it cut off?") from None
    parts = []
    for member, copy in zip(members, copies, strict=True):
        try:
            raw = read(copy, replace(request, name=member.filename))
            parts.append(raw if len(members) == 1 else raw.with_lines())
        except Unreadable as error:
            raise Unreadable(f"{member.filename!r}: {error}") from None
    return (
        replace(parts[0], numbered=_numbered(parts[0]), has_other_parts=True)
        if len(parts) == 1
        else _joined(parts, members, request)
    )


def _numbered(raw: RawFile) -> Callable[[], RawFile] | None:
    return (lambda: replace(raw.with_lines(), has_other_parts=True)) if raw.numbered else None


def _data_files(members: Sequence[ZipInfo], pattern: str | None) -> list[ZipInfo]:
    def is_wanted(name: str) -> bool:
        if pattern:
            return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)
        return bool(file_format(name))

    files = [each for each in members if not (each.is_dir() or is_passed_over(each.filename.removeprefix("./")))]
    if not (wanted := [each for each in files if is_wanted(each.filename)]):
        names = some([repr(each.filename) for each in files]) or "nothing"
        raise Unreadable(f"it holds no data file, but {names}; {advice('`member`')}")
    if len(wanted) > MAX_MEMBERS:
        raise Unreadable(f"it holds more than the limit of {MAX_MEMBERS:,} data files")
    for member in wanted:
        if member.flag_bits & 1:
            raise Unreadable(f"{member.filename!r} is encrypted; send it without a password")
        if unpacked_path(member.filename) != member.filename or file_format(member.filename) == "zip":
            raise Unreadable(f"{member.filename!r} is packed twice; pack it once")
    return sorted(wanted, key=lambda each: natural_order(each.filename))


def _joined(parts: Sequence[RawFile], members: Sequence[ZipInfo], request: Request) -> RawFile:
    """The parts' rows in turn. Their lines are counted through."""
    first, names = parts[0], some([repr(member.filename) for member in members])
    if len({(tuple(map(fold_header, part.headers)), part.has_cells) for part in parts}) > 1:
        raise Unreadable(f"its files {names} have different columns; {advice('`member`')}")
    if len({_day_of(member.filename) for member in members} - {None}) > 1:
        raise Unreadable(
            f"its files {names} have different dates, so they are no one delivery; unpack it, or {advice('`member`')}"
        )
    scratch, table = (
        request.scratch,
        request.scratch.table(f"select * replace (_fault::varchar as _fault) from ({first.sql})"),
    )
    for part in parts[1:]:
        before = scratch.value(f"select coalesce(max(_line), 0) from {table}")
        scratch.db.execute(
            f"insert into {table} by name select * replace (_line + {before} as _line) from ({part.sql})"
        )
    return replace(
        first,
        sql=f"from {table}",
        usual_point=all(part.usual_point for part in parts),
        exact=frozenset.intersection(*(part.exact for part in parts)),
        doubt=next(filter(None, (part.doubt for part in parts)), None),
        has_lost_values=any(part.has_lost_values for part in parts),
        ends_mid_line=parts[-1].ends_mid_line,
        has_other_parts=True,
        lines=None,
    )


def _day_of(name: str) -> object:
    try:
        return (time := path_time(name)) and time.date()
    except ValueError:
        return name
