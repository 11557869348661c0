"""The first promise: whatever the order, corrections, withdrawals and partial runs, the tables are the reference's.

A dbt start costs seconds, so each example holds many independent groups of keys. VAULT_TEST_EXAMPLES asks for more.
"""

import csv
import io
import os
import random
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from vault_assets.model.load import load_vault
from vault_assets.model.tables import Catalogue
from vault_assets.runs.replay import replay
from vault_assets_tests import reference
from vault_assets_tests.harness import GHOST, Sandbox, day, end_of, on_trino
from vault_assets_tests.reference import KEPT, REJECTED, Source, hash_key

MODEL = """
sources:
  people:
    kind: snapshot
    key: [id]
    max_shrink: 1
    columns: {id: text, name: text, score: integer, team: text}
    hubs: {person: [id], team: [team]}
  homes:
    kind: snapshot
    key: [id, place]
    max_shrink: 1
    columns: {id: text, place: text, score: integer}
    hubs: {person: [id]}
  orders:
    kind: changes
    key: [shop, number]
    time: at
    deleted_when: {column: op, values: [D]}
    columns: {shop: text, number: integer, id: text, team: text, score: integer, at: timestamp, op: text}
    hubs: {order: [shop, number], person: [id], team: [team]}
  visits:
    kind: events
    key: [visit]
    columns: {visit: text, id: text, name: text}
    hubs: {person: [id]}
  edits:
    kind: changes
    key: [id]
    time: at
    sequence: [position]
    previous_key: [old]
    deleted_when: {column: op, not_null: true}
    keep_when: {values: [same]}
    where: "region <> 'test'"
    columns:
      {id: text, name: text, score: integer, old: text, position: integer, op: text,
       at: {type: timestamp, epoch: s}, region: {type: text, store: false}}
    hubs: {person: [id]}
hubs: {person: {key: [id]}, team: {key: [team]}, order: {key: [shop, number]}}
links:
  member: {between: [person, team], sources: [people, orders], effectivity: true}
  sale: {between: [order, person, team], sources: [orders]}
satellites:
  name: {parent: person, source: people, columns: [name, score]}
  team_name: {parent: team, source: people, columns: [name]}
  homes: {parent: person, source: homes, columns: [score], multi_active: [place]}
  last_order: {parent: person, source: orders, columns: [score]}
  baskets: {parent: person, source: orders, columns: [score], multi_active: [team]}
  total: {parent: order, source: orders, columns: [score]}
  sale: {parent: sale, source: orders, columns: [score], driving_key: [order]}
  leader: {parent: member, source: people, columns: [], driving_key: [team]}
  visit: {parent: person, source: visits, columns: [name]}
  edit: {parent: person, source: edits, columns: all}
dimensions:
  person: {parent: person, satellites: [name, last_order, edit]}
  sale: {parent: sale, satellites: [sale]}
snapshots:
  daily: {every: day, start: 2026-01-02, end: 2026-01-03, keep: {daily: 6 days, weekly: forever}}
pits:
  plain: {parent: person, snapshots: daily, satellites: [name, homes, last_order, visit]}
  strict: {parent: person, snapshots: daily,
           satellites: [visit, {name: name, mandatory: true}, {name: homes, mandatory: true}]}
  either: {parent: person, snapshots: daily, satellites: [homes, last_order], mandatory_strategy: any}
  early: {parent: sale, snapshots: daily, satellites: [sale], before_first_seen: true}
bridges:
  walk: {hub: order, links: [sale, {link: member, from: person, as: via}], snapshots: daily}
"""
SOURCES = [
    Source("people", "snapshot", ("id",), ("name", "score", "team")),
    Source("homes", "snapshot", ("id", "place"), ("score",)),
    Source("orders", "changes", ("shop", "number"), ("id", "team", "score"), time="at"),
    Source("visits", "events", ("visit",), ("id", "name")),
    Source("edits", "changes", ("id",), ("name", "score"), time="at"),
]
PERSON, TEAM, ORDER = ("id",), ("team",), ("shop", "number")
GROUPS, DAYS = 12, 9
OF_PEOPLE = (
    "hub_person",
    "sat_name",
    "sat_homes",
    "sat_last_order",
    "sat_baskets",
    "sat_visit",
    "sat_edit",
    "pit_plain",
    "dim_person",
)
"""An erasure removes one person's rows from these, and changes no others."""


def random_rows(source, number, rng):
    """A delivery. Few values and few keys to a group make returns, moves and ties common."""
    rows = []
    for group in range(GROUPS):
        people, teams = [f"p{group}", f"p{group}||x", f"P{group}"], [f"t{group}", f"u{group}", None]
        steady = random.Random(f"{source.name} {group}" if group % 3 == 0 and rng.random() < 0.7 else rng.random())
        scores = [1, 1, 1, 2, 2, None, None, REJECTED]
        if source.name == "people":
            for person in steady.sample(people, steady.randint(1, 3)):
                values = {"name": steady.choice("aA"), "score": steady.choice(scores), "team": steady.choice(teams)}
                rows.append({"id": person, **values})
        elif source.name == "homes":
            places = [(person, place) for person in people[:2] for place in ("home", "work", None)]
            for person, place in steady.sample(places, steady.randint(1, 4)):
                rows.append({"id": person, "place": place, "score": steady.choice(scores)})
        elif source.name == "orders":
            for _ in range(rng.randint(0, 3)):
                at = rng.choice([day(number), day(number), end_of(number), day(rng.randint(1, number), 12)])
                row = {"shop": f"s{group}", "number": rng.choice([1, 2, 10, None]), "id": rng.choice([*people, None])}
                is_deletion = rng.random() < 0.25
                row |= {"team": rng.choice(teams), "score": None if is_deletion else rng.choice(scores)}
                rows.append(row | {"at": at, "op": "D" if is_deletion else "U"})
        elif source.name == "edits":
            for _ in range(rng.randint(0, 3)):
                row = {
                    "id": rng.choice(people),
                    "name": rng.choice(["a", "b", KEPT]),
                    "score": rng.choice([1, None, KEPT]),
                }
                row |= {"old": rng.choice([None] * 8 + people), "position": rng.choice([None, 1, 2, 10])}
                row |= {"op": rng.choice([None] * 5 + ["D"]), "region": rng.choice(["north"] * 5 + ["test"])}
                rows.append(row | {"at": day(rng.randint(max(number - 2, 1), number))})
        else:
            for _ in range(rng.randint(0, 2)):
                rows.append(
                    {"visit": f"v{group}-{rng.randint(0, 7)}", "id": rng.choice(people), "name": rng.choice("ab")}
                )
    return rows or random_rows(source, number, rng)


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        epoch = {"at": int(row["at"].replace(tzinfo=UTC).timestamp())} if "region" in row else {}
        writer.writerow({name: "?" if value is REJECTED else value for name, value in row.items()} | epoch)
    return text.getvalue().encode()


def expected_tables(sources, last_day):
    people, homes, orders, visits, edits = sources
    snapshots = [end_of(n) for n in range(2, last_day + 1) if n > last_day - 6 or day(n).weekday() == 6]
    hubs = {
        "person": reference.first_seen([(source, PERSON) for source in sources]),
        "team": reference.first_seen([(people, TEAM), (orders, TEAM)]),
        "order": reference.first_seen([(orders, ORDER)]),
    }
    member = reference.first_seen([(people, PERSON, TEAM), (orders, PERSON, TEAM)])
    sale = reference.first_seen([(orders, ORDER, PERSON, TEAM)])
    sats = {
        "name": reference.satellite(people, [PERSON], ("name", "score")),
        "team_name": reference.satellite(people, [TEAM], ("name",)),
        "homes": reference.satellite(homes, [PERSON], ("score",), sub_key=("place",)),
        "last_order": reference.satellite(orders, [PERSON], ("score",)),
        "baskets": reference.satellite(orders, [PERSON], ("score",), sub_key=TEAM),
        "total": reference.satellite(orders, [ORDER], ("score",)),
        "sale": reference.satellite(orders, [ORDER, PERSON, TEAM], ("score",), driving=ORDER),
        "leader": reference.satellite(people, [PERSON, TEAM], (), driving=TEAM),
        "visit": reference.satellite(visits, [PERSON], ("name",)),
        "edit": reference.satellite(edits, [PERSON], ("name", "score")),
        "member_people_effectivity": reference.satellite(people, [PERSON, TEAM], ()),
        "member_orders_effectivity": reference.satellite(orders, [PERSON, TEAM], ()),
    }

    def keys(values, *roles):
        row = dict(zip([column for role in roles for column in role], values, strict=True))
        return [hash_key(row, role) for role in roles]

    def pit(parents, *names, **options):
        return reference.pit(parents, [sats[name] for name in names], snapshots, **options)

    tables = {f"sat_{name}": rows for name, rows in sats.items()}
    for source in sources:
        changes = source.changes()
        tables[f"stg_{source.name}_changes"] = [tuple(change.values()) for change in changes]
        tables[f"stg_{source.name}_current"] = [(*list(row.values())[:-2], row["ldts"]) for row in source.live(changes)]
    for name, hub in hubs.items():
        tables[f"hub_{name}"] = [
            (key, *(value and str(value) for value in values), ldts, rsrc) for key, (ldts, rsrc, values) in hub.items()
        ]
    for name, link, roles in (("member", member, (PERSON, TEAM)), ("sale", sale, (ORDER, PERSON, TEAM))):
        tables[f"link_{name}"] = [
            (key, *(each or GHOST for each in keys(values, *roles)), ldts, rsrc)
            for key, (ldts, rsrc, values) in link.items()
        ]
    tables["dim_person"] = reference.dimension([sats[name] for name in ("name", "last_order", "edit")], [2, 1, 2])
    tables["dim_sale"] = reference.dimension([sats["sale"]], [1])
    tables["pit_plain"] = pit(hubs["person"], "name", "homes", "last_order", "visit")
    tables["pit_strict"] = pit(hubs["person"], "visit", "name", "homes", mandatory=(1, 2))
    tables["pit_either"] = pit(hubs["person"], "homes", "last_order", mandatory=(0, 1), strategy=any)
    tables["pit_early"] = pit(sale, "sale", before_first_seen=True)
    sales = {key: keys(seen[2], ORDER, PERSON, TEAM)[:2] for key, seen in sale.items()}
    members = {key: keys(seen[2], PERSON, TEAM) for key, seen in member.items()}
    steps = [(sales, [sats["sale"]]), (members, [sats["leader"], sats["member_orders_effectivity"]])]
    tables["bridge_walk"] = reference.bridge(steps, snapshots)
    return tables


def query(table):
    """The columns that the reference has, without the ghost where it has none."""
    columns = [column.name for column in table.columns]
    if table.layer == "staging":
        columns = [
            name
            for name in columns
            if name not in ("at", "op", "old", "position", "rsrc") and not name.startswith(("_", "hk_"))
        ]
    elif table.kind == "satellite":
        columns = [name for name in columns if name not in ("rsrc", "hashdiff")]
    elif table.kind == "pit":
        columns = columns[1:]
    elif table.kind == "dimension":
        columns = [columns[1], *columns[columns.index("valid_from") :]]
    elif table.kind == "bridge":
        columns = ["sdts", "hk_sale", "hk_via_member"]
    condition = "rsrc <> 'SYSTEM'" if table.kind in ("hub", "link", "satellite") else "true"
    return f"""select "{'", "'.join(columns)}" from {table.name} where {condition}"""


def plan_arrivals(rng, runs):
    """For each run, the files that land before it. A day's file may come twice: the second corrects the first."""
    arrivals = [[] for _ in range(runs)]
    for source in SOURCES:
        for number in rng.sample(range(1, DAYS + 1), DAYS - 2):
            on_time = min((number - 1) * runs // DAYS, runs - 1)
            first = on_time if rng.random() < 0.7 else rng.randrange(runs)
            for run in {first, rng.randrange(runs)} if rng.random() < 0.25 else {first}:
                arrivals[run].append((source.name, number, random_rows(source, number, rng)))
    return arrivals


@pytest.mark.conformance
@seed(int(os.environ.get("VAULT_TEST_SEED", 20260105)))
@settings(
    max_examples=int(os.environ.get("VAULT_TEST_EXAMPLES", 1)),
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(rng=st.randoms(use_true_random=True))
def test_the_vault_is_a_function_of_the_accepted_deliveries(tmp_path_factory, rng):
    vault = Sandbox(tmp_path_factory.mktemp("property"), MODEL)
    sources = {source.name: replace(source, deliveries={}) for source in SOURCES}
    tables = [table for table in Catalogue(load_vault(vault.project.model_file)) if table.layer != "audit"]
    stored = [table.name for table in tables if table.kind not in ("history", "wide")]
    contents, last_day, known = {}, 3, {}
    arrivals = plan_arrivals(rng, runs=2 if on_trino() else 6)

    for run, files in enumerate(arrivals):
        for name, number, rows in files:
            vault.drop(f"{name}/2026-01-{number:02}.csv", as_csv(rows))
            contents.setdefault((name, number), []).append(rows)
        # A random correction may well drop most of its keys, and is then held.
        problems = vault.run([f"source/{name}" for name in sources], succeeds=None).error
        for held in re.findall(r"(\S+) is held", problems):
            vault.decide("accept", held)
        if run and rng.random() < 0.5:
            name, number = rng.choice([file for file, versions in contents.items() if versions])
            vault.decide("withdraw", f"{name}/2026-01-{number:02}.csv")
            contents[name, number].pop()
        if run and (step := rng.choice([0, 1, 1, 2, 3])):
            vault.edit(f"end: 2026-01-{last_day:02}", f"end: 2026-01-{last_day + step:02}")
            last_day += step

        if 0 < run < len(arrivals) - 1 and rng.random() < 0.4:
            vault.run(rng.sample(stored, len(stored) // 2), full_refresh=rng.random() < 0.15)
            continue
        vault.run(stored)
        for name, source in sources.items():
            source.deliveries = {
                day(n): versions[-1] for (of, n), versions in contents.items() if of == name and versions
            }
        expected = expected_tables(list(sources.values()), last_day)
        assert_same(vault.rows, tables, expected, f"after run {run}")
        known[datetime.now(UTC)] = [replace(source) for source in sources.values()]
    assert len(expected) == len(stored) - 1
    assert all(expected.values())
    if on_trino():
        return

    erased = rng.choice([row[0] for row in expected["stg_people_changes"]])
    others = {name: Counter(vault.rows(query(table))) for table in tables if (name := table.name) in OF_PEOPLE}
    vault.erase("person", [erased])
    vault.run()
    for table in (table for table in tables if table.name in OF_PEOPLE):
        wanted = Counter({row: count for row, count in others[table.name].items() if row[0] != md5_of(erased)})
        assert Counter(vault.rows(query(table))) == wanted, f"{table.name} after the erasure"

    with vault.active():
        replay(
            vault.project,
            load_vault(vault.project.model_file),
            time := rng.choice(list(known)),
            vault.folder / "past.duckdb",
            print,
        )
    with duckdb.connect(vault.folder / "past.duckdb") as past:
        expected = expected_tables(known[time], last_day)
        expected = {name: [row for row in expected[name] if row[0] != md5_of(erased)] for name in OF_PEOPLE}
        assert_same(lambda sql: past.sql(sql).fetchall(), tables, expected, "in the replay")


def md5_of(person):
    return hash_key({"id": person}, PERSON)


def assert_same(rows, tables, expected, when):
    for table in (table for table in tables if table.name in expected):
        actual, wanted = Counter(rows(query(table))), Counter(expected[table.name])
        assert (actual - wanted, wanted - actual) == ({}, {}), f"{table.name} {when}"
