"""No row vanishes and no value changes on its way in, unless a message says so."""

import gzip
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vault_assets.intake.typing import rows
from vault_assets.model.feeds import DEBEZIUM_MARKER
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.intake.events import event, lines, row
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.intake.test_order import feed

FARES = "day,payee,amount\n2026-01-05,bus,2\n2026-01-05,bus,2\n2026-01-05,cafe,3\n"


def test_equal_events_are_held_until_they_are_numbered(tmp_path):
    inbox = Inbox(tmp_path, "day: date, payee: text, amount: integer", "events", "day, payee, amount")
    assert "`occurrence: true`" in inbox.take({"2026-01-05.csv": FARES}).problem
    inbox.vault.edit("amount], columns: {", "amount, nth], columns: {nth: {type: integer, occurrence: true}, ")
    inbox.take({"2026-01-06.csv": f"{FARES}2026-01-06,bus,2\n"})
    assert inbox.problem == ""
    assert inbox.current("day(day), payee, nth") == [(5, "bus", 1), (5, "bus", 2), (5, "cafe", 1), (6, "bus", 1)]


@pytest.mark.parametrize("key", ["day, ad", "ad"])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_report_is_whole_only_for_the_days_that_it_holds(tmp_path, key, is_late):
    inbox = Inbox(tmp_path, "day: integer, ad: text", key=key, settings="within: [day]")
    files = [{"2026-01-06.csv": "day,ad\n5,a\n6,b\n6,c\n"}, {"2026-01-07.csv": "day,ad\n6,b\n7,d\n"}]
    for each in files[:: -1 if is_late else 1]:
        inbox.take(each)
    assert (inbox.problem, inbox.current("day, ad")) == ("", [(5, "a"), (6, "b"), (7, "d")])


def test_a_rejected_event_has_its_line_and_an_only_one_holds_its_file(tmp_path):
    inbox = feed(tmp_path, columns="id: integer, value: integer")
    place = {"file": "mysql-bin.000001", "pos": 4, "row": 7}
    inbox.take({"a.jsonl": lines(*(event("c", 0, row(id, "x" if id == 3 else 1), **place) for id in range(5)))})
    assert [(line, text) for line, _, text in inbox.rejects()] == [(4, "3,x")]
    assert (
        "most of its rows are rejected" in inbox.take({"b.jsonl": lines(event("c", 1, row(9, "x"), **place))}).problem
    )


def test_a_decimal_without_its_schema_is_held_until_it_has_a_scale(tmp_path):
    inbox = feed(tmp_path, columns='id: integer, value: {type: "decimal(18,4)"}')
    assert "`scale`" in inbox.take({"a.jsonl": lines(event("c", 0, row(1, "BOI=")))}).problem
    inbox.vault.edit('4)"', '4)", scale: 2')
    assert (inbox.take().problem, inbox.current()) == ("", [(1, Decimal("12.50"))])


def test_infinity_is_the_end_of_time(tmp_path):
    values = [{"a": 9223372036825200000, "b": -2147472692}, {"a": 1767607200000, "b": -625821272}]
    inbox = feed(tmp_path, columns="id: integer, a: timestamp, b: date")
    inbox.take({"a.jsonl": lines(*(event("c", 0, {"id": id} | each) for id, each in enumerate(values)))})
    assert inbox.rows("a, b") == [(datetime(9999, 12, 31), date.max), (datetime(2026, 1, 5, 10), date.min)]


@pytest.mark.parametrize(
    "marker",
    [
        list(DEBEZIUM_MARKER.encode()),
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
        ["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="],
        f'{{"{DEBEZIUM_MARKER}":"{DEBEZIUM_MARKER}"}}',
        {DEBEZIUM_MARKER: DEBEZIUM_MARKER},
    ],
    ids=["integers", "uuids", "bytes", "hstore", "hstore as a map"],
)
def test_each_form_of_debeziums_marker_keeps_the_value(tmp_path, marker):
    inbox = feed(tmp_path).take({"a.jsonl": lines(event("u", 0, row(1, marker)))})
    assert inbox.rows("value, _keeps_value") == [(None, True)]


def test_a_decimal_too_wide_for_duckdb_is_exact_or_rejected(tmp_path):
    values = pa.array([Decimal("9007199254740993"), Decimal("12.34"), Decimal(0)], pa.decimal256(76, 38))
    pq.write_table(pa.table({"id": ["1", "2", "3"], "value": values}), tmp_path / "wide.parquet")
    inbox = Inbox(tmp_path, 'id: text, value: "decimal(20,2)"', "changes")
    inbox.take({"a.parquet": (tmp_path / "wide.parquet").read_bytes()})
    assert (inbox.rows(), [line for line, _, _ in inbox.rejects()]) == ([("2", Decimal("12.34")), ("3", 0)], [1])


def test_dms_writes_null_as_a_word(tmp_path):
    assert feed(tmp_path, "dms").take({"LOAD00000001.csv": "1,NULL\n"}).current() == [(1, None)]


def test_a_dump_with_backslashes_is_held_until_escape_is_set(tmp_path):
    inbox = Inbox(tmp_path, settings="format: {}").take({"a.tsv": "id\tvalue\n1\t\\N\n2\ta\\\\b\n"})
    assert "`escape`" in inbox.problem
    inbox.vault.edit("format: {}", "format: {escape: \\}")
    assert (inbox.take().problem, inbox.current()) == ("", [("1", None), ("2", "a\\b")])


def test_another_spelling_of_a_key_or_of_a_json_number_is_no_change(tmp_path):
    days = [row("Zo\u00eb", {"n": 1.0, "m": 1.5, "t": "1.0,"}), row("Zoe\u0308", {"t": "1.0,", "n": 1, "m": 1.50})]
    inbox = Inbox(tmp_path).take({f"2026-01-0{n}.jsonl": lines(each) for n, each in enumerate(days, start=1)})
    assert inbox.history("Zoë", "value") == [('{"m":1.5,"n":1,"t":"1.0,"}',)]


@pytest.mark.parametrize("optional", ["false", "true"])
def test_a_key_part_beside_the_records_is_taken_from_the_top(tmp_path, optional):
    columns = f"order_id: {{type: integer, header: id, optional: {optional}}}, sku: text"
    inbox = Inbox(tmp_path, columns, key="order_id, sku", settings="format: {records: lines}")
    inbox.take({"a.jsonl": lines(*({"ID": id, "lines": [{"sku": "a"}, {"sku": "b"}]} for id in (1, 2)))})
    assert '`header: "$.id"`' in inbox.problem
    inbox.vault.edit("header: id", "header: $.id")
    assert (inbox.take().problem, inbox.rows()) == ("", [(1, "a"), (1, "b"), (2, "a"), (2, "b")])


def test_a_last_line_of_text_with_delimiters_is_no_row(tmp_path):
    inbox = Inbox(tmp_path, "id: text, a: text, b: text", settings="format: {}")
    assert "`footer_lines: 1`" in inbox.take({"a.csv": "id|a|b\nx y|1|2\nz|3|4\nWritten at 21:30||\n"}).problem
    inbox.vault.edit("format: {}", "format: {footer_lines: 1}")
    assert (inbox.take().problem, inbox.current("id")) == ("", [("x y",), ("z",)])


def test_a_field_that_may_be_renamed_holds_its_json_file(tmp_path):
    inbox = Inbox(tmp_path, kind="changes").take({"2026-01-01.jsonl": lines(row(1, "a"))})
    assert "the new field(s) amount" in inbox.take({"2026-01-02.jsonl": lines({"id": 1, "amount": "a"})}).problem


def test_a_new_column_that_no_json_file_has_stops_the_source(tmp_path):
    inbox = Inbox(tmp_path).take({"2026-01-01.jsonl": lines(row(1, "a") | {"city": "Ely"})})
    inbox.vault.edit("value: text", "value: text, ctiy: text")
    assert "lacks 'ctiy'" in inbox.take().summary.stopped


@pytest.mark.parametrize("ending", ["csv", "jsonl.gz"])
def test_a_snapshot_in_which_a_filled_column_has_gone_empty_is_held(tmp_path, ending):
    def snapshot(value):
        if ending == "csv":
            return "id,value\n" + "".join(f"{id},{value or ''}\n" for id in range(20))
        return gzip.compress(lines(*(row(id, value) if value else {"id": id} for id in range(20))).encode())

    inbox = Inbox(tmp_path).take(
        {f"2026-01-0{n}.{ending}": snapshot(value) for n, value in ((1, "a"), (2, None), (3, None))}
    )
    assert "column 'value' was filled" in inbox.problem
    assert (inbox.follow("accept", "01-02").problem, inbox.current()[0]) == ("", ("0", None))


@pytest.mark.parametrize("error", [duckdb.BinderException, duckdb.ConversionException, StopIteration])
def test_a_fault_of_the_product_holds_no_file_and_stops_no_other_source(tmp_path, monkeypatch, error):
    def failing(typing):
        if typing.source.name == "a":
            raise error("Could not convert 'Secret'")
        return run(typing)

    source = "{kind: changes, key: [id], columns: {id: text}}"
    vault, run = Sandbox(tmp_path, f"sources: {{a: {source}, b: {source}}}"), rows._Typing.run
    for name in "ab":
        vault.drop(f"{name}/2026-01-01.csv", "id\n1\n")
    with monkeypatch.context() as patched:
        patched.setattr(rows._Typing, "run", failing)
        outcome = vault.run(["source/a", "source/b"], succeeds=False)
    assert "not of a file" in outcome.error
    assert "Secret" not in outcome.error
    assert outcome.materialised == ["source/b"]
    assert vault.run(["source/a"]).metadata["source/a"]["rows_added"] == 1
