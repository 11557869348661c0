"""What an erasure leaves of one source's rows."""

import shutil

import duckdb
import pytest

from vault_assets import VaultError
from vault_assets.erasure import rewriting
from vault_assets_tests.archive.test_archive import SPECIMENS
from vault_assets_tests.erasure.test_whole_vault import SECRET, traces
from vault_assets_tests.intake.events import event, lines
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_formats import workbook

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


def staff(folder, settings="", columns="id: text, name: text, manager: text", **options):
    roles = "hubs: {person: [id], manager: {hub: person, columns: [manager]}}"
    inbox = Inbox(folder, columns, settings=f"{roles}, {settings}", **options)
    links = "links: {reports_to: {between: [person, manager], sources: [s]}}"
    inbox.vault.edit("sources:\n", f"hubs: {{person: {{key: [id]}}}}\n{links}\nsources:\n")
    return inbox


def test_a_column_named_rowid(tmp_path):
    inbox = inbox_of_people(tmp_path, "rowid: integer, id: text, name: text")
    inbox.take({"2026-01-01.csv": "rowid,id,name\n1,A,a\n2,B,b\n3,C,c\n"})
    assert erase(inbox, "A").rows() == [(2, "B", "b"), (3, "C", "c")]


def test_those_who_report_to_an_erased_manager_lose_only_that(tmp_path):
    inbox = staff(tmp_path).take(
        {"2026-01-01.csv": f"id,name,manager,boss\nM,{SECRET},,\nA,Al,M,{SECRET}\nB,Bo,A,Al\n"}
    )
    tally = inbox.vault.erase("person", ["M"]).tallies["s"]
    assert (tally.rows, tally.linked, tally.undeclared) == ({"goes": 1, "loses a value": 1}, {"A"}, {"boss"})
    inbox.take({"2026-01-02.csv": "id,name,manager\nA,Al,M\nB,Bo,A\nN,New,M\n"})
    assert inbox.current("id, name, manager") == [("A", "Al", None), ("B", "Bo", "A"), ("N", "New", None)]
    assert traces(inbox.vault, ["s"]) == []


def test_a_blanked_row_keeps_its_key_its_time_and_other_members(tmp_path):
    columns = (
        "n: integer, id: text, manager: text, note: text, at: date, hash: {type: text, sql: \"coalesce(note, 'x')\"}"
    )
    inbox = staff(tmp_path, "time: at", columns, key="n", kind="changes")
    inbox.take({"2026-01-05.csv": "n,id,manager,note,at\n1,A,B,a,2026-01-02\n"})
    assert erase(inbox, "A").rows('n, id, manager, note, day("at"), hash') == [(1, None, "B", None, 2, None)]


def test_a_key_that_is_derived_from_a_field_with_more_in_it(tmp_path):
    columns = "raw: {type: text, store: false}, n: {type: integer, sql: \"raw ->> 'n'\"}, "
    columns += "id: {type: text, sql: \"raw ->> 'id'\"}"
    inbox = inbox_of_people(tmp_path, columns, key="n", kind="changes")
    inbox.take({"2026-01-01.jsonl": lines({"raw": {"n": 1, "id": SECRET}}, {"raw": {"n": 2, "id": "B"}})})
    assert (erase(inbox, SECRET).rows(), traces(inbox.vault, ["s"])) == ([(1, None), (2, "B")], [])


def test_a_person_who_is_only_in_debeziums_before(tmp_path):
    inbox = inbox_of_people(
        tmp_path, "n: integer, id: text, note: text", settings="feed: debezium", key="n", kind="changes"
    )
    inbox.take(
        {"a.jsonl": lines(event("u", 0, {"n": 1, "id": "B", "note": "b"}, {"n": 1, "id": SECRET, "note": SECRET}))}
    )
    assert inbox.vault.erase("person", [SECRET]).tallies["s"].rows == {"loses a value": 1}
    assert (inbox.take().rows(), traces(inbox.vault, ["s"])) == ([(1, "B", "b")], [])


def test_a_file_gives_up_its_other_sheets_and_whatever_else_is_no_row(tmp_path):
    inbox = inbox_of_people(tmp_path, kind="changes")
    inbox.vault.edit("sources:", "sources:\n  t: {kind: changes, key: [sku], columns: {sku: text}}")
    book = workbook(people=[["id", "value"], [SECRET, 1], ["B", 2]], stock=[["sku"], ["x"]])
    inbox.take({"2026-01-01.xlsx": book, "2026-01-02.csv": f"Made by {SECRET}\nid,value\nC,3\n"})
    inbox.vault.drop("t/2026-01-01.xlsx", book)
    inbox.vault.drop("t/2026-01-02.json", f'{{"by": "{SECRET}", "items": [{{"sku": "y"}}]}}')
    inbox.vault.run(["source/t"])
    inbox.vault.erase("person", [SECRET])
    inbox.vault.drop("t/2026-01-03.xlsx", workbook(people=[["id", "value"], [SECRET, 5]], stock=[["sku"], ["z"]]))
    inbox.vault.run(["source/t", "stg_t_changes"])
    assert (inbox.vault.column("select sku from stg_t_changes order by 1"), traces(inbox.vault, "st")) == (
        list("xyz"),
        [],
    )


@pytest.mark.parametrize("is_late", [False, True])
def test_an_order_that_changed_hands_whenever_its_first_day_arrives(tmp_path, is_late):
    inbox, first = inbox_of_people(tmp_path, "n: integer, id: text", key="n"), {"2026-01-01.csv": "n,id\n1,5\n"}
    erase(inbox.take({"2026-01-02.csv": "n,id\n1,7\n"} | ({} if is_late else first)), "7").take(first)
    assert inbox.history(1, "id") == [("5",), (None,)]


def test_a_report_stays_whole_for_a_day_on_which_only_the_person_was_in_it(tmp_path):
    inbox = inbox_of_people(tmp_path, "day: integer, id: text", settings="within: [day]", key="day, id")
    inbox.take({"2026-01-01.csv": "day,id\n1,B\n2,B\n", "2026-01-02.csv": "day,id\n1,A\n"})
    assert erase(inbox, "A").current("day, id") == [(2, "B")]


def test_the_sharp_s_has_one_key_text(tmp_path):
    inbox = inbox_of_people(tmp_path)
    inbox.vault.edit("{key: [id]}", "{key: [id], ignore_case: true}")
    inbox.take({"2026-01-01.csv": "id,value\nGROẞ,1\ngroß,2\nGROSS,3\n"})
    inbox.vault.run()
    assert "first seen" in inbox.vault.command("vault", "history", "person", "Groß").stdout
    assert erase(inbox, "Groß").rows() == [("GROSS", "3")]


def test_a_new_copy_that_fails_its_check_changes_nothing(tmp_path, monkeypatch):
    inbox = inbox_of_people(tmp_path).take({f"2026-01-0{n}.csv": f"id,value\nA,{n}\nB,{n}\n" for n in (1, 2)})
    archive, write = inbox.project.data / "archive", rewriting.write_stripped
    before = {path: path.read_bytes() for path in archive.rglob("*") if path.is_file()}

    def losing_a_row(scratch, raw, rows, *rest):
        write(scratch, raw, f"from ({rows}) where f1 <> '2'", *rest)

    monkeypatch.setattr(rewriting, "write_stripped", losing_a_row)
    with pytest.raises(VaultError, match="another person's row would be lost"):
        inbox.vault.erase("person", ["A"])
    assert {path: path.read_bytes() for path in archive.rglob("*") if path.is_file()} == before


TWO_PARTS = """
hubs: {person: {key: [a, b]}}
sources:
  s: {kind: changes, key: [n], columns: {n: integer, x: text, y: integer}, hubs: {person: [x, y]}}
"""


@pytest.mark.parametrize(
    ("edits", "row"),
    [
        ({"person": "client"}, "k,7"),
        ({"{person: [x, y]}": "{buyer: {hub: person, columns: [x, y]}}"}, "k,7"),
        ({"[a, b]": "[b, a]", "[x, y]": "[y, x]"}, "k,7"),
        ({"person": "client", "[a, b]": "[d, c]", "[x, y]": "[y, x]"}, "k,7"),
        ({"x: text": "z: {type: text, header: x}", "[x, y]": "[z, y]", "person": "client"}, "k,7"),
        ({"y: integer": "y: text"}, "k,007"),
        ({"y: integer": "y: 'decimal(9,2)'"}, "k,7.0"),
        ({"[a, b]}": "[a, b], ignore_case: true}"}, "K,7"),
    ],
    ids=["hub", "role", "reordered", "all at once", "column", "to text", "to decimal", "ignore_case"],
)
def test_an_erasure_follows_a_change_of_the_model(tmp_path, edits, row):
    inbox = Inbox(tmp_path)
    inbox.vault.model(TWO_PARTS)
    erase(inbox.take({"2026-01-01.csv": "n,x,y\n1,k,7\n"}), "k", "7")
    for old, new in edits.items():
        inbox.vault.edit(old, new)
    inbox.take({"2026-01-02.csv": f"n,x,y\n2,{row}\n3,k,8\n"})
    assert inbox.rows("n, y is null") == [(1, True), (2, True), (3, False)]


@pytest.mark.parametrize(
    "edits",
    [
        {"hubs: {person: {key: [a, b]}}": "", ", hubs: {person: [x, y]}": ""},
        {"[a, b]": "[a, b, c]", "[x, y]": "[x, y, n]"},
        {"x: text": "w: {type: text, header: x}, x: {type: text, sql: upper(w)}"},
    ],
    ids=["no hub", "another part", "a formula"],
)
def test_a_change_that_an_erasure_cannot_follow_stops_the_source(tmp_path, edits):
    inbox = Inbox(tmp_path)
    inbox.vault.model(TWO_PARTS)
    erase(inbox.take({"2026-01-01.csv": "n,x,y\n1,k,7\n"}), "k", "7")
    for old, new in edits.items():
        inbox.vault.edit(old, new)
    with pytest.raises(VaultError, match="might load again"):
        inbox.take({"2026-01-02.csv": "n,x,y\n2,k,8\n"})
    assert len(inbox.decide("accept", "source/s").rows()) == 2


def test_an_erasure_of_format_2_follows_a_renamed_hub(tmp_path):
    inbox = inbox_of_people(tmp_path)
    shutil.copytree(SPECIMENS / "format-2", inbox.project.data / "archive")
    inbox.take().vault.edit("person", "client")
    assert inbox.take({"2026-01-05.csv": "id,value\nerased,again\n1,c\n"}).current() == [("1", "c")]
