"""The first promise: whatever the order, corrections, withdrawals and partial runs, the tables are the reference's.

An example is one small group of keys with its rows in every file. A dbt start costs seconds, so all examples are first
loaded side by side, in one vault. One that fails there is run alone, and shrunk. VAULT_TEST_EXAMPLES asks for more.
"""

import csv
import io
import os
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import dagster as dg
import duckdb
import pytest
import yaml
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from vault_assets.model.load import load_vault
from vault_assets.model.tables import Catalogue
from vault_assets.project.parsing import prepare
from vault_assets.runs.replay import replay
from vault_assets_tests import reference
from vault_assets_tests.harness import BEGINNING, END, GHOST, Sandbox, day, end_of, on_trino
from vault_assets_tests.intake.events import lines
from vault_assets_tests.reference import KEPT, REJECTED, Source, hash_key

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("VAULT_TEST_SEED", 20260105))
EXAMPLES = int(os.environ.get("VAULT_TEST_EXAMPLES", 30))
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
    sequence: [turn]
    previous_key: [old]
    deleted_when: {column: op, not_null: true}
    keep_when: {values: [same]}
    where: "region <> 'test'"
    columns:
      {id: text, name: text, score: integer, old: text, turn: integer, op: text,
       at: {type: timestamp, epoch: s}, region: {type: text, store: false}}
    hubs: {person: [id]}
  log:
    kind: changes
    key: [id]
    time: at
    position: [position]
    previous_key: [old]
    deleted_when: {column: op, not_null: true}
    keep_when: {values: [same]}
    columns: {id: text, name: text, old: text, position: integer, op: text, at: timestamp}
    hubs: {person: [id]}
  report:
    kind: snapshot
    key: [id, place]
    within: [place]
    max_shrink: 1
    columns: {id: text, place: text, score: integer}
    hubs: {person: [id]}
  fares:
    kind: events
    key: [id, name, nth]
    format: {records: items}
    columns: {id: {type: text, header: $.id}, name: text, nth: {type: integer, occurrence: true}}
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
  band: {parent: person, model: bands, key: [id], from: ldts, to: ledts, columns: {is_high: boolean}}
facts:
  orders: {source: orders, columns: [score], dimensions: {person: person}}
dimensions:
  person: {parent: person, satellites: [name, last_order, edit, band]}
  sale: {parent: sale, satellites: [sale]}
snapshots:
  daily: {every: day, start: 2026-01-02, end: 2026-01-03, keep: {daily: 6 days, weekly: forever}}
pits:
  plain: {parent: person, snapshots: daily, satellites: [name, homes, last_order, visit, band]}
  strict: {parent: person, snapshots: daily,
           satellites: [visit, {name: name, mandatory: true}, {name: homes, mandatory: true}]}
  either: {parent: person, snapshots: daily, satellites: [homes, last_order], mandatory_strategy: any}
  early: {parent: sale, snapshots: daily, satellites: [sale], before_first_seen: true}
bridges:
  walk: {hub: order, links: [sale, {link: member, from: person, as: via}], snapshots: daily}
"""
BANDS = "select id, ldts, ledts, score > 1 as is_high from {{ ref('stg_edits_history') }} where change <> 'delete'"
SOURCES = [
    Source("people", "snapshot", ("id",), ("name", "score", "team")),
    Source("homes", "snapshot", ("id", "place"), ("score",)),
    Source("orders", "changes", ("shop", "number"), ("id", "team", "score"), time="at"),
    Source("visits", "events", ("visit",), ("id", "name")),
    Source("edits", "changes", ("id",), ("name", "score"), time="at", sequence="turn"),
    Source("log", "changes", ("id",), ("name",), time="at", position="position"),
    Source("report", "snapshot", ("id", "place"), ("score",), within="place"),
    Source("fares", "events", ("id", "name", "nth"), (), occurrence="nth"),
]
PERSON, TEAM, ORDER = ("id",), ("team",), ("shop", "number")
DAYS = 7
RUNS = 2 if on_trino() else 4

# Few values and few keys make returns, moves and ties common. In a key, # stands for the example's number.
PEOPLE = ["p#", "p#||x", "Pë#"]
person = st.sampled_from(PEOPLE)
any_spelling = st.sampled_from([*PEOPLE, "Pe\u0308#"])
score = st.sampled_from([1, 1, 1, 2, 2, None, None, REJECTED])
team = st.sampled_from(["t#", "u#", None])
place = st.sampled_from(["home#", "work#", None])
old = st.sampled_from([None] * 6 + PEOPLE)


def rows_of(source, number):
    """The strategy for one example's rows in the file of that day."""
    one_of, days = lambda *values: st.sampled_from(values), range(max(number - 2, 1), number + 1)
    deletion = one_of(None, None, None, None, "D")
    columns = {
        "people": {"id": person, "name": one_of("a", "A"), "score": score, "team": team},
        "homes": {"id": person, "place": place, "score": score},
        "orders": {
            "shop": one_of("s#"),
            "number": one_of(1, 2, 10, None),
            "id": one_of(*PEOPLE, None),
            "team": team,
            "score": score,
            "at": one_of(day(number), end_of(number), *(day(n, 12) for n in range(1, number + 1))),
            "op": one_of("U", "U", "U", "D"),
        },
        "visits": {"visit": one_of(*(f"v#-{n}" for n in range(6))), "id": person, "name": one_of("a", "b")},
        "edits": {
            "id": any_spelling,
            "name": one_of("a", "b", KEPT),
            "score": one_of(1, None, KEPT),
            "old": old,
            "turn": one_of(None, 1, 2, 10),
            "op": deletion,
            "region": one_of("north", "north", "north", "north", "test"),
            "at": one_of(*map(day, days)),
        },
        "log": {
            "id": person,
            "name": one_of("a", "b", KEPT),
            "old": old,
            "position": one_of(*(10 * n + step for n in days for step in range(3))),
            "op": deletion,
            "at": one_of(0, 20, 40),
        },
        "report": {"id": person, "place": one_of("home#", "work#"), "score": score},
        "fares": {"id": any_spelling, "name": one_of("a", "b")},
    }[source.name]
    row = st.fixed_dictionaries(columns).map(sensible)
    return st.lists(row, max_size=3, unique_by=source.key_of if source.kind == "snapshot" else None)


def sensible(row):
    """A deletion has no values. Within a day of the log, its clock is in any order."""
    if row.get("op") == "D" and "score" in row:
        row = row | {"score": None}
    return row | {"at": day(row["position"] // 10) + timedelta(minutes=row["at"])} if "position" in row else row


def steady_rows(source, number, count):
    """Rows that every content of a file has, so that no guard may hold one: most keys stay, and most rows are good."""
    row = {"name": "a", "score": 1, "team": None, "place": "steady", "shop": "steady", "old": None, "turn": None}
    row |= {
        "op": "U" if source.name == "orders" else None,
        "region": "north",
        "at": day(number),
        "position": 10 * number,
    }
    names = [name for name in yaml.safe_load(MODEL)["sources"][source.name]["columns"] if name != "nth"]
    return [
        {name: (row | {"id": f"steady{n}", "visit": f"steady{n}", "number": n})[name] for name in names}
        for n in range(count)
    ]


def as_file(source, rows):
    if source.name == "fares":
        return "jsonl", lines(*({"id": row["id"], "items": [{"name": row["name"]}]} for row in rows)).encode()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        epoch = {"at": int(row["at"].replace(tzinfo=UTC).timestamp())} if "region" in row else {}
        writer.writerow({name: "?" if value is REJECTED else value for name, value in row.items()} | epoch)
    return "csv", text.getvalue().encode()


def bands(edits):
    """The rows of BANDS."""
    changes = edits.changes()
    for index, change in enumerate(changes):
        until = next((each["ldts"] for each in changes[index + 1 :] if each["id"] == change["id"]), END)
        if change["change"] != "delete":
            yield hash_key(change, PERSON), change["ldts"], until, change["score"] and change["score"] > 1


def expected_tables(sources, last_day):
    people, homes, orders, visits, edits, *_ = sources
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
        "band": reference.computed(list(bands(edits))),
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
            (key, *(None if value is None else str(value) for value in values), ldts, rsrc)
            for key, (ldts, rsrc, values) in hub.items()
        ]
    for name, link, roles in (("member", member, (PERSON, TEAM)), ("sale", sale, (ORDER, PERSON, TEAM))):
        tables[f"link_{name}"] = [
            (key, *(each or GHOST for each in keys(values, *roles)), ldts, rsrc)
            for key, (ldts, rsrc, values) in link.items()
        ]
    tables["dim_person"] = reference.dimension(
        [sats[name] for name in ("name", "last_order", "edit", "band")], [2, 1, 2, 1]
    )
    tables["fct_orders"] = reference.fact(orders, None, ["score"], [(PERSON, tables["dim_person"])])
    tables["dim_person"].append((GHOST, BEGINNING, END, True, *[None] * 6))
    tables["dim_sale"] = reference.dimension([sats["sale"]], [1])
    tables["pit_plain"] = pit(hubs["person"], "name", "homes", "last_order", "visit", "band")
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
            if name not in ("at", "op", "old", "turn", "position", "rsrc") and not name.startswith(("_", "hk_"))
        ]
    elif table.kind in ("satellite", "computed"):
        columns = [name for name in columns if name not in ("rsrc", "hashdiff")]
    elif table.kind == "fact":
        columns.remove("_key")
    elif table.kind == "pit":
        columns = columns[1:]
    elif table.kind == "dimension":
        columns = [columns[1], *columns[columns.index("valid_from") :]]
    elif table.kind == "bridge":
        columns = ["sdts", "hk_sale", "hk_via_member"]
    condition = "rsrc <> 'SYSTEM'" if table.kind in ("hub", "link", "satellite", "computed") else "true"
    return f"""select "{'", "'.join(columns)}" from {table.name} where {condition}"""


def plan_arrivals(rng):
    """(run, source, day) for each file, in the order of arrival. A day's file may come twice, as a correction."""
    arrivals = []
    for source in SOURCES:
        for number in rng.sample(range(1, DAYS + 1), DAYS - 2):
            first = min((number - 1) * RUNS // DAYS, RUNS - 1) if rng.random() < 0.7 else rng.randrange(RUNS)
            arrivals += [
                (run, source, number) for run in {first, rng.randrange(RUNS) if rng.random() < 0.25 else first}
            ]
    return sorted(arrivals, key=lambda arrival: arrival[0])


ARRIVALS = plan_arrivals(random.Random(SEED))
examples = st.tuples(*(rows_of(source, number) for _, source, number in ARRIVALS))


def numbered(rows, example):
    return [
        {name: each.replace("#", str(example)) if isinstance(each, str) else each for name, each in row.items()}
        for row in rows
    ]


def load_and_compare(folder, histories):
    """Deliver the examples side by side, with withdrawals and partial runs; then erase a person, and replay."""
    vault, rng = Sandbox(folder, MODEL), random.Random(SEED)
    vault.write("models/bands.sql", BANDS)
    tables = [table for table in Catalogue(load_vault(vault.project.model_file)) if table.layer != "audit"]
    stored = [table.name for table in tables if table.kind not in ("history", "wide")]
    needed = [*stored, "stg_edits_history", "bands"]
    contents, last_day, known = {}, 3, {}
    for run in range(RUNS):
        for index, (source, number) in ((n, each[1:]) for n, each in enumerate(ARRIVALS) if each[0] == run):
            rows = [row for example, history in enumerate(histories) for row in numbered(history[index], example)]
            rows += steady_rows(source, number, 3 * len(histories) + 4)
            ending, content = as_file(source, rows)
            versions = contents.setdefault(
                (source.name, number, name := f"{source.name}/2026-01-{number:02}.{ending}"), []
            )
            if rows not in versions[-1:]:
                vault.drop(name, content)
                versions.append(rows)
        vault.run([f"source/{source.name}" for source in SOURCES])  # it fails if a file is held
        if run and rng.random() < 0.7:
            file = rng.choice([file for file, versions in contents.items() if versions])
            vault.decide("withdraw", file[-1])
            contents[file].pop()
        if run and (step := rng.choice([0, 1, 2, 3])):
            vault.edit(f"end: 2026-01-{last_day:02}", f"end: 2026-01-{last_day + step:02}")
            last_day += step
        if run == 1 < RUNS - 1:
            vault.run(rng.sample(needed, len(needed) // 2), full_refresh=rng.random() < 0.15)
            continue
        vault.run(needed)
        latest = {file[:2]: versions[-1] for file, versions in contents.items() if versions}
        sources = [
            replace(source, deliveries={day(n): rows for (name, n), rows in latest.items() if name == source.name})
            for source in SOURCES
        ]
        assert_same(vault.rows, tables, expected := expected_tables(sources, last_day), f"after run {run}")
        known[datetime.now(UTC)] = sources
    assert len(expected) == len(stored) - 1
    if not on_trino():  # a load takes these checks as implied, so here they must hold on the rows
        implied = [node.name for node in prepare_graph(vault).of_kind("check") if node.is_implied]
        checks = vault.run(dg.AssetSelection.all_asset_checks(), checks=True).checks
        assert [name for name, check in checks.items() if check.check_name in implied and not check.passed] == []
    people = sorted({row[1] for row in expected["hub_person"] if row[1].startswith("p")})
    if on_trino() or not people:
        return
    vault.erase("person", *([each] for each in people[::3]))

    def without_them(sources):
        for each in people[::3]:
            sources = [reference.erased(source, each) for source in sources]
        return expected_tables(sources, last_day)

    vault.run()
    assert_same(vault.rows, tables, without_them(sources), "after the erasure")
    time, file = rng.choice(list(known)), vault.folder / "past.duckdb"
    with vault.active():
        replay(vault.project, load_vault(vault.project.model_file), time, file, print)
    with duckdb.connect(file) as past:
        assert_same(lambda sql: past.sql(sql).fetchall(), tables, without_them(known[time]), "in the replay")


def prepare_graph(vault):
    with vault.active():
        return prepare(vault.project)


def assert_same(rows, tables, expected, when):
    for table in (table for table in tables if table.name in expected):
        actual, wanted = Counter(rows(query(table))), Counter(expected[table.name])
        assert (actual - wanted, wanted - actual) == ({}, {}), f"{table.name} {when}"


def for_each_example(check, *phases):
    """With one seed, every call goes through the same examples."""
    options = {"max_examples": EXAMPLES, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    seed(SEED)(settings(phases=[Phase.generate, *phases], **options)(given(examples)(lambda history: check(history))))()


@pytest.mark.conformance
def test_the_vault_is_a_function_of_the_accepted_deliveries(tmp_path_factory):
    histories = []
    for_each_example(histories.append)
    assert sum(len(rows) for history in histories for rows in history) > len(ARRIVALS) * EXAMPLES / 4
    try:
        load_and_compare(tmp_path_factory.mktemp("all"), histories)
    except AssertionError:
        if os.environ.get("VAULT_TEST_SHRINK", "no" if os.environ.get("CI") else "yes") == "yes":
            for_each_example(lambda history: load_and_compare(tmp_path_factory.mktemp("one"), [history]), Phase.shrink)
        raise
