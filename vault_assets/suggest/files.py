"""Read all of one source's files as text into a table. This is where a feed, or a missing header, is recognised."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import duckdb

from vault_assets.archive.paths import file_format, is_passed_over, natural_order, path_time, unpacked_path
from vault_assets.archive.storage import Folder
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.envelopes import in_debezium_envelope
from vault_assets.intake.readers.json import first_document, lists_of_objects
from vault_assets.intake.readers.nested import with_nested_fields
from vault_assets.intake.readers.raw import RawFile, Request
from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.errors import Unreadable, some
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.suggest.feeds import feed_of, is_rewritten, own_rows, types_in_schema
from vault_assets.suggest.profile import Profile, identifier

_LOOKS_LIKE_A_VALUE = re.compile(r"[-+]?[\d.,:/ TZ-]*\d[\d.,:/ TZ+-]*")
_FAR_LONGER = 5
_LONGEST_LIST_IN_A_ROW = 10


class Question(Exception):
    """The files do not show how to read a source, so the draft leaves it out and asks."""


def profile_folder(
    scratch: ScratchDb, landing: Folder, name: str, table: str, notes: list[str], encoding: str | None
) -> Profile | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        notes.append(f"Left out {name!r}: a source's folder needs a name such as {identifier(name, ())}.")
        return None
    folder, profile = landing / name, Profile.begin(scratch, name, table)
    profile.format |= {"encoding": encoding} if encoding else {}
    files = {path: stat for path, stat in folder.files().items() if not is_passed_over(path)}
    is_dms = any(re.fullmatch(r"LOAD[0-9A-F]{8}\..*", path.rpartition("/")[2]) for path in files)
    for path in sorted(files, key=natural_order):
        try:
            if not file_format(path):
                raise Unreadable("not a known format")
            time = path_time(path) or datetime.fromtimestamp(files[path].modified, UTC)
            if not is_dms or path.rpartition("/")[2].startswith("LOAD"):  # the full load has each key once
                profile.add(scratch, _read(scratch, folder, path, profile, is_dms), time.replace(tzinfo=None))
        except Question as question:
            notes.append(f"QUESTION: {name}/{path}: {question}.")
            return None
        except (Unreadable, ValueError, duckdb.Error) as error:
            cause = str(error).splitlines()[0]
            if "`encoding" in cause:  # there is no vault.yml yet in which to set it
                cause = (
                    f"{cause.partition(';')[0]}; name their encoding, as in `vault suggest --encoding {name}=cp1252`"
                )
            notes.append(f"Left out {name}/{path}: {cause}")
    _join_renamed_columns(scratch, profile)
    return profile if profile.finish(scratch) else None


def _read(scratch: ScratchDb, folder: Folder, path: str, profile: Profile, is_dms: bool) -> RawFile:
    format = FormatSpec.model_validate({key: value for key, value in profile.format.items() if key == "encoding"})
    local = folder.fetch(path, scratch.folder)
    request = Request(scratch, path, format.model_copy(update={"header": profile.has_header}))
    raw = read_file(local, request)
    is_text = not (raw.is_json or raw.stored_types) or file_format(path) == "workbook"
    if not profile.files and is_text and _starts_with_values(scratch, raw):
        profile.has_header = False
        raw = read_file(local, replace(request, format=format.model_copy(update={"header": False})))
    if records := profile.format.get("records") or _list_of_records(raw, request):
        profile.format["records"] = records
        raw = read_file(local, replace(request, format=format.model_copy(update={"records": records})))
    if not profile.feed and is_rewritten(raw, request):
        profile.feed = "debezium"
    raw = with_nested_fields(in_debezium_envelope(raw, request) if profile.feed == "debezium" else raw, request)
    profile.feed = profile.feed or ("dms" if is_dms else feed_of(raw))
    raw = raw.with_lines()
    profile.known_types |= types_in_schema(scratch, raw) if profile.feed == "debezium" else {}
    return own_rows(scratch, raw, profile.feed) if profile.feed else raw


def _list_of_records(raw: RawFile, request: Request) -> str | None:
    """Of a file that is one JSON document: its only list of objects, or one that is far longer than the others."""
    is_document = raw.is_json and re.search(r"(?i)\.(json|zip)$", unpacked_path(request.name))
    if not is_document or len(request.scratch.rows(f"from ({raw.sql}) limit 2")) != 1:
        return None
    if feed_of(with_nested_fields(raw, request)) or is_rewritten(raw, request):
        return None
    document = first_document(f"({raw.sql})", request)
    lengths = {path: len(rows) for path, rows in lists_of_objects(document) if rows}
    if not lengths and any(isinstance(each, list) and len(each) > _LONGEST_LIST_IN_A_ROW for each in document.values()):
        raise Question("it is one document whose lists hold no objects. Which are the rows? Save them as JSON Lines")
    longest = [path for path, length in lengths.items() if length * _FAR_LONGER > max(lengths.values())]
    if len(longest) > 1:
        raise Question(f"which of the lists {some(longest)} holds the rows? Describe the source with `format.records`")
    return longest[0] if longest else None


def _starts_with_values(scratch: ScratchDb, raw: RawFile) -> bool:
    """Whether the first line has numbers or dates, or digits in the very places where the lines below have them.

    Years may name columns, but not the first.
    """
    headers = raw.headers
    if numeric := [cell for cell in headers if _LOOKS_LIKE_A_VALUE.fullmatch(cell.strip())]:
        return headers[0] in numeric or not all(re.fullmatch(r"(19|20)\d\d(-\d\d)?", each.strip()) for each in numeric)
    below = scratch.rows(f"select columns('^f\\d+$') from ({raw.with_lines().sql}) limit 5")

    def digit_places(text: str | None) -> list[int]:
        return [found.start() for found in re.finditer(r"\d+", text or "")][:1]

    return bool(below) and any(
        digit_places(header) and all(digit_places(row[index]) == digit_places(header) for row in below)
        for index, header in enumerate(headers)
        if all(len((row[index] or "").rstrip()) == len(header.rstrip()) for row in below) or len(headers) == 1
    )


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
