"""Files as databases, spreadsheets and web APIs write them."""

import io
import json
import zipfile
from datetime import date, datetime

import duckdb
import pytest
import xlwt
from backports import zstd
from odf import namespaces, opendocument, table, text
from openpyxl import Workbook

from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_formats import workbook

ROWS = [("1", "a"), ("2", "b")]
ERROR = "#DIV/0!"
CALC = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
namespaces.nsdict[CALC] = "calcext"
OBJECTS = [{"id": 1, "value": "a"}, {"id": 2, "value": "b"}]


def xls(rows=((1, "a"), (2, "b"))):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([("id", "value"), *rows]):
        for column, cell in enumerate(cells):
            sheet.row(row).set_cell_error(column, cell) if cell == ERROR else sheet.write(row, column, cell)
    book.save(file)
    return file.getvalue()


def ods(rows=ROWS):
    book, sheet, file = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data"), io.BytesIO()
    for cells in [("id", "value"), *rows]:
        sheet.addElement(row := table.TableRow())
        for value in cells:
            row.addElement(cell := table.TableCell(valuetype="string"))
            cell.addElement(text.P(text=value))
            if value == ERROR:  # as LibreOffice writes it
                cell.attributes |= {(namespaces.OFFICENS, "string-value"): "", (CALC, "value-type"): "error"}
    book.spreadsheet.addElement(sheet)
    book.write(file)
    return file.getvalue()


FORMS = {
    "array.json": (json.dumps(OBJECTS), ""),
    "pretty.json": (json.dumps(OBJECTS, indent=2), ""),
    "document.json": (json.dumps({"Count": 2, "Items": OBJECTS}), ""),
    "deep.json": (json.dumps({"data": {"items": OBJECTS, "other": [{"id": 9}]}}), "records: data.items"),
    "headless.csv": ("1,a\n2,b\n", "header: false"),
    "single.csv": ("id,value\n'1','a'\n'2','b'\n", 'quote: "\'"'),
    "footer.csv": ("id,value\n1,a\n2,b\n\n\nReport of today\nMade by the CRM\n2 rows\n", "footer_lines: 3"),
    "packed.csv.zst": (zstd.compress(b"id,value\n1,a\n2,b\n"), ""),
    "old.xls": (xls(), ""),
    "open.ods": (ods(), ""),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_rows(tmp_path, name):
    content, setting = FORMS[name]
    inbox = Inbox(tmp_path, settings=f"format: {{{setting}}}").take({name: content})
    assert (inbox.problem, inbox.rows()) == ("", ROWS)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("1,a\n2,b\n", "`header: false`"),
        ("id,value\n1,a\n2,b\n\n\nReport of today\nMade by the CRM\n2 rows\n", "`footer_lines: 3`"),
        ("id,value\n1,a\n2,b\n,\n,\nReport of today,\nMade by the CRM,\n2 rows,\n", "`footer_lines: 3`"),
    ],
)
def test_a_hold_names_the_setting_that_loads_the_file(tmp_path, content, advice):
    inbox = Inbox(tmp_path, settings="format: {}").take({"a.csv": content})
    assert advice.rstrip("`") in inbox.problem
    inbox.vault.edit("format: {}", f"format: {{{advice.strip('`')}}}")
    assert (inbox.take().problem, inbox.rows()) == ("", ROWS)


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_a_cell_with_an_error_is_not_taken_for_an_empty_one(tmp_path, ending):
    make = {"xls": xls, "ods": ods, "xlsx": lambda rows: workbook(data=[("id", "value"), *rows])}[ending]
    inbox = Inbox(tmp_path, "id: text, value: integer").take({f"a.{ending}": make([("1", "5"), ("2", ERROR)])})
    assert (inbox.rows(), [text for _, _, text in inbox.rejects()]) == ([("1", 5)], [f"2,{ERROR}"])


def test_dots_reach_into_json_and_structs_and_a_column_may_have_several_names(tmp_path):
    duckdb.sql("select 2 as id, {'city': 'Ely'} as address").to_parquet(str(tmp_path / "made.parquet"))
    inbox = Inbox(tmp_path, "id: integer, city: {type: text, header: [City, Town, address.city]}", "changes")
    files = {"2026-01-01.jsonl": '{"id": 1, "address": {"city": "York"}}', "2026-01-03.csv": "id,Town\n3,Hull\n"}
    inbox.take(files | {"2026-01-02.parquet": (tmp_path / "made.parquet").read_bytes()})
    assert inbox.rows() == [(1, "York"), (2, "Ely"), (3, "Hull")]


def test_a_batch_of_deletions_needs_no_other_column(tmp_path):
    inbox = Inbox(
        tmp_path, "id: text, value: text, op: text", "changes", settings="deleted_when: {column: op, values: [d]}"
    )
    inbox.take({"2026-01-01.jsonl": '{"id":1,"value":"a","op":"c"}', "2026-01-02.jsonl": '{"id":1,"op":"d"}'})
    assert (inbox.problem, inbox.current()) == ("", [])


@pytest.mark.parametrize("per_second", [10**6, 10**9])
def test_a_debezium_time_near_1970_is_not_read_in_a_coarser_unit(tmp_path, per_second):
    rows = ({"id": id, "at": seconds * per_second} for id, seconds in enumerate([0, 1767607200, 20 * 86400]))
    events = "".join(json.dumps({"op": "c", "after": row, "source": {"ts_ms": 1767607200000}}) + "\n" for row in rows)
    inbox = Inbox(tmp_path, "id: integer, at: timestamp", "changes", settings="feed: debezium").take(
        {"a.jsonl": events}
    )
    assert inbox.rows('"at"') == [(datetime(1970, 1, 1),), (datetime(2026, 1, 5, 10),)]
    assert ["`epoch`" in reason for _, reason, _ in inbox.rejects()] == [True]


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_a_value_that_airbyte_has_nulled_is_not_taken_for_a_change(tmp_path, ending):
    made, changes = tmp_path / f"a.{ending}", "[{field: field, change: 'NULLED'}][:(field is not null)::int]"
    meta = f"{{changes: {changes}, sync_id: 7}}{'::json' * (ending == 'csv')} as _airbyte_meta"
    rows = "(values (1, 'a', null), (2, 'b', 'photo'), (3, null, 'value')) as rows (id, value, field)"
    duckdb.sql(f"copy (select 1767607200000 as _airbyte_extracted_at, {meta}, id, value from {rows}) to '{made}'")
    inbox = Inbox(tmp_path, kind="changes", settings="feed: airbyte").take({made.name: made.read_bytes()})
    assert (inbox.rows(), ["nulled" in reason for _, reason, _ in inbox.rejects()]) == (ROWS, [True])


def test_epochs(tmp_path):
    columns = "id: text, a: {type: date, epoch: days}, b: {type: timestamp, epoch: ms}, c: {type: timestamp, epoch: ns}"
    inbox = Inbox(tmp_path, columns).take({"a.csv": "id,a,b,c\n1,20458,1767607200000,1767607200000001999\n"})
    assert inbox.rows() == [("1", date(2026, 1, 5), datetime(2026, 1, 5, 10), datetime(2026, 1, 5, 10, 0, 0, 1))]
    assert "`epoch`" in Inbox(tmp_path / "plain", "id: text, a: date").take({"a.csv": "id,a\n1,20458\n"}).problem


def test_null_markers(tmp_path):
    inbox = Inbox(tmp_path, "id: text, t: text, d: date", settings="format: {null_values: ['0000-00-00']}")
    inbox.take({"a.tsv": 'id\tt\td\n1\t\\N\tNULL\n2\t"\\N"\tNA\n3\tNULL\t0000-00-00\n'})
    assert inbox.rows() == [("1", None, None), ("2", "\\N", None), ("3", "NULL", None)]


def test_escapes(tmp_path):
    inbox = Inbox(tmp_path, kind="changes", settings="format: {escape: \\}")
    inbox.take(
        {
            "2026-01-01.csv": 'id,value\n1,"a \\"big\\" one, red"\n',
            "2026-01-02.tsv": "id\tvalue\n2\tc:\\\\x\n3\ta\\\nb\n",
        }
    )
    assert inbox.rows() == [("1", 'a "big" one, red'), ("2", "c:\\x"), ("3", "a\nb")]


def test_seven_digit_fractions_and_the_ends_of_time(tmp_path):
    content = "id,value\n1,2025-02-03 04:05:06.1234567\n2,9999-12-31 23:59:59.9999999\n3,0001-01-01\n"
    rows = Inbox(tmp_path, "id: text, value: timestamp").take({"a.csv": content}).rows("value")
    assert rows == [(datetime(2025, 2, 3, 4, 5, 6, 123456),), (datetime.max,), (datetime.min,)]


@pytest.mark.parametrize("ragged", ["7", "7,b,c"])
def test_a_ragged_row_is_rejected_and_its_key_keeps_its_state(tmp_path, ragged):
    first = "id,value\n" + "".join(f"{id},a\n" for id in range(500))
    inbox = Inbox(tmp_path).take({"2026-01-01.csv": first, "2026-01-02.csv": first.replace("\n7,a\n", f"\n{ragged}\n")})
    assert (inbox.problem, [line for line, _, _ in inbox.rejects()]) == ("", [9])
    assert (len(inbox.current()), ("7", "a") in inbox.current()) == (500, True)


def test_a_line_end_inside_a_json_value(tmp_path):
    assert Inbox(tmp_path).take({"a.jsonl": '{"id":1,"value":"a\\r\\nb"}\r\n'}).rows() == [("1", "a\r\nb")]


def test_nested_json_keeps_long_numbers(tmp_path):
    inbox = Inbox(tmp_path).take({"a.jsonl": '{"id":1,"value":{"n":12345678901234567.01}}'})
    assert inbox.rows() == [("1", '{"n":12345678901234567.01}')]


def test_what_a_spreadsheet_has_lost_is_rejected_and_what_it_shows_is_kept(tmp_path):
    book, file = Workbook(), io.BytesIO()
    for row in [["id", "value"], [1, 1.23456789012345e17], [2, "=1+1"], [3, "a_x000D_\nb"], [4, 7], [5, "x"], [6, "y"]]:
        book.active.append(row)
    book.active["B5"].number_format = "000"
    book.save(file)
    inbox = Inbox(tmp_path, kind="changes").take({"a.xlsx": file.getvalue()})
    assert inbox.rows()[:2] == [("3", "a\nb"), ("4", "007")]
    assert [line for line, _, _ in inbox.rejects()] == [2, 3]


def test_a_workbook_that_unpacks_past_the_limit_is_held(tmp_path):
    file = io.BytesIO(workbook(A=[["id", "value"]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive, archive.open("padding", "w") as padding:
        for _ in range(201):
            padding.write(b" " * 1_000_000)
    assert "unpacks to more than the limit" in Inbox(tmp_path).take({"a.xlsx": file.getvalue()}).problem


def test_debeziums_marker_is_never_stored_as_a_value(tmp_path):
    inbox = Inbox(tmp_path, kind="changes").take({"a.jsonl": '{"id":1,"value":"__debezium_unavailable_value"}'})
    assert ("`feed: debezium`" in inbox.problem, inbox.rows()) == (True, [])


def test_a_rejected_row_shows_only_the_declared_and_stored_columns(tmp_path):
    inbox = Inbox(tmp_path, "id: text, n: integer, mail: {type: text, store: false}", "changes")
    inbox.take({"a.csv": "id,n,mail,password\n1,x,m,p\n2,1,m,p\n3,1,m,p\n"})
    assert [text for _, _, text in inbox.rejects()] == ["1,x"]
