"""`vault suggest` drafts a model that loads as it is."""

import duckdb
import pytest

from vault_assets.model.load import load_vault
from vault_assets.queries.relations import describe_relations
from vault_assets.suggest import suggest_for_relations, suggest_model
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.runs.test_feeds import FILES
from vault_assets_tests.runs.test_willibald import MODEL as WILLIBALD
from vault_assets_tests.willibald import DATES, deliver

pytestmark = pytest.mark.slow


def suggested(vault):
    vault.model(suggest_model(vault.project, lambda _: None))
    return load_vault(vault.project.model_file)


def keys(model):
    return {name: {column.headers[0].lower() for column in source.key} for name, source in model.sources.items()}


def test_a_library(tmp_path):
    vault = Sandbox(tmp_path)
    for week in range(3):
        date = f"2026-03-{2 + 7 * week:02}"
        members = (f"{n:04};Name {n};{10115 + n};{n},5;{week * n};13.01.19{n + 50}" for n in range(week, 30))
        vault.drop(f"members/{date}.csv", "\n".join(["Member No;Name;Postcode;Fee;Visits;Born", *list(members)[::-1]]))
        loans = (f'{{"loan_id": {week * 9 + n}, "member_no": "{n + 5:04}", "returned": true}}' for n in range(9))
        vault.drop(f"loans/{date}.jsonl", "\n".join(loans))
        readings = (f"2026-03-{day:02},{room},{day}.25" for day in range(week + 1, week + 11) for room in "AB")
        vault.drop(f"humidity/{date}.csv", "\n".join(["day,room,percent", *readings]))
        vault.drop(f"shelves/{date}.csv", "shelf,floor\nS1,1\nS2,1\nS3,2\n")
    vault.drop("prices/2026-03-02.csv", "isbn,price\n9780000000001,5\n")
    model = suggested(vault)

    assert keys(model) == {
        "members": {"member no"},
        "loans": {"loan_id"},
        "humidity": {"day", "room"},
        "shelves": {"shelf"},
        "prices": {"isbn"},
    }
    assert {name for name, source in model.sources.items() if source.kind == "snapshot"} == {"shelves"}
    types = [column.type for column in model.sources["members"].columns]
    assert types == ["text", "text", "text", "decimal(18,2)", "integer", "date"]
    assert [list(link.members) for link in model.links.values()] == [["loan", "member"]]
    assert [column.name for column in model.satellites["members_fast"].columns] == ["visits"]
    assert model.calendars["weekly"].spec.every == "week"
    assert vault.run(checks=True).failed_checks == set()
    assert vault.value("select count(*) from link_loan_member") == 28


def test_a_column_that_a_few_values_keep_text_is_pointed_out(tmp_path):
    vault = Sandbox(tmp_path)
    vault.drop("a/2026-03-02.csv", "id,fee,name\n1,5,Al\n2,6.5,7\n3,NA,Bo\n4,8,Cy\n")
    draft = suggest_model(vault.project, lambda _: None)
    assert "fee: text # CHECK: mostly numbers" in draft and "name: text\n" in draft


def test_soft_deletes(tmp_path):
    vault = Sandbox(tmp_path)
    vault.drop("a/2026-03-02.csv", "id,name,_fivetran_deleted\n1,Al,false\n2,Bo,true\n")
    suggested(vault)
    vault.run()
    assert vault.column("select id from stg_a_current") == [1]


def test_the_example(tmp_path):
    model = suggested(Sandbox(tmp_path, example=True))
    orders = model.sources["orders"]
    assert (model.sources["customers"].kind, orders.kind) == ("snapshot", "changes")
    assert (orders.key[0].name, orders.time.name, orders.deleted_when.name) == ("order_id", "changed_at", "op")
    assert {name: list(fact.dimensions) for name, fact in model.facts.items()} == {
        "logins": ["customer"],
        "orders": ["buyer"],
    }
    assert list(model.dimensions) == ["customer"]


def test_willibald(tmp_path):
    vault = Sandbox(tmp_path, WILLIBALD)
    right = keys(load_vault(vault.project.model_file))
    deliver(vault, *DATES)
    model = suggested(vault)
    assert sum(right[name] == key for name, key in keys(model).items()) >= 11
    assert (model.sources["kunde"].kind, model.sources["rs_bestellung"].kind) == ("snapshot", "changes")
    vault.run()
    assert (vault.value("select count(*) from rejects"), vault.value("select count(*) from stg_kunde_current")) == (
        0,
        410,
    )


def test_feeds_nested_json_a_missing_header_and_a_renamed_column(tmp_path):
    vault = Sandbox(tmp_path)
    for name, content in FILES.items():
        if name.startswith(("debezium", "wrapped", "airbyte", "dms")):
            vault.drop(name, content.encode())
    vault.drop("nested/2026-01-01.json", '{"Count": 1, "Items": [{"id": 1, "address": {"city": "Ely"}}]}')
    vault.drop("headless/2026-01-01.csv", "1,a\n2,b\n")
    vault.drop("renamed/2026-01-01.csv", "id,v\n1,a\n")
    vault.drop("renamed/2026-01-02.csv", "id,value\n1,b\n")
    sources = suggested(vault).sources
    assert {name: source.spec.feed for name, source in sources.items() if source.spec.feed} == {
        "debezium": "debezium",
        "wrapped": "debezium",
        "airbyte": "airbyte",
        "dms": "dms",
    }
    assert [column.type for column in sources["wrapped"].columns] == ["integer", "timestamp", "decimal(38,1)"]
    vault.run([table for name in sources for table in (f"source/{name}", f"stg_{name}_changes")])
    assert vault.rows("select id, address_city from stg_nested_changes") == [(1, "Ely")]
    assert vault.column("select column_2 from stg_headless_changes order by 1") == ["a", "b"]
    assert vault.column("select value from stg_renamed_changes order by 1") == ["a", "b"]
    assert [vault.value(f"select count(*) from stg_{name}_changes") for name in ("debezium", "airbyte", "dms")] == [
        10,
        5,
        5,
    ]


TYPED = """select 1 as id, timestamp '2026-01-01' as seen, cast(1.5 as double precision) as weight,
    cast(2 as decimal(9,4)) as rate, cast(3 as decimal(9,1)) as paid, cast(7 as decimal(20,0)) as shop_id"""
TYPES = ["integer", "timestamp", "double", "decimal(9,4)", "decimal(9,1)", "integer"]


def test_a_parquet_file_keeps_types_that_are_wider_than_its_values(tmp_path):
    duckdb.sql(TYPED).to_parquet(str((vault := Sandbox(tmp_path)).drop("a/2026-01-01.parquet", b"")))
    assert [column.type for column in suggested(vault).sources["a"].columns] == TYPES


@pytest.mark.conformance
def test_a_relation_keeps_types_that_are_wider_than_its_values(tmp_path):
    vault = Sandbox(tmp_path, "sources: {}")
    vault.write("models/a.sql", TYPED)
    vault.run("a")
    with vault.active():
        vault.model(suggest_for_relations(vault.project, describe_relations(vault.project, ["a"]), lambda _: None))
    assert [column.type for column in load_vault(vault.project.model_file).sources["a"].columns] == TYPES


def test_files_that_are_not_utf_8_need_their_encoding_named(tmp_path):
    vault = Sandbox(tmp_path)
    vault.drop("members/2026-01-05.csv", "id;name\n1;Müller\n2;Koch\n".encode("cp1252"))
    assert "`vault suggest --encoding members=cp1252`" in vault.command("vault", "suggest").stderr
    assert "expected a source and its encoding" in vault.command("vault", "suggest", "--encoding", "cp1252").stderr
    vault.model(vault.command("vault", "suggest", "--encoding", "members=cp1252").stdout)
    vault.run(["source/members", "stg_members_changes"])
    assert vault.column("select name from stg_members_changes order by id") == ["Müller", "Koch"]
