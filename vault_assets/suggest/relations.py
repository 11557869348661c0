"""Find the hubs, and the columns that refer to them: by matching names, borne out by matching values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from vault_assets.intake.scratch import ScratchDb
from vault_assets.suggest.keys import Shape
from vault_assets.suggest.profile import Field, identifier

_MIN_SHARE = 0.5
_ID_AFFIX = re.compile(r"(_?id|_(key|code|nr|no|num|number|ref))$|^id_")


@dataclass(eq=False)
class DraftHub:
    name: str
    owners: list[Shape]
    """The sources whose key it is."""


@dataclass(frozen=True)
class Reference:
    role: str
    hub: DraftHub
    column: Field
    evidence: str


@dataclass
class Relations:
    hubs: dict[Shape, DraftHub] = field(default_factory=dict)
    references: dict[Shape, list[Reference]] = field(default_factory=dict)


def find_hubs(scratch: ScratchDb, shapes: Sequence[Shape]) -> Relations:
    relations = Relations()
    for shape in sorted(shapes, key=lambda shape: not _is_named_for_its_key(shape)):
        known = list(dict.fromkeys(relations.hubs.values()))
        hub = next((hub for hub in known if _has_same_key(scratch, shape, hub.owners[0])), None)
        hub = hub or DraftHub(identifier(_hub_name(shape, known), [hub.name for hub in known]), [])
        hub.owners.append(shape)
        relations.hubs[shape] = hub
    hubs = list(dict.fromkeys(relations.hubs.values()))
    for shape in shapes:
        references = relations.references[shape] = []
        for column in shape.profile.fields:
            if list(shape.key) != [column] and column.guess.type in ("text", "integer"):
                taken = [relations.hubs[shape].name, *(reference.role for reference in references)]
                references += _best_reference(scratch, shape, column, hubs, taken)
    return relations


def _stem(name: str) -> str:
    return _ID_AFFIX.sub("", name).strip("_")


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<![su])s$|(?<=ss)es$", "", name)


def _is_named_for_its_key(shape: Shape) -> bool:
    """Of the sources that share a key, such a one names the hub."""
    return shape.profile.name.lower().startswith(_stem(shape.key[-1].name))


def _hub_name(shape: Shape, known: Sequence[DraftHub]) -> str:
    stem = _stem(shape.key[0].name) if len(shape.key) == 1 and shape.key[0].is_id else ""
    return stem if len(stem) > 3 and all(hub.name != stem for hub in known) else _singular(shape.profile.name.lower())


def _share(scratch: ScratchDb, shape: Shape, columns: Sequence[Field], owner: Shape) -> tuple[float, int]:
    """The share of the columns' distinct values that are keys of the owner, and how many values there are."""

    def values(of: Shape, fields: Sequence[Field]) -> str:
        parts = ", ".join(each.sql for each in fields)
        return f"select distinct nullif(concat_ws('|', {parts}), '') as v from {of.profile.table}"

    share, count = scratch.row(
        f"select avg(coalesce(v in ({values(owner, owner.key)}), false)::int), count(*) "
        f"from ({values(shape, columns)}) where v is not null"
    )
    return share or 0.0, count


def _has_same_key(scratch: ScratchDb, shape: Shape, other: Shape) -> bool:
    names = [each.name for each in shape.key]
    if names != [each.name for each in other.key] or not all(map(_stem, names)):
        return False
    return max(_share(scratch, shape, shape.key, other)[0], _share(scratch, other, other.key, shape)[0]) >= _MIN_SHARE


def _is_tested_against(shape: Shape, column: Field, hub: DraftHub) -> bool:
    tests = shape.profile.relation.refers_to if shape.profile.relation else {}
    targets = {name for tested, name in tests.items() if tested.lower() == column.headers[0].lower()}
    return any(owner.profile.relation and owner.profile.relation.name in targets for owner in hub.owners)


def _best_reference(
    scratch: ScratchDb, shape: Shape, column: Field, hubs: list[DraftHub], taken: list[str]
) -> list[Reference]:
    found = []
    for hub in hubs:
        owner = hub.owners[0]
        if len(owner.key) != 1:
            continue
        key, plain = owner.key[0], column.name.replace("_", "")
        if _is_tested_against(shape, column, hub):
            found.append((1000, 1.0, hub, "it has a `relationships` test"))
            continue
        labels = {hub.name + "id", key.name} if _stem(key.name) else {hub.name + "id"}
        matched = [label for label in labels if label.replace("_", "") in plain]
        matched += [hub.name] * (_stem(column.name) == hub.name)
        matched += ["parent"] * (owner is shape and _stem(column.name) in ("parent", "manager"))
        if not matched and not (key.guess.type == "text" and key.is_id):
            continue
        share, count = _share(scratch, shape, [column], owner)
        # Small numbers match by chance, so values alone count only for text keys, and only when nearly all match.
        if share >= _MIN_SHARE if matched else share >= 0.9 and count >= 3 and column.guess.type == "text":
            how = "the name matches, and " if matched else ""
            evidence = f"{how}{share:.0%} of its values are keys of {owner.profile.name}"
            found.append((max(map(len, matched), default=0), share, hub, evidence))
    if not found:
        return []
    *_, hub, evidence = max(found, key=lambda each: each[:2])
    is_plain = column.name == hub.owners[0].key[0].name or _stem(column.name) == hub.name
    role = hub.name if is_plain and hub.name not in taken else _stem(column.name)
    others = [other.name for other in hubs if other is not hub]
    return [Reference(identifier(role, [*taken, *others]), hub, column, evidence)]
