"""What a vault should hold, worked out by brute force from the accepted deliveries. It shares no code with the product.

Every state is found by replaying all history up to an instant. Rows are dicts; a role is a tuple of column names.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from unicodedata import normalize

from vault_assets_tests.harness import BEGINNING, END, GHOST, md5

REJECTED = object()
"""Stands for a value that does not fit its type."""
KEPT = "same"
"""Stands for the key's previous value."""
ONLY_A_TRACE = "erased"
"""The `op` of an erased person's row that still ends its previous key, or shows that a report holds its day."""


def hashed(values):
    def part(value):
        if value is None:
            return "^^"
        text = str(value)
        is_marked = "||" in text or "^^" in text or text.startswith("|") or text.endswith("|")
        return "^^" + text.encode().hex() if is_marked else text

    return md5("||".join(map(part, values)))


def hash_key(row, *roles):
    """Of a hub, with one role; of a link, with several."""
    present = [role for role in roles if any(row[column] is not None for column in role)]
    if len(present) < min(len(roles), 2):
        return None
    return hashed(row[column] for role in roles for column in role)


@dataclass
class Source:
    name: str
    kind: str
    key: tuple
    compared: tuple
    time: str | None = None
    sequence: str | None = None
    position: str | None = None
    within: str | None = None
    occurrence: str | None = None
    deliveries: dict[datetime, list] = field(default_factory=dict)

    def key_of(self, row):
        return tuple(row[column] for column in self.key)

    def typed(self, rows):
        """One file's rows, with their keys composed and their repeats numbered."""
        rows = [row | {name: normalize("NFC", row[name]) for name in ("id", "old") if row.get(name)} for row in rows]
        if self.occurrence:
            keys = [self.key_of(row | {self.occurrence: 0}) for row in rows]
            rows = [row | {self.occurrence: keys[: n + 1].count(keys[n])} for n, row in enumerate(rows)]
        return rows

    def observations(self):
        """(time, row, is_deletion) in the order in which they apply."""
        seen, known = [], {}
        for delivered, rows in sorted(self.deliveries.items()):
            good = [row for row in self.typed(rows) if REJECTED not in row.values()]
            for row in (row for row in good if row.get("region") != "test"):
                time = row[self.time] if self.time else delivered
                if row.get("old") not in (None, row[self.key[0]]):
                    seen.append((time, row | {self.key[0]: row["old"]}, True))
                if row.get("op") != ONLY_A_TRACE:
                    seen.append((time, row, row.get("op") == "D"))
            if self.kind == "snapshot":
                present = {self.key_of(row): row for row in self.typed(rows) if row.get("op") != ONLY_A_TRACE}
                covered = {row[self.within] for row in good} if self.within else None
                gone = (row for key, row in known.items() if key not in present)
                seen += [(delivered, row, True) for row in gone if covered is None or row[self.within] in covered]
                known |= present
        return sorted(
            seen, key=lambda each: (each[1].get(self.position) or 0, each[0], each[1].get(self.sequence) or 0)
        )

    def applied(self):
        """The same, where a changed key has the values that it kept, and no time is before its key's row before."""
        given, latest = {}, {}
        for time, row, is_deletion in self.observations():
            key = self.key_of(row)
            if not is_deletion:
                previous = given.get((row["old"],), {}) if row.get("old") not in (None, key[0]) else {}
                row = row | {name: value for name, value in previous.items() if row[name] == KEPT}
                given[key] = given.get(key, {}) | {name: row[name] for name in self.compared if row[name] != KEPT}
            latest[key] = max(time, latest.get(key, time))
            yield latest[key], row, is_deletion

    def changes(self):
        state, changes = {}, []
        for ldts, row, is_deletion in self.applied():
            key = self.key_of(row)
            values = {column: row[column] for column in self.key + self.compared}
            values |= {column: state.get(key, {}).get(column) for column, value in values.items() if value == KEPT}
            if is_deletion:
                if key in state:
                    changes.append(state.pop(key) | {"change": "delete", "ldts": ldts})
            elif key not in state or (state[key] != values and self.kind != "events"):
                changes.append(values | {"change": "change" if key in state else "add", "ldts": ldts})
                state[key] = values
        return changes

    def live(self, changes, instant=datetime.max):
        last = {self.key_of(change): change for change in changes if change["ldts"] <= instant}
        return [change for change in last.values() if change["change"] != "delete"]


def erased(source, person, roles=("id",), keep=()):
    """The source without the person. `roles` are the columns that name members of the person's hub."""

    def left_of(row):
        naming = [name for name in roles if row[name] == person]
        row = row | {"old": None} if row.get("old") == person else row
        is_rejected = REJECTED in row.values()
        if not naming:
            return [row]
        if set(naming) & set(source.key) or row.get("region") == "test":
            return [] if is_rejected else [row | {"op": ONLY_A_TRACE}]
        if set(roles) & set(source.key):
            return [row | dict.fromkeys(naming)]
        blanked = [name for name in source.compared if name in naming or name not in (*roles, *keep)]
        return [row | dict.fromkeys(blanked) | ({"rejected": REJECTED} if is_rejected else {})]

    deliveries = {
        time: [left for row in source.typed(rows) for left in left_of(row)] for time, rows in source.deliveries.items()
    }
    return replace(source, deliveries=deliveries)


def first_seen(feeds):
    """{hash key: (ldts, rsrc, row)} of a hub or link. A feed is a source and its roles."""
    seen = {}
    for source, *roles in feeds:
        for change in source.changes():
            if key := hash_key(change, *roles):
                sighting = (change["ldts"], source.name, [change[column] for role in roles for column in role])
                seen[key] = min(seen.get(key, sighting), sighting, key=lambda each: each[:2])
    return seen


def satellite(source, roles, columns, sub_key=(), driving=None):
    """Rows of (hash key, ldts, is_deleted, *sub_key, *columns), without the ghost."""

    def precedence(row):
        return row["ldts"], [(value is not None, value) for value in source.key_of(row)]

    changes, rows, before = source.changes(), [], {}
    for instant in sorted({change["ldts"] for change in changes}):
        winners = {}
        for row in sorted(source.live(changes, instant), key=precedence):
            if group := hash_key(row, driving) if driving else hash_key(row, *roles):
                winners[group, *(row[column] for column in sub_key)] = row
        now = {}
        for row in winners.values():
            if parent := hash_key(row, *roles):
                now.setdefault(parent, set()).add(tuple(row[column] for column in sub_key + columns))
        for parent in before.keys() - now.keys():
            rows.append((parent, instant, True, *[None] * len(sub_key + columns)))
        for parent, members in now.items():
            if members != before.get(parent):
                rows += [(parent, instant, False, *member) for member in members]
        before = now
    return rows


def in_force(rows, key, instant):
    """(ldts, is_deleted) of a satellite's row at an instant, or None."""
    return max((row[1:3] for row in rows if row[0] == key and row[1] <= instant), default=None)


def is_alive(rows, key, instant):
    state = in_force(rows, key, instant)
    return bool(state) and not state[1]


def pit(parents, satellites, snapshots, mandatory=(), strategy=all, before_first_seen=False):
    """Rows of (hash key, sdts, then a key and ldts for each satellite)."""
    rows = []
    for key, since in {GHOST: BEGINNING, **{key: seen[0] for key, seen in parents.items()}}.items():
        own = [[row for row in satellite if row[0] == key] for satellite in satellites]
        for sdts in snapshots:
            if since > sdts and not before_first_seen:
                continue
            if mandatory and not strategy(is_alive(own[index], key, sdts) for index in mandatory):
                continue
            states = [in_force(satellite, key, sdts) for satellite in own]
            pointers = [(key, state[0]) if state else (GHOST, BEGINNING) for state in states]
            rows.append((key, sdts, *(value for pointer in pointers for value in pointer)))
    return rows


def dimension(satellites, widths):
    """Rows of (hash key, valid_from, valid_to, is_current, then each satellite's values)."""
    rows = []
    for key in {row[0] for satellite in satellites for row in satellite}:
        own, versions = (
            [sorted(row[1:] for row in satellite if row[0] == key) for satellite in satellites],
            [(None, None)],
        )
        for instant in sorted({row[0] for satellite in own for row in satellite}):
            latest = [
                [(None, True, *[None] * width), *(row for row in satellite if row[0] <= instant)][-1]
                for satellite, width in zip(own, widths, strict=True)
            ]
            state = None if all(row[1] for row in latest) else [value for row in latest for value in row[2:]]
            if state != versions[-1][1]:
                versions.append((instant, state))
        for (since, state), (until, _) in pairwise([*versions, (END, None)]):
            rows += [] if state is None else [(key, since, until, until == END, *state)]
    return rows


def bridge(steps, snapshots):
    """Rows of (sdts, link key, ...). A step is {link key: (entry key, exit key)} and the link's satellites."""
    rows = []
    for sdts in snapshots:
        walks = [((), None)]
        for links, satellites in steps:
            alive = {key: ends for key, ends in links.items() if any(is_alive(each, key, sdts) for each in satellites)}
            walks = [
                ((*path, key), exit)
                for path, at in walks
                for key, (entry, exit) in alive.items()
                if entry and (entry == at or not path)
            ]
        rows += [(sdts, *path) for path, _ in walks]
    return rows


def computed(versions):
    """A satellite's rows from a model's (hash key, from, to, *values), by asking which version holds when."""
    rows = []
    for key in {version[0] for version in versions}:
        own, before = [version[1:] for version in versions if version[0] == key], None
        for instant in sorted({time for since, until, *_ in own for time in (since, until) if time and time < END}):
            held = (each for each in own if each[0] <= instant and each[0] != each[1])
            begun = max(held, key=lambda each: each[0], default=None)
            now = begun[2:] if begun and instant < (begun[1] or END) else None
            if now != before:
                rows.append((key, instant, now is None, *(now or [None] * len(before))))
            before = now
    return rows


def fact(source, at, columns, dimensions):
    """Rows of (*key, time, *columns, each role's version key). `dimensions` are pairs of a role and its rows."""
    changes, rows = source.changes(), []
    for row in source.live(changes):
        adds = [
            each["ldts"] for each in changes if each["change"] == "add" and source.key_of(each) == source.key_of(row)
        ]
        time, keys = row[at] if at else adds[-1], []
        for role, versions in dimensions:
            member = hash_key(row, role)
            starts = sorted(version[1] for version in versions if version[0] == member)
            start = max((each for each in starts if time and each <= time), default=min(starts, default=None))
            keys.append(md5(f"{member.hex}||{start:%F %T.%f}") if start else GHOST)
        rows.append((*source.key_of(row), time, *(row[column] for column in columns), *keys))
    return rows
