"""Find a source's key, its kind, and how fast each column changes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from vault_assets.intake.scratch import ScratchDb
from vault_assets.model.sources import fold_header
from vault_assets.suggest.profile import Field, Profile
from vault_assets.suggest.types import Guess

_CANDIDATE_COLUMNS = 10
_NEARLY_ALL = 0.99
_RARE = 0.005
_NAMES_A_PART = re.compile(r"(^|_)(line|item|pos|position|seq|sequence|version|variant|part)(_?(id|no|nr|number))?$")
_DELETIONS = ("d", "del", "delete", "deleted")
_OPERATIONS = (*_DELETIONS, "i", "u", "c", "r", "insert", "update", "create", "upsert")


@dataclass(eq=False)
class Shape:
    profile: Profile
    key: Sequence[Field] = ()
    key_evidence: str = ""
    kind: str = "changes"
    kind_evidence: str = ""
    time: Field | None = None
    deleted_when: tuple[Field, list[str]] | None = None
    change_rates: dict[Field, float] = field(default_factory=dict)


def find_shape(scratch: ScratchDb, profile: Profile) -> Shape:
    shape = Shape(profile)
    if not (profile.feed or profile.relation):
        _find_operations(scratch, shape)
    _find_key(scratch, shape)
    if profile.relation and not shape.time:
        shape.kind, shape.kind_evidence = "snapshot", "a relation is read whole, so a key that leaves it is deleted"
    elif profile.feed or shape.time or shape.deleted_when:
        shape.kind_evidence = "its rows describe changes"
    _compare_deliveries(scratch, shape)
    if not profile.feed:
        _find_deletion_flag(shape)
    if any(each.name == "dbt_valid_from" for each in profile.fields):
        shape.kind_evidence = "CHECK: a dbt snapshot; make it the `history` of the source that it was taken from"
    return shape


def _typed(each: Field) -> str:
    return each.guess.value.replace("{}", each.sql)


def _find_operations(scratch: ScratchDb, shape: Shape) -> None:
    for each in shape.profile.fields:
        if each.name.rpartition("_")[2] in ("op", "operation", "action") and len(each.files) == shape.profile.files:
            values = [
                value for (value,) in scratch.rows(f"select distinct {each.sql} from {shape.profile.table} limit 12")
            ]
            deletions = sorted(value for value in values if str(value).lower() in _DELETIONS)
            if deletions and all(str(value).lower() in _OPERATIONS for value in values):
                shape.deleted_when = each, deletions


def _find_deletion_flag(shape: Shape) -> None:
    """As soft deletes have, in an increment or in a whole table."""
    for each in shape.profile.fields:
        if each.guess.type == "boolean" and each.name.rpartition("_")[2] == "deleted":
            shape.deleted_when = shape.deleted_when or (each, ["true"])


def _candidates(scratch: ScratchDb, shape: Shape) -> Iterator[tuple[Field, ...]]:
    """Likely keys first: few columns, named like ids, at the left, and never blank. Every file must have them."""
    profile = shape.profile
    shares = ", ".join(f"count({each.sql}) / count(*)" for each in profile.fields)
    filled: dict[Field, float] = dict(
        zip(profile.fields, scratch.row(f"select {shares} from {profile.table}"), strict=True)
    )
    usable = [
        each
        for each in profile.fields
        if filled[each] and len(each.files) == profile.files
        if each.guess.type in ("text", "integer", "date", "timestamp")
        if not (shape.deleted_when and each is shape.deleted_when[0])
    ]

    def cost(each: Field) -> float:
        position = profile.fields.index(each)
        return 1 + min(position, 10) * 0.2 + (0 if each.is_id or position == 0 else 1.5) + (filled[each] < _NEARLY_ALL)

    usable = sorted(usable, key=cost)[:_CANDIDATE_COLUMNS]
    keys = (key for size in (1, 2, 3) for key in combinations(usable, size))
    for key in sorted(keys, key=lambda key: sum(map(cost, key))):
        if any(filled[each] >= _NEARLY_ALL for each in key):
            yield tuple(sorted(key, key=profile.fields.index))


def _count_bad_rows(scratch: ScratchDb, profile: Profile, key: Sequence[Field]) -> tuple[int, int]:
    """The rows whose key is blank or came before in their delivery, and the deliveries that have such rows."""
    is_blank = " and ".join(f"{each.sql} is null" for each in key)
    groups = f"""
        select delivery, count(*) - (not bool_and({is_blank}))::integer as bad
        from {profile.table} group by delivery, {", ".join(map(_typed, key))}"""
    bad, deliveries = scratch.row(f"select sum(bad), count(distinct delivery) from ({groups}) where bad > 0")
    return bad or 0, deliveries


def _may_be_slips(scratch: ScratchDb, profile: Profile, key: Sequence[Field], bad: int, deliveries: int) -> bool:
    """Whether so few bad rows are mistakes in the files, and do not show that the key has a further part."""
    rows = scratch.value(f"select count(*) from {profile.table}")
    is_rare = bad <= rows * _RARE or (bad <= rows * 10 * _RARE and deliveries * 4 <= len(profile.times))
    further = (each for each in profile.fields if each not in key and _NAMES_A_PART.search(each.name))
    return is_rare and all(_count_bad_rows(scratch, profile, (*key, each))[0] for each in further)


def _find_key(scratch: ScratchDb, shape: Shape) -> None:
    profile = shape.profile
    tested = [fold_header(name) for name in profile.relation.unique] if profile.relation else []
    if keys := [
        each for each in profile.fields if fold_header(each.headers[0]) in tested and each.guess.type != "double"
    ]:
        shape.key, shape.key_evidence = keys[:1], "it has a `unique` test"
        return
    stamps = (each for each in profile.fields if each.guess.type == "timestamp" and _names_a_change(each))
    stamp = None if profile.feed else next(stamps, None)
    if stamp and scratch.has_rows(f"from {profile.table} where {stamp.sql} is null"):
        stamp = None
    for key in _candidates(scratch, shape):
        names = " and ".join(each.name for each in key)
        bad, deliveries = _count_bad_rows(scratch, profile, key)
        is_own_id = len(key) == 1 and key[0] is profile.fields[0] and key[0].is_id
        shape.key = key
        if not bad:
            shape.key_evidence = "never empty, and unique in every delivery"
            shape.time = stamp if shape.deleted_when and stamp not in key else None
        elif profile.feed and (is_own_id or names == "id"):
            shape.key_evidence = "CHECK: by its name alone, as a feed sends a key many times"
        elif stamp and stamp not in key and is_own_id and not _count_bad_rows(scratch, profile, (*key, stamp))[0]:
            shape.time = stamp
            shape.key_evidence = f"{names} repeats within a delivery, but never with the same {stamp.name}"
        elif _may_be_slips(scratch, profile, key, bad, deliveries):
            shape.key_evidence = f"CHECK: unique but for {bad:,} row(s) in {deliveries:,} delivery(ies), taken as slips"
        else:
            continue
        return
    in_all = [each for each in profile.fields if len(each.files) == profile.files] or profile.fields
    shape.key = [each for each in in_all if each.guess.type != "double"] or in_all
    for each in shape.key:
        each.guess = each.guess if each.guess.type != "double" else Guess("text")
    shape.deleted_when, shape.key_evidence = None, "CHECK: no three columns are unique, so the whole row is the key"


def _names_a_change(each: Field) -> bool:
    return any(word in each.name for word in ("chang", "updat", "modif"))


def _compare_deliveries(scratch: ScratchDb, shape: Shape) -> None:
    """Only a snapshot sends most rows again unchanged. Taking an increment for one would invent deletions."""
    profile, last = shape.profile, len(shape.profile.times) - 1
    values = [each for each in profile.fields if each not in shape.key]
    key = ", ".join(map(_typed, shape.key))
    typed = "".join(f", {_typed(each)} as {each.sql}" for each in values)
    scratch.db.execute(
        f"create or replace table keyed as select delivery, ({key}, 0) as key{typed} from {profile.table}"
    )
    # A column that one of two files lacks has not changed between them.
    differs = [
        f"earlier.{each.sql} is distinct from later.{each.sql}"
        if len(each.files) == profile.files
        else f"coalesce(earlier.{each.sql} <> later.{each.sql}, false)"
        for each in values
    ]
    pairs = "keyed earlier left join keyed later on later.key = earlier.key and later.delivery = earlier.delivery + 1"
    rates = "".join(f", avg(({test})::int) filter (later.key is not null)" for test in differs)
    same = f"avg((not ({' or '.join(differs) or 'false'}))::int) filter (later.key is not null)"
    unchanged, *changed = scratch.row(f"select {same}{rates} from {pairs} where earlier.delivery < {last}")
    shape.change_rates = {each: rate or 0.0 for each, rate in zip(values, changed, strict=True)}
    if shape.kind_evidence:
        return
    by_delivery = f"select avg((later.key is not null)::int) as share from {pairs} where earlier.delivery < {last}"
    [recurring] = scratch.row(f"select min(share) from ({by_delivery} group by earlier.delivery)")
    advice = "if each file is the whole table, say snapshot, and missing keys become deletions"
    if not last:
        shape.kind_evidence = f"one delivery shows nothing; {advice}"
    elif recurring < 0.6:
        shape.kind_evidence = f"as few as {recurring:.0%} of a delivery's keys come again in the next"
    elif unchanged < 0.5:
        shape.kind_evidence = f"{recurring:.0%} of the keys come again, but mostly changed; {advice}"
    elif window := _rolling_window(scratch, shape, pairs, last):
        shape.kind_evidence = f"the rows that go are always the oldest by {window}: a rolling window, not deletions"
    else:
        shape.kind = "snapshot"
        shape.kind_evidence = f"{recurring:.0%} of the keys come again, on average {unchanged:.0%} of them unchanged"


def _rolling_window(scratch: ScratchDb, shape: Shape, pairs: str, last: int) -> str | None:
    dated = (each for each in shape.change_rates if each.guess.type in ("date", "timestamp"))
    orders = {each.name: f"earlier.{each.sql}" for each in dated}
    if any(each.guess.type != "text" for each in shape.key):
        orders["key"] = "earlier.key"
    for name, order in orders.items():
        oldest_went = f"max({order}) filter (later.key is null) < min({order}) filter (later.key is not null)"
        each_pair = (
            f"select {oldest_went} as went from {pairs} where earlier.delivery < {last} group by earlier.delivery"
        )
        if scratch.row(f"select bool_and(went) from ({each_pair})")[0]:
            return name
    return None
