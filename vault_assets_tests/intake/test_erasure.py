"""What an erasure leaves of one source's rows."""

import duckdb
import pytest

from vault_assets import VaultError
from vault_assets_tests.intake.inbox import Inbox

ORDERS = "n: integer, buyer: text, mail: text, total: integer"


def inbox_of_people(folder, columns="id: text, value: text", hub="id", settings="", **options):
    inbox = Inbox(folder, columns, settings=f"hubs: {{person: [{hub}]}}, {settings}", **options)
    inbox.vault.edit("sources:", f"hubs: {{person: {{key: [{hub}]}}}}\nsources:")
    return inbox


def erase(inbox, *key):
    inbox.vault.erase("person", key)
    return inbox.take()


@pytest.mark.parametrize("second_day", ["A,1\nk1,1\n", "k1,1\nk2,1\n"])
def test_a_hold_outlasts_an_erasure(tmp_path, second_day):
    first_day = "A,1\n" + "".join(f"k{number},1\n" for number in range(1, 20))
    inbox = inbox_of_people(tmp_path).take(
        {"2026-01-01.csv": f"id,value\n{first_day}", "2026-01-02.csv": f"id,value\n{second_day}"}
    )
    assert (erase(inbox, "A").statuses[1][1], len(inbox.current())) == ("held", 19)
    assert len(inbox.follow("accept").current()) == second_day.count("k")


@pytest.mark.parametrize("where", ["mail not like '%test%'", "buyer <> 'T' and mail not like 'test%'"])
@pytest.mark.parametrize("name", ["2026-01-01.csv", "2026-01-01.jsonl", "2026-01-01.parquet"])
def test_where_neither_keeps_a_value_nor_changes_its_answer(tmp_path, where, name):
    inbox = inbox_of_people(tmp_path, ORDERS, "buyer", f'where: "{where}", on_erase: {{keep: [total]}}', key="n")
    rows = "(1, 'A', 'a@x', 10), (2, 'B', 'b@x', 20), (3, 'A', 'test@x', 30), (4, 'C', 'c@x', 40)"
    duckdb.sql(f"copy (from (values {rows}) t(n, buyer, mail, total)) to '{tmp_path / name}'")
    inbox.take({name: (tmp_path / name).read_bytes()})
    erase(inbox, "A")
    assert erase(inbox, "C").rows() == [(1, None, None, 10), (2, "B", "b@x", 20), (4, None, None, 40)]


def test_on_erase_is_refused_where_no_row_could_stay(tmp_path):
    with pytest.raises(VaultError, match="no row could stay"):
        inbox_of_people(tmp_path, ORDERS, "buyer", "on_erase: {keep: [total]}", key="buyer, n").take()


@pytest.mark.parametrize("kind", ["snapshot", "changes"])
@pytest.mark.parametrize(("hub", "first", "second"), [("x, y", ["q", "2"], ["p", "1"]), ("y", ["2"], ["1"])])
def test_a_ragged_row_is_searched_where_its_fields_may_have_slipped(tmp_path, kind, hub, first, second):
    inbox = inbox_of_people(tmp_path, "n: integer, name: text, x: text, y: integer", hub, key="n", kind=kind)
    rows = "7,Al,p,1\n8,Secret, Jo,p,01\n1,Other, Bo,r,3\n4,Cy,q,2\n5,Di,s,4\n6,Ed,t,5\n"
    inbox.take({"2026-01-01.csv": f"n,name,x,y\n{rows}"})
    assert [line for line, _, text in erase(inbox, *first).rejects() if "Secret" in text or "Other" in text] == [3, 4]
    assert [line for line, _, text in erase(inbox, *second).rejects() if "Secret" in text or "Other" in text] == [4]


def test_a_stripped_file_without_a_header_is_still_read_by_position(tmp_path):
    inbox = inbox_of_people(tmp_path, "id: text, a: text", settings="format: {header: false}")
    erase(inbox.take({"2026-01-01.csv": "A,1,2\nB,3,4\n"}), "A")
    inbox.vault.edit("a: text", "renamed: text, added: text")
    assert inbox.take().rows() == [("B", "3", "4")]


def test_a_key_that_was_changed_into_the_erased_one_stays_ended(tmp_path):
    inbox = inbox_of_people(
        tmp_path, "id: text, value: text, old: text", settings="previous_key: [old]", kind="changes"
    )
    inbox.take({"2026-01-01.csv": "id,value,old\nB,1,\nC,2,\n", "2026-01-02.csv": "id,value,old\nA,3,B\nA,4,A\n"})
    assert erase(inbox, "A").rows("id, value, _is_deleted") == [("B", "1", False), ("C", "2", False), ("B", None, True)]
    assert (inbox.rejects(), erase(inbox, "B").rows("id")) == ([], [("C",)])
