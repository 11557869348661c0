"""Read all of one source's files as text into a table. This is where a feed, or a missing header, is recognised."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import duckdb

from vault_assets.archive.paths import file_format, is_passed_over, natural_order, path_time, unpacked_path
from vault_assets.archive.storage import Folder
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.json import first_document, lists_of_objects
from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.errors import Unreadable
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.suggest.feeds import feed_of, own_rows, types_in_schema
from vault_assets.suggest.profile import Profile, identifier

_LOOKS_LIKE_A_VALUE = re.compile(r"[-+]?[\d.,:/ TZ-]*\d[\d.,:/ TZ+-]*")


def profile_folder(scratch: ScratchDb, landing: Folder, name: str, table: str, notes: list[str]) -> Profile | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        notes.append(f"Left out {name!r}: a source's folder needs a name such as {identifier(name, ())}.")
        return None
    folder, profile = landing / name, Profile.begin(scratch, name, table)
    files = {path: stat for path, stat in folder.files().items() if not is_passed_over(path)}
    is_dms = any(re.fullmatch(r"LOAD[0-9A-F]{8}\..*", path.rpartition("/")[2]) for path in files)
    for path in sorted(files, key=natural_order):
        try:
            if not file_format(path):
                raise Unreadable("not a known format")
            time = path_time(path) or datetime.fromtimestamp(files[path].modified, UTC)
            if not is_dms or path.rpartition("/")[2].startswith("LOAD"):  # the full load has each key once
                profile.add(scratch, _read(scratch, folder, path, profile, is_dms), time.replace(tzinfo=None))
        except (Unreadable, ValueError, duckdb.Error) as error:
            notes.append(f"Left out {name}/{path}: {str(error).splitlines()[0]}")
    _join_renamed_columns(scratch, profile)
    return profile if profile.finish(scratch) else None


def _read(scratch: ScratchDb, folder: Folder, path: str, profile: Profile, is_dms: bool) -> RawFile:
    local, request = folder.fetch(path, scratch.folder), Request(scratch, path, FormatSpec(header=profile.has_header))
    raw = read_file(local, request)
    if not profile.files and file_format(path) in ("csv", "workbook") and _are_values(raw.headers):
        profile.has_header = False
        raw = read_file(local, replace(request, format=FormatSpec(header=False)))
    if records := profile.format.get("records") or _only_list_of_objects(raw, request):
        profile.format["records"] = records
        raw = read_file(local, replace(request, format=FormatSpec(records=records)))
    raw = with_nested_fields(raw, request).with_lines()
    profile.feed = profile.feed or ("dms" if is_dms else feed_of(raw))
    profile.known_types |= types_in_schema(scratch, raw) if profile.feed == "debezium" else {}
    return own_rows(scratch, raw, profile.feed) if profile.feed else raw


def _only_list_of_objects(raw: RawFile, request: Request) -> str | None:
    """Of a file that is one JSON document."""
    is_document = unpacked_path(request.name).lower().endswith(".json")
    if not is_document or len(request.scratch.rows(f"from ({raw.sql}) limit 2")) != 1:
        return None
    lists = [path for path, rows in lists_of_objects(first_document(f"({raw.sql})", request)) if rows]
    return lists[0] if len(lists) == 1 and not feed_of(with_nested_fields(raw, request)) else None


def _are_values(headers: Sequence[str]) -> bool:
    """Years may name columns, but not the first."""
    numeric = [cell for cell in headers if _LOOKS_LIKE_A_VALUE.fullmatch(cell.strip())]
    are_years = (
        all(re.fullmatch(r"(19|20)\d\d(-\d\d)?", cell.strip()) for cell in numeric) and headers[0] not in numeric
    )
    return bool(numeric) and not are_years


def _join_renamed_columns(scratch: ScratchDb, profile: Profile) -> None:
    """Two headers name one column if every file has one of them, in the same place, and one follows the other."""
    for old in list(profile.fields):
        for new in profile.fields[profile.fields.index(old) + 1 :] if old in profile.fields else ():
            if (
                old.place == new.place
                and max(old.files) < min(new.files)
                and len(old.files + new.files) == profile.files
            ):
                scratch.db.execute(f"update {profile.table} set {old.sql} = coalesce({old.sql}, {new.sql})")
                old.headers, old.files = old.headers + new.headers, old.files + new.files
                old.name = new.name if fold_header(new.headers[0]) == new.name else old.name
                profile.fields.remove(new)
