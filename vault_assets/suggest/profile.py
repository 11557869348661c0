"""Read all of one source's files as text into a table, and name and type its columns."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

import duckdb

from vault_assets.archive.storage import Folder
from vault_assets.intake.readers import read_file
from vault_assets.intake.readers.raw import Request, Unreadable
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.paths import file_format, is_passed_over, path_time
from vault_assets.model.source_spec import FormatSpec
from vault_assets.model.sources import fold_header
from vault_assets.model.spec import NamesSpec
from vault_assets.suggest.types import Guess, guess_type

_RESERVED = {*NamesSpec.model_fields, "change", "hashdiff", "is_deleted", "is_current", "snapshot_date"}


@dataclass(eq=False)
class Field:
    name: str
    header: str
    sql: str
    """Its column in the profile's table."""
    files: int = 0
    guess: Guess = field(default_factory=lambda: Guess("text"))

    @property
    def is_id(self) -> bool:
        return bool(re.search(r"(id|key|code|nr|(^|_)(no|num|number|ref|sku))$|^id_", self.name))


@dataclass(eq=False)
class Profile:
    name: str
    table: str
    """Has `delivery`, which counts from 0 in the order of time, and a text column for each field."""
    fields: list[Field]
    times: list[datetime]
    files: int
    format: dict[str, str]


def identifier(label: str, taken: Collection[str]) -> str:
    """A name in snake case that is not taken."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", label.replace("ß", "ss"))
    plain = unicodedata.normalize("NFKD", spaced).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain.lower()).strip("_")[:40]
    name = name if name[:1].isalpha() and not name.startswith("hk_") else f"column_{name}".rstrip("_")
    while name in taken or name in _RESERVED or name == "null":
        name += "_value"
    return name


def profile_source(scratch: ScratchDb, landing: Folder, name: str, table: str, notes: list[str]) -> Profile | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        notes.append(f"Left out {name!r}: a source's folder needs a name such as {identifier(name, ())}.")
        return None
    folder, fields, files = landing / name, dict[str, Field](), 0
    scratch.db.execute(f"create or replace table {table} (_at timestamp, _usual_point boolean)")
    for path, stat in sorted(folder.files().items()):
        if is_passed_over(path):
            continue
        try:
            if not file_format(path):
                raise Unreadable("not a known format")
            time = path_time(path) or datetime.fromtimestamp(stat.modified, UTC)
            _add_file(scratch, table, folder, path, time.replace(tzinfo=None), fields)
            files += 1
        except (Unreadable, ValueError, duckdb.Error) as error:
            notes.append(f"Left out {name}/{path}: {str(error).splitlines()[0]}")
    times = [time for (time,) in scratch.rows(f"select distinct _at from {table} order by 1")]
    if not times or not fields:
        return None
    scratch.db.execute(
        f"create or replace table {table} as "
        f"select distinct dense_rank() over (order by _at) - 1 as delivery, * from {table}"
    )
    profile = Profile(name, table, list(fields.values()), times, files, {})
    for each in profile.fields:
        each.guess = guess_type(scratch, table, each.sql, each.name, profile.format)
    return profile


def _add_file(
    scratch: ScratchDb, table: str, folder: Folder, path: str, time: datetime, fields: dict[str, Field]
) -> None:
    raw = read_file(folder.fetch(path, scratch.folder), Request(scratch, path, FormatSpec(), {}))
    scratch.db.execute(f"create or replace table file as from ({raw.with_lines().sql}) where _fault is null")
    selected, headers = [], list(map(fold_header, raw.headers))
    for index, header in enumerate(headers):
        if not header or headers.count(header) > 1:
            continue
        if header not in fields:
            label = " ".join(raw.headers[index].split())
            fields[header] = Field(identifier(label, [each.name for each in fields.values()]), label, f"c{len(fields)}")
            scratch.db.execute(f"alter table {table} add {fields[header].sql} varchar")
        fields[header].files += 1
        selected.append(f"tidy(f{index}) as {fields[header].sql}")
    marks = f"timestamp '{time}' as _at, {raw.usual_point} as _usual_point"
    scratch.db.execute(f"insert into {table} by name select {', '.join([marks, *selected])} from file")
