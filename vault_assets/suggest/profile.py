"""One source's rows as text in a table, with its columns named and typed."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from vault_assets.intake.readers.raw import RawFile
from vault_assets.intake.scratch import ScratchDb
from vault_assets.intake.sources.fetched import Fetched
from vault_assets.model.errors import VaultError
from vault_assets.model.sources import fold_header
from vault_assets.model.spec import NamesSpec
from vault_assets.suggest.types import Guess, guess_type, kept_type

_RESERVED = {*NamesSpec.model_fields, "change", "hashdiff", "is_deleted", "is_current", "snapshot_date"}

_NAMES_A_TIME = re.compile(r"(^|_)(at|on|date|day|born|time|timestamp|ts)$")


@dataclass(eq=False)
class Field:
    name: str
    headers: list[str]
    sql: str
    """Its column in the profile's table."""
    place: int
    files: list[int] = field(default_factory=list)
    """The numbers of those that have it."""
    guess: Guess = field(default_factory=lambda: Guess("text"))

    @property
    def is_id(self) -> bool:
        return bool(re.search(r"(id|key|code|nr|(^|_)(no|num|number|ref|sku))$|^id_", self.name))


@dataclass
class Relation:
    """A dbt model, seed, snapshot or source."""

    name: str
    is_dbt_source: bool
    fetch: Callable[[ScratchDb], tuple[Fetched, dict[str, str]]]
    """Gives its rows, and each column's type in the warehouse."""
    unique: list[str] = field(default_factory=list)
    refers_to: dict[str, str] = field(default_factory=dict)
    """By column, the relation that a `relationships` test names."""


@dataclass(eq=False)
class Profile:
    name: str
    table: str
    """Has `delivery`, which counts from 0 in the order of time, and a text column for each field."""
    fields: list[Field] = field(default_factory=list)
    times: list[datetime] = field(default_factory=list)
    files: int = 0
    format: dict[str, str] = field(default_factory=dict)
    has_header: bool = True
    feed: str | None = None
    relation: Relation | None = None
    known_types: dict[str, str] = field(default_factory=dict)
    """By folded header."""

    @classmethod
    def begin(cls, scratch: ScratchDb, name: str, table: str) -> Self:
        scratch.db.execute(f"create or replace table {table} (_at timestamp, _usual_point boolean)")
        return cls(name, table)

    def add(self, scratch: ScratchDb, raw: RawFile, time: datetime) -> None:
        scratch.db.execute(f"create or replace table file as from ({raw.sql}) where _fault is null")
        known = {fold_header(each.headers[0]): each for each in self.fields}
        selected, headers = (
            [f"timestamp '{time}' as _at, {raw.usual_point} as _usual_point"],
            list(map(fold_header, raw.headers)),
        )
        for index, header in enumerate(headers):
            if not header or headers.count(header) > 1:
                continue
            if header not in known:
                label = " ".join(raw.headers[index].split())
                known[header] = Field(
                    identifier(label, [each.name for each in self.fields], is_column=True),
                    [label],
                    f"c{len(known)}",
                    index,
                )
                self.fields.append(known[header])
                scratch.db.execute(f"alter table {self.table} add {known[header].sql} varchar")
            known[header].files.append(self.files)
            type = kept_type(raw.stored_types.get(raw.headers[index], ""))
            if type and not (known[header].is_id and _is_whole(scratch, f"f{index}")):
                self.known_types[header] = type
            selected.append(f"tidy(f{index}) as {known[header].sql}")
        scratch.db.execute(f"insert into {self.table} by name select {', '.join(selected)} from file")
        self.files += 1

    def finish(self, scratch: ScratchDb) -> bool:
        """Returns whether there is anything to go by."""
        self.times = [time for (time,) in scratch.rows(f"select distinct _at from {self.table} order by 1")]
        if not (self.times and self.fields):
            return False
        numbered = f"select distinct dense_rank() over (order by _at) - 1 as delivery, * from {self.table}"
        scratch.db.execute(f"create or replace table {self.table} as {numbered}")
        for each in self.fields:
            type = self.known_types.get(fold_header(each.headers[0]))
            each.guess = Guess(type) if type else guess_type(scratch, self.table, each.sql, each.name, self.format)
            if self.feed == "debezium" and each.guess.type == "integer" and _NAMES_A_TIME.search(each.name):
                each.guess = Guess(
                    "integer", "CHECK: Debezium writes a date or timestamp as a number; give it that type"
                )
        return True


def _is_whole(scratch: ScratchDb, column: str) -> bool:
    """Ids are often stored as doubles or wide decimals, and serve as keys only once they are integers."""
    return not scratch.rows(rf"from file where not regexp_full_match({column}, '-?\d+') limit 1")


def identifier(label: str, taken: Collection[str], *, is_column: bool = False) -> str:
    """A name in snake case that is not taken. A column's keeps the letters of a script that has no ASCII form."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", label.replace("ß", "ss"))

    def plain(letter: str) -> str:
        folded = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
        return folded or (letter if is_column and letter.isalpha() else "")

    name = re.sub(r"[\W_]+", "_", "".join(map(plain, unicodedata.normalize("NFC", spaced))).lower()).strip("_")[:40]
    name = name if name[:1].isalpha() and not name.startswith("hk_") else f"column_{name}".rstrip("_")
    name += "_value" if name in _RESERVED or name == "null" else ""
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)


def profile_relation(scratch: ScratchDb, relation: Relation, taken: Collection[str]) -> Profile:
    name = identifier(re.sub(r"^(.*\.|(stg|raw|base|int)_+)", "", relation.name), taken)
    profile, (fetched, types) = Profile.begin(scratch, name, f"source_{len(taken)}"), relation.fetch(scratch)
    profile.relation = relation
    profile.known_types = {fold_header(name): "text" for name in types if types[name].lower().startswith("varchar")}
    profile.add(
        scratch,
        RawFile(list(types), f"select *, null as _fault from {fetched.table}", stored_types=types),
        datetime.now(UTC).replace(tzinfo=None),
    )
    if not profile.finish(scratch):
        raise VaultError(f"{relation.name} has no rows to go by.")
    return profile
