"""The same data gives the same rows however it is saved; what a file does not settle is never guessed."""

import gzip
import io
import json
import re
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
from openpyxl import Workbook

from vault_assets_tests.intake.inbox import Inbox

COLUMNS = 'id: text, name: text, born: date, credit: {type: "decimal(12,3)", header: Credit limit}, vip: boolean'
CLEAN = "id,name,born,Credit limit,vip\n007,Zoë,1990-12-31,1234.5,true\nb,NA,,1.234,false\n"
ROWS = [("007", "Zoë", date(1990, 12, 31), Decimal("1234.5"), True), ("b", "NA", None, Decimal("1.234"), False)]
HEADER = CLEAN.partition("\n")[0].split(",")
CELLS = [["007", "Zoë", datetime(1990, 12, 31), 1234.5, True], ["b", "NA", None, 1.234, False]]


def workbook(**sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def as_parquet(tmp_path):
    duckdb.from_df(pd.DataFrame(CELLS, columns=HEADER)).to_parquet(str(tmp_path / "made.parquet"))
    return (tmp_path / "made.parquet").read_bytes()


JSON_LINES = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True)), default=str) for row in CELLS)
FORMS = {
    "clean.csv": CLEAN,
    "semicolons.csv": "id;name;born;Credit limit;vip\n007;Zoë;31.12.1990;1.234,50;WAHR\nb;NA;;1,234;FALSCH\n",
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", "|"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "mixed_ends.csv": CLEAN.replace("\n", "\r\n", 1).rstrip(),
    "headers.csv": CLEAN.replace("id,name,born,Credit limit", " ID ,Name\u00a0,BORN,credit  LIMIT"),
    "padded.csv": CLEAN.replace("007", " 007\t").replace("1234.5", " 1234.5 ").replace(",,", ", ,"),
    "spaced.csv": CLEAN.replace(",", ", ").replace("Zoë", '"Zoë"'),
    "reordered.csv": "vip,extra,Credit limit,born,name,id\nyes,x,1234.5,31 Dec 1990,Zoë,007\nN,y,1.234,,NA,b\n",
    "empty_rows.csv": "\n\n" + CLEAN.replace("\nb", "\n\n,,,,\n  \n,,\nb") + "\n\n",
    "title.csv": 'Customers, "all" of them\nexported 2026\n\n' + CLEAN,
    "announced.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "trailing_header.csv": CLEAN.replace("\n", ",\n", 1),
    "joined.csv": CLEAN.replace("\nb", "\nid,name,born,Credit limit,vip\nb"),
    "quoted.csv": '"id","name","born","Credit limit","vip"\n"007","Zoë","12/31/1990","1,234.50","1"\nb,NA,"",1.234,0\n',
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": JSON_LINES,
    "lines.ndjson.gz": gzip.compress(JSON_LINES.replace('"born": null, ', "").encode()),
    "book.xlsx": workbook(Notes=[["read me"]], Data=[["Customers"], [], HEADER, CELLS[0], [], CELLS[1]]),
    "typed.parquet": as_parquet,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, name):
    content = FORMS[name](tmp_path) if callable(FORMS[name]) else FORMS[name]
    inbox = Inbox(tmp_path, COLUMNS).take({name: content})
    assert (inbox.problem, inbox.rejects(), inbox.rows()) == ("", [], ROWS)


@pytest.mark.parametrize(
    ("name", "content", "cause", "setting", "value"),
    [
        (
            "a.csv",
            "id,v\na,03/04/2026\n",
            "line 2: column 'v'.*date_format",
            "date_format: '%d/%m/%Y'",
            date(2026, 4, 3),
        ),
        (
            "a.csv",
            "id,v\na,03/04/2026\n",
            "line 2: column 'v'.*date_format",
            "date_format: '%m/%d/%Y'",
            date(2026, 3, 4),
        ),
        ("a.csv", "id,v\na,03/04/26\n", "line 2: column 'v'.*`format`", "date_format: '%d/%m/%y'", date(2026, 4, 3)),
        ("a.csv", 'id,v\na,"1,234"\n', "line 2: column 'v'.*decimal", "decimal: ','", 1.234),
        ("a.csv", 'id,v\na,"1,234"\n', "line 2: column 'v'.*decimal", "decimal: '.'", 1234.0),
        ("a.csv", "id;v\na;1.234\n", "line 2: column 'v'.*decimal", "decimal: ','", 1234.0),
        ("a.csv", "id,v\na,1.000\n", "line 2: column 'v'.*decimal", "decimal: ','", 1000),
        ("a.csv", "id,v\na,Zoë\n".encode("cp1252"), "encoding", "encoding: cp1252", "Zoë"),
        ("a.csv", "id\tv\na\tZoë\n".encode("utf-16"), "encoding", "encoding: utf-16", "Zoë"),
        ("a.csv", "id~v\na~x\n", "delimiter", "delimiter: '~'", "x"),
        ("a.xlsx", workbook(A=[["id", "v"], ["a", "x"]], B=[["id", "v"], ["a", "y"]]), "sheet", "sheet: B", "y"),
    ],
    ids=range(11),
)
def test_what_the_file_does_not_settle_waits_for_a_setting(tmp_path, name, content, cause, setting, value):
    type = {date: "date", float: "double", int: "integer", str: "text"}[value.__class__]
    inbox = Inbox(tmp_path, f"id: text, v: {type}", settings="format: {}").take({name: content})
    assert inbox.rows() == []
    assert re.search(f"s/{name} is held: .*{cause}", inbox.problem), inbox.problem
    inbox.vault.edit("format: {}", f"format: {{{setting}}}")
    assert inbox.take().rows() == [("a", value)]


def test_other_values_of_the_file_settle_a_doubt(tmp_path):
    inbox = Inbox(tmp_path, "id: text, a: date, b: timestamp, c: double, d: double")
    inbox.take({"a.csv": "id;a;b;c;d\nx;03/04/2026;12/25/2026 1:05 PM;1,234;0,5\n"})
    assert inbox.rows() == [("x", date(2026, 3, 4), datetime(2026, 12, 25, 13, 5), 1.234, 0.5)]


NO = "rejected"
SPELLINGS = {
    "integer": {"007": 7, "+5": 5, "8.0": 8, "1 000": 1000, "1,000,000": 10**6, "(3)": -3, "3-": -3, "\u22123": -3}
    | {"1e3": 1000, "1.5": NO, "0x10": NO, "1_000": NO, "9223372036854775808": NO, "1.23457E+11": NO, "NA": None},
    '"decimal(6,2)"': {"8,00": Decimal(8), "8": Decimal(8), ".5": Decimal("0.5"), "1.2300": Decimal("1.23")}
    | {"1'234.5": Decimal("1234.5"), "0.005": NO, "12345": NO, "1e-3": NO, "5 €": NO, "5%": NO},
    "double": {"1.5e-3": 0.0015, "-0.0": 0.0, "2,5": 2.5, "inf": float("inf"), "1e999": NO},
    "boolean": {"TRUE": True, "y": True, "0": False, "Off": False, "2": NO},
    "date": dict.fromkeys(
        ["2026/3/4", "20260304", "4.3.2026", "04-Mar-2026", "March 4, 2026", "2026-03-04 00:00:00"], date(2026, 3, 4)
    )
    | {"2026-03-04 10:00": NO, "2026-02-30": NO, "46085": NO},
    "timestamp": dict.fromkeys(
        [
            "2026-03-04T10:00+02:00",
            "2026-03-04 08:00:00Z",
            "04.03.2026 8:00",
            "2026-03-04 03:00:00 -0500",
            "2026-03-04 08:00:00.0000001",
            "Mar 4, 2026 8:00 AM",
            "20260304T080000Z",
            "2026-03-04 08:00:00 UTC",
        ],
        datetime(2026, 3, 4, 8),
    )
    | {"2026-03-04": datetime(2026, 3, 4), "2026-03-04 25:00": NO, "infinity": datetime(9999, 12, 31)},
    "text": {" a ": " a ", "007": "007", "null": "null", "": None},
}


@pytest.mark.parametrize("type", SPELLINGS)
def test_a_value_is_read_without_loss_or_not_at_all(tmp_path, type):
    spellings = SPELLINGS[type]
    lines = [f"{index}|{spelling}" for index, spelling in enumerate([*spellings, *[""] * 20])]
    inbox = Inbox(tmp_path, f"id: integer, v: {type}").take({"a.csv": "\n".join(["id|v", *lines])})
    read = dict(inbox.rows())
    assert {spelling: read.get(index, NO) for index, spelling in enumerate(spellings)} == spellings


def test_times_without_an_offset_are_in_the_sources_zone(tmp_path):
    inbox = Inbox(tmp_path, "id: text, at: timestamp", settings="timezone: Europe/Berlin")
    inbox.take({"2026-07-01.csv": "id,at\na,2026-01-01 12:00:00\nb,2026-07-01 12:00:00\nc,2026-07-01 12:00:00Z\n"})
    assert inbox.rows('"at"') == [(datetime(2026, 1, 1, 11),), (datetime(2026, 7, 1, 10),), (datetime(2026, 7, 1, 12),)]
    assert inbox.rows("distinct _delivered_at") == [(datetime(2026, 6, 30, 22),)]


def test_json_keeps_every_digit(tmp_path):
    inbox = Inbox(tmp_path, 'id: text, v: "decimal(30,2)"', settings="format: {decimal: ','}")
    inbox.take({"a.jsonl": '{"id": 1.10, "v": 1234567890123456789012.25}'})
    assert inbox.rows() == [("1.10", Decimal("1234567890123456789012.25"))]


def test_derived_columns_see_the_typed_row(tmp_path):
    columns = """a: text, n: integer, id: {type: text, sql: "upper(a) || ' {{ x }} '"},
        half: {type: integer, sql: "n / 2 -- comment"}, m: {type: integer, sql: "cast(a[2:] as integer) + half"}"""
    inbox = Inbox(tmp_path, columns).take({"a.csv": "a,n\nx1,4\nx2,3\nxy,2\nx3,\nx4,0\n"})
    assert inbox.rows("id, half, m") == [("X1 {{ x }}", 2, 3), ("X3 {{ x }}", None, None), ("X4 {{ x }}", 0, 4)]
    assert [reject[:2] for reject in inbox.rejects()] == [
        (3, "column 'half': the value does not fit integer"),
        (4, "column 'm': its sql fails on this row"),
    ]


def test_a_space_that_only_some_values_have_stays(tmp_path):
    assert Inbox(tmp_path).take({"a.csv": "id, value\n1, a\n2,b\n"}).rows() == [("1", " a"), ("2", "b")]


@pytest.mark.parametrize(("last", "is_refused"), [("Total,3.5", True), ("Total,4", False), ("c,3.5", False)])
def test_a_row_of_totals_is_no_key(tmp_path, last, is_refused):
    inbox = Inbox(tmp_path, "id: text, value: double").take({"a.csv": f"id,value\na,1\nb,2.5\n{last}\n"})
    assert inbox.rejects() == [(4, "the row is the total of those above it", last)] * is_refused
    assert len(inbox.rows()) == 3 - is_refused


def test_one_file_in_another_encoding_does_not_garble_the_others(tmp_path):
    inbox, content = Inbox(tmp_path, settings="format: {}"), "id,value\n1,Köln\n"
    inbox.take({"2026-01-01.csv": content, "2026-01-02.csv": content.encode("cp1252")})
    assert "`format_by_file`" in inbox.problem

    inbox.vault.edit("format: {}", "format: {encoding: cp1252}")
    assert "2026-01-01.csv was loaded, but 1 of its rows would be read differently" in inbox.take().problem
    assert inbox.statuses == [("2026-01-01.csv", "loaded"), ("2026-01-02.csv", "held")]

    inbox.vault.edit("format: {encoding: cp1252}", "format_by_file: {2026-01-02*: {encoding: cp1252}}")
    assert (inbox.take().problem, inbox.rows()) == ("", [("1", "Köln")] * 2)


def test_a_files_own_settings_add_to_the_sources(tmp_path):
    settings = (
        "format: {decimal: ',', date_format: '%d/%m/%Y'}, format_by_file: {'b[1].csv': {date_format: '%m/%d/%Y'}}"
    )
    content = "id;at;v\n1;03/04/2026;1,234\n"
    inbox = Inbox(tmp_path, "id: text, at: date, v: double", settings=settings)
    rows = inbox.take({"a.csv": content, "b[1].csv": content + "\n"}).rows()
    assert rows == [("1", date(2026, 4, 3), 1.234), ("1", date(2026, 3, 4), 1.234)]


def test_a_space_after_each_delimiter_is_dropped_and_one_in_quotes_stays(tmp_path):
    inbox = Inbox(tmp_path).take({"a.csv": 'id, value\n1, " x, y"\n2,   z\n3,"two\n lines"\n, blank\n'})
    assert inbox.rows() == [("1", " x, y"), ("2", "z"), ("3", "two\n lines")]
    assert inbox.rejects() == [(6, "the key is blank", ",blank")]
    assert "line 3: a quote is not closed" in inbox.take({"b.csv": 'id, value\n1, x\n2, "cut'}).problem
