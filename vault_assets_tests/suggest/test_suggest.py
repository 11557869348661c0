"""`vault suggest` drafts a model that loads as it is."""

import pytest

from vault_assets.model.load import load_vault
from vault_assets.suggest import suggest_model
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.runs.test_willibald import MODEL as WILLIBALD
from vault_assets_tests.willibald import DATES, deliver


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


def test_the_example(tmp_path):
    model = suggested(Sandbox(tmp_path, example=True))
    orders = model.sources["orders"]
    assert (model.sources["customers"].kind, orders.kind) == ("snapshot", "changes")
    assert (orders.key[0].name, orders.time.name, orders.deleted_when.name) == ("order_id", "changed_at", "op")


@pytest.mark.slow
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
