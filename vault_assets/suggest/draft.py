"""Write the findings as a commented vault.yml."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from statistics import median

from vault_assets.model.sources import fold_header
from vault_assets.suggest.keys import Shape
from vault_assets.suggest.profile import Field, identifier
from vault_assets.suggest.relations import DraftHub, Relations

FAST = 0.1
"""A column that changes for this share of the keys from one delivery to the next gets a satellite of its own kind."""
_NAMES_AN_EVENT = re.compile(r"(?i)order|sale|invoice|payment|transaction|booking|event|visit")


def write_draft(shapes: Sequence[Shape], relations: Relations, notes: Sequence[str], models: Collection[str]) -> str:
    """`models` are the names of the user's own dbt models, which no table of the star may have."""
    hubs = list(dict.fromkeys(relations.hubs.values()))
    satellites: dict[DraftHub, list[str]] = {hub: [] for hub in hubs}
    every, calendar = _calendar(shapes)
    sections = {
        "sources": [line for shape in shapes for line in _source(shape, relations)],
        "hubs": [f"{hub.name}: {{key: {_names(hub.owners[0].key)}}}" for hub in hubs],
        "links": list(_links(shapes, relations)),
        "satellites": list(_satellites(shapes, relations, satellites)),
        "snapshots": [calendar],
        "pits": [
            f"{hub.name}: {{parent: {hub.name}, snapshots: {every}, satellites: [{', '.join(names)}]}}"
            for hub, names in satellites.items()
        ],
    }
    sections |= _star(shapes, relations, satellites, models)
    lines = ["# yaml-language-server: $schema=vault.schema.json"]
    lines += ["# A draft. The comments give the evidence; check each key and kind."]
    lines += [_comment("", note).lstrip() for note in notes]
    for section, entries in sections.items():
        lines += ["", f"{section}:", *(f"  {entry}" for entry in entries)] if entries else []
    return "\n".join(lines) + "\n"


def _comment(line: str, comment: str) -> str:
    printable = "".join(character if character.isprintable() else "?" for character in comment)
    return f"{line} # {printable}" if comment else line


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=not value.isprintable())


def _names(fields: Iterable[Field]) -> str:
    return f"[{', '.join(each.name for each in fields)}]"


def _source(shape: Shape, relations: Relations) -> Iterator[str]:
    profile = shape.profile
    if relation := profile.relation:
        yield from (
            f"{profile.name}:",
            f"  {'dbt_source' if relation.is_dbt_source else 'model'}: {_quoted(relation.name)}",
        )
    else:
        yield _comment(f"{profile.name}:", f"{profile.files} file(s) in {len(profile.times)} delivery(ies)")
    if profile.feed:
        yield _comment(f"  feed: {profile.feed}", "its files have that tool's envelope or names")
    yield _comment(f"  kind: {shape.kind}", shape.kind_evidence)
    yield _comment(f"  key: {_names(shape.key)}", shape.key_evidence)
    if shape.time:
        yield f"  time: {shape.time.name}"
    if shape.deleted_when:
        yield f"  deleted_when: {{column: {shape.deleted_when[0].name}, values: [{', '.join(shape.deleted_when[1])}]}}"
    settings = [f"{key}: {_quoted(value)}" for key, value in profile.format.items()]
    evidence = ["as the files show"] if settings else []
    if not profile.has_header:
        settings += [] if profile.feed else ["header: false"]
        evidence.append("the first line holds values; name the columns, and keep their order")
    if settings:
        yield _comment(f"  format: {{{', '.join(settings)}}}", "; ".join(evidence))
    if not profile.has_header and len(profile.fields) == 1:
        evidence = ["QUESTION: are these fields of fixed widths? Cut each out with `sql: substr(column_1, 1, 5)`"]
        settings = []
    yield _comment("  columns:", "" if settings else "; ".join(evidence))
    for each in profile.fields:
        type = _quoted(each.guess.type) if "," in each.guess.type else each.guess.type
        options, evidence = [], [each.guess.evidence] if each.guess.evidence else []
        if len(each.headers) > 1:
            options.append(f"header: [{', '.join(map(_quoted, each.headers))}]")
            evidence.append("CHECK: taken as renamed, as one header took the other's place")
        elif fold_header(each.headers[0]) != each.name:
            options.append(f"header: {_quoted(each.headers[0])}")
        if len(each.files) < profile.files and each not in shape.key:
            options.append("optional: true")
        spec = f"{{type: {type}, {', '.join(options)}}}" if options else type
        yield _comment(f"    {each.name}: {spec}", "; ".join(evidence))
    yield "  hubs:"
    yield f"    {relations.hubs[shape].name}: {_names(shape.key)}"
    for reference in relations.references[shape]:
        columns = _names([reference.column])
        role = columns if reference.role == reference.hub.name else f"{{hub: {reference.hub.name}, columns: {columns}}}"
        yield _comment(f"    {reference.role}: {role}", reference.evidence)


def _links(shapes: Sequence[Shape], relations: Relations) -> Iterator[str]:
    feeders: dict[tuple[str, str, str], list[str]] = {}
    for shape in shapes:
        for reference in relations.references[shape]:
            ends = relations.hubs[shape].name, reference.role, reference.hub.name
            feeders.setdefault(ends, []).append(shape.profile.name)
    taken = {name for ends in feeders for name in ends} | {hub.name for hub in relations.hubs.values()}
    for (own, role, _), sources in feeders.items():
        taken.add(name := identifier(f"{own}_{role}", taken))
        yield f"{name}: {{between: [{own}, {role}], sources: [{', '.join(sources)}], effectivity: true}}"


def _satellites(shapes: Sequence[Shape], relations: Relations, by_hub: dict[DraftHub, list[str]]) -> Iterator[str]:
    taken: set[str] = set()
    for shape in shapes:
        hub, source = relations.hubs[shape], shape.profile.name
        described = [
            shape.time,
            *(shape.deleted_when or ())[:1],
            *(each.column for each in relations.references[shape]),
        ]
        rates = {each: rate for each, rate in shape.change_rates.items() if each not in described}
        fast = [each for each, rate in rates.items() if rate >= FAST]
        slow = [each for each in rates if each not in fast]
        for suffix, fields in ({"_slow": slow, "_fast": fast} if fast and slow else {"": fast + slow}).items():
            taken.add(name := identifier(re.sub("_history$", "_past", source) + suffix, taken))
            by_hub[hub].append(name)
            most = max((rates[each] for each in fields), default=0)
            evidence = f"the busiest column changes for {most:.0%} of the keys, on average" if most else ""
            yield _comment(f"{name}: {{parent: {hub.name}, source: {source}, columns: {_names(fields)}}}", evidence)


def _star(
    shapes: Sequence[Shape], relations: Relations, satellites: dict[DraftHub, list[str]], models: Collection[str]
) -> dict[str, list[str]]:
    """A source of orders or events is a fact: it refers to other hubs, and has a time or an amount of its own."""

    def free(prefix: str, name: str) -> str:
        return identifier(name, [each.removeprefix(prefix) for each in models if each.startswith(prefix)])

    referred = {
        each.hub for shape in shapes for each in relations.references[shape] if each.hub is not relations.hubs[shape]
    }
    facts, used = [], set[DraftHub]()
    for shape in shapes:
        references = [each for each in relations.references[shape] if each.hub is not relations.hubs[shape]]
        own = [each for each in shape.profile.fields if each not in (reference.column for reference in references)]
        times = [each for each in own if each.guess.type in ("date", "timestamp") and each is not shape.time]
        amounts = [each for each in own if _is_amount(each) and each not in shape.key]
        happens = relations.hubs[shape] not in referred or _NAMES_AN_EVENT.search(shape.profile.name)
        if references and happens and (times or amounts or shape.time):
            roles = ", ".join(f"{each.role}: {free('dim_', each.hub.name)}" for each in references)
            at = f" at: {times[0].name}," if times else ""
            entry = f"{{source: {shape.profile.name},{at} columns: {_names(amounts)}, dimensions: {{{roles}}}}}"
            evidence = (
                "CHECK: the source has several dates; is `at` the one on which it happened?" if len(times) > 1 else ""
            )
            facts.append(_comment(f"{free('fct_', shape.profile.name)}: {entry}", evidence))
            used |= {each.hub for each in references}
        else:
            used.add(relations.hubs[shape])
    dimensions = [
        f"{free('dim_', hub.name)}: {{parent: {hub.name}, satellites: [{', '.join(names)}]}}"
        for hub, names in satellites.items()
        if hub in used
    ]
    return {"dimensions": dimensions, "facts": facts}


def _is_amount(field: Field) -> bool:
    return field.guess.type.startswith(("integer", "decimal", "double")) and not field.is_id


def _calendar(shapes: Sequence[Shape]) -> tuple[str, str]:
    """The snapshot set's name and line."""
    gaps = [median(b - a for a, b in pairwise(times)) for shape in shapes if len(times := shape.profile.times) > 1]  # type: ignore[type-var]
    gap = min(gaps, default=timedelta(days=1))
    name, every, keep = "daily", "day", ", keep: {daily: 3 months, monthly: forever}"
    if gap >= timedelta(days=28):
        name, every, keep = "monthly", "month", ""
    elif gap >= timedelta(days=7):
        name, every, keep = "weekly", "week", ""
    start = min(shape.profile.times[0] for shape in shapes)
    evidence = f"deliveries come about every {gap / timedelta(days=1):.2g} day(s)" if gaps else ""
    return name, _comment(f"{name}: {{every: {every}, start: {start:%F}{keep}}}", evidence)
