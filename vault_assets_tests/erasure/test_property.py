"""Whenever in a shuffled history a person is erased, the tables are the reference's and no byte of theirs is stored."""

import os
import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from vault_assets_tests import reference
from vault_assets_tests.erasure.test_whole_vault import SECRET, traces
from vault_assets_tests.harness import Sandbox, day
from vault_assets_tests.intake.events import event, lines
from vault_assets_tests.reference import KEPT, Source

pytestmark = pytest.mark.slow

MODEL = """
sources:
  staff:
    kind: snapshot
    key: [id]
    columns: {id: text, name: text, manager: text}
    hubs: {person: [id], manager: {hub: person, columns: [manager]}}
  orders:
    kind: changes
    key: [n]
    columns: {n: integer, id: text, referrer: text, name: text, total: integer}
    hubs: {person: [id], referrer: {hub: person, columns: [referrer]}}
    on_erase: {keep: [total]}
  tickets:
    kind: changes
    feed: debezium
    key: [n]
    columns: {n: integer, id: text, name: text}
    hubs: {person: [id]}
hubs: {person: {key: [id]}}
satellites: {ticket: {parent: person, source: tickets, columns: [name]}}
"""
SOURCES = {
    "staff": (Source("staff", "snapshot", ("id",), ("name", "manager")), {"roles": ("id", "manager")}),
    "orders": (
        Source("orders", "changes", ("n",), ("id", "referrer", "name", "total")),
        {"roles": ("id", "referrer"), "keep": ["total"]},
    ),
    "tickets": (Source("tickets", "changes", ("n",), ("id", "name"), time="at", position="position"), {}),
}
DAYS, RUNS = 5, 3
SEED = int(os.environ.get("VAULT_TEST_SEED", 1))


def history(rng, people):
    """Each file's rows. A name starts with its owner's key, so the erased person's can be searched for."""

    def values(person):
        return {"id": person, "name": f"{person} {rng.choice('ab')}"}

    for number in range(1, DAYS + 1):
        staff = [values(each) | {"manager": rng.choice([*people, None])} for each in rng.sample(people, 4)]
        yield "staff", number, staff
        orders = [{"n": n, **values(rng.choice(people))} for n in rng.choices(range(6), k=5)]
        yield (
            "orders",
            number,
            [row | {"referrer": rng.choice([*people, None]), "total": rng.randrange(3)} for row in orders],
        )
        tickets = [{"n": n, **values(rng.choice(people))} for n in rng.choices(range(4), k=5)]
        for step, row in enumerate(tickets):
            row |= {"name": KEPT} if rng.random() < 0.3 else {}
            row |= {
                "op": rng.choice("UUUD"),
                "position": 10 * number + step,
                "at": day(5, 10) + timedelta(minutes=10 * number + step),
            }
        yield "tickets", number, tickets


def as_file(name, number, rows, old_rows):
    if name != "tickets":
        cells = [list(rows[0]), *([str(each if each is not None else "") for each in row.values()] for row in rows)]
        return f"{name}/2026-01-0{number}.csv", "".join(",".join(each) + "\n" for each in cells)
    events = []
    for row in rows:
        after = {"n": row["n"], "id": row["id"], "name": row["name"].replace(KEPT, "__debezium_unavailable_value")}
        before, is_deletion = old_rows.pop(row["n"], {"n": row["n"]}), row["op"] == "D"
        events.append(
            event(row["op"].lower(), row["position"], None if is_deletion else after, before, lsn=row["position"])
        )
        old_rows |= {} if is_deletion else {row["n"]: after}
    return f"{name}/{number}.jsonl", lines(*events)


def assert_as_the_reference(vault, files, person):
    sources = {}
    for name, (source, options) in SOURCES.items():
        deliveries = {day(number): rows for of, number, rows in files if of == name}
        sources[name] = source = reference.erased(replace(source, deliveries=deliveries), person, **options)
        columns = ", ".join([*source.key, *source.compared, "change", "ldts"])
        expected = Counter(tuple(change.values()) for change in source.changes())
        assert Counter(vault.rows(f"select {columns} from stg_{name}_changes")) == expected, name
    satellite = vault.rows("select hk_person, ldts, is_deleted, name from sat_ticket where rsrc <> 'SYSTEM'")
    assert Counter(satellite) == Counter(reference.satellite(sources["tickets"], [("id",)], ("name",)))
    assert traces(vault, SOURCES) == []


@pytest.mark.parametrize("seed", [SEED, SEED + 1])
def test_the_result_does_not_depend_on_when_a_person_is_erased(tmp_path, seed):
    rng, vault, old_rows = random.Random(seed), Sandbox(tmp_path, MODEL), {}
    people = rng.sample(["Al", "Bo", "Cy", "Di", person := SECRET], 5)
    files = list(history(rng, people))
    contents = [as_file(*file, old_rows) for file in files]
    rng.shuffle(contents)
    moment = rng.randrange(RUNS - 1)
    for run in range(RUNS):
        for name, content in contents[run::RUNS]:
            vault.drop(name, content)
        vault.run()
        if run == moment:
            vault.erase("person", [person])
    assert_as_the_reference(vault, files, person)
    vault.forget_all_but_the_archive()
    vault.run()
    assert_as_the_reference(vault, files, person)
