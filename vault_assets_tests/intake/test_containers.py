"""Zip, XML and Avro, and Debezium's other forms."""

import io
import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import fastavro
import pytest

from vault_assets.archive.paths import path_time
from vault_assets.runs.replay import replay
from vault_assets_tests.intake.events import MS, lines
from vault_assets_tests.intake.inbox import Inbox

CSV = "id,value\n1,a\n2,secret\n"
XML = "<rows><row><id>1</id><value>a</value></row><row><id>2</id><value>secret</value></row></rows>"
ROWS = [{"id": "1", "value": "a"}, {"id": "2", "value": "secret"}]


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(name, text)
    return content.getvalue()


def avro(rows, codec="null", **types):
    fields = [{"name": name, "type": type} for name, type in (types or dict.fromkeys(rows[0], "string")).items()]
    fastavro.writer(content := io.BytesIO(), {"type": "record", "name": "row", "fields": fields}, rows, codec)
    return content.getvalue()


SAME = {
    "one.zip": zipped({"export/rows.csv": CSV, "README.txt": "Hello", "__MACOSX/._rows.csv": "", "terms.pdf": ""}),
    "parts.zip": zipped({"part-1.csv": "id,value\n1,a\n", "part-2.csv": "id;value\n2;secret\n"}),
    "climbing.zip": zipped({"/tmp/rows.xml": XML}),
    "plain.xml": XML,
    "spaced.xml": XML.replace("<rows>", '<?xml version="1.0"?>\n<n:rows xmlns:n="urn:n">\n').replace(
        "</rows", "</n:rows"
    ),
    "utf16.xml": ('<?xml version="1.0" encoding="UTF-16"?>' + XML).encode("utf-16"),
    **{f"{codec}.avro": avro(ROWS, codec) for codec in ("null", "deflate", "snappy", "zstandard")},
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_rows_load_and_can_be_erased(tmp_path, name):
    inbox = Inbox(tmp_path, settings="hubs: {person: [id]}")
    inbox.vault.edit("sources:", "hubs: {person: {key: [id]}}\nsources:")
    assert inbox.take({f"2026-01-01 {name}": SAME[name]}).current() == [("1", "a"), ("2", "secret")]
    inbox.vault.erase("person", ["2"])
    assert inbox.take().current() == [("1", "a")]
    [entry] = (archive := inbox.intake.archive).ledger().entries
    assert entry.stored.is_stripped
    assert b"secret" not in archive.fetch(entry.stored, tmp_path).read_bytes()


@pytest.mark.slow
def test_a_replay_reads_each_format(tmp_path):
    inbox = Inbox(tmp_path, kind="events")
    inbox.take(
        {"a.zip": SAME["one.zip"], "b.xml": XML.replace("<id>", "<id>x"), "c.avro": avro([ROWS[0] | {"id": "y"}])}
    )
    replay(inbox.project, inbox.intake.vault, datetime.now(UTC), past := tmp_path / "past.duckdb", print)
    with duckdb.connect(past) as db:
        assert db.sql("select list(id order by id) from stg_s_current").fetchall() == [(["1", "2", "x1", "x2", "y"],)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", SAME["one.zip"][:-30], "not a whole zip file"),
        ("a.zip", zipped({"a.pdf": ""}), "it holds no data file, but 'a.pdf'; set `member`"),
        ("a.zip", zipped({"a.csv": CSV, "b.csv": "id,other\n1,2\n"}), "have different columns; set `member`"),
        ("a.zip", zipped({"2026-01-01.csv": CSV, "2026-01-02.csv": CSV}), "have different dates"),
        ("a.zip", zipped({"a.zip": SAME["one.zip"]}), "packed twice"),
        ("a.xml", XML[:-4], "line 1: it is not well-formed XML"),
        ("a.xml", '<!DOCTYPE r [<!ENTITY e SYSTEM "vault.yml">]>' + XML.replace("secret", "&e;"), "declares entities"),
        ("a.xml", "<a>" * 5000 + "</a>" * 5000, "nested deeper than the limit"),
        ("a.xml", f"<r><old>{XML}</old><new>{XML}</new></r>", "new.rows.row, old.rows.row could each be the rows"),
        ("a.avro", SAME["deflate.avro"][:-20], "not a whole Avro file"),
        ("a.avro", CSV, "not a whole Avro file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_that_cannot_be_read_is_held_with_its_cause(tmp_path, name, content, cause):
    assert cause in Inbox(tmp_path).take({name: content}).problem


def test_member_picks_among_a_zips_files(tmp_path):
    inbox = Inbox(tmp_path, settings="format: {member: 'rows*.dat'}")
    assert len(inbox.take({"a.zip": zipped({"x/rows_1.dat": CSV, "other.csv": "a\n1\n"})}).current()) == 2


@pytest.mark.parametrize("records", ["", "format: {records: orders.order}", "format: {records: export.orders.order}"])
def test_xml_attributes_nested_fields_a_single_record_and_a_quiet_day(tmp_path, records):
    columns = """id: {type: integer, header: '@id'}, price: 'decimal(9,3)', unit: {type: text, header: price.@unit},
        city: {type: text, header: to.city}, note: text, day: {type: date, header: $.@day}"""
    order = '<order id="7"><price unit="EUR">1.250</price><to><city>Ely</city></to><note nil="true"/></order>'
    inbox = Inbox(tmp_path, columns, "changes", settings=records)
    document = '<export day="2026-01-01"><orders>{}</orders></export>'
    inbox.take({"2026-01-01.xml": document.format(order), "2026-01-02.xml": document.format("")})
    assert (inbox.problem, inbox.rows()) == ("", [(7, Decimal("1.25"), "EUR", "Ely", None, date(2026, 1, 1))])


def test_a_wrong_path_to_xml_records_is_no_quiet_day(tmp_path):
    inbox = Inbox(tmp_path, kind="changes", settings="format: {records: rwo}")
    assert "it has no element 'rwo' there, but row" in inbox.take({"a.xml": XML}).problem


def test_avros_logical_types_keep_their_values(tmp_path):
    types = {
        "id": "long",
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 3},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "blob": ["null", "bytes"],
    }
    row = {"id": 2**62, "price": Decimal("12345678901234567890.125"), "at": datetime(2026, 1, 5, 1, 2, 3, 4, UTC)}
    inbox = Inbox(tmp_path, "id: integer, price: 'decimal(30,3)', at: timestamp, blob: text", settings="timezone: CET")
    inbox.take({"a.avro": avro([row | {"blob": None}, row | {"id": 1, "blob": b"\xff"}], **types)})
    assert inbox.rows() == [(2**62, row["price"], row["at"].replace(tzinfo=None), None)]
    assert len(inbox.rejects()) == 1


FLATTENED = [
    {"id": "1", "value": "new", "__op": "u", "__source_ts_ms": MS, "__lsn": 9, "__deleted": "false"},
    {"id": "1", "value": "old", "__op": "c", "__source_ts_ms": MS + 5, "__lsn": 8, "__deleted": "false"},
    {"id": "2", "value": "a", "__op": "r", "__source_ts_ms": MS, "__lsn": 1, "__deleted": "false"},
    {"id": "2", "value": None, "__op": "d", "__source_ts_ms": MS, "__lsn": 7, "__deleted": "true"},
]


@pytest.mark.parametrize("form", ["bare", "wrapped", "only deleted", "parquet"])
def test_flattened_debezium_events(tmp_path, form):
    name, content = "t+0+1850000000.json", lines(*FLATTENED)
    if form == "wrapped":
        content = lines(*({"schema": {"fields": []}, "payload": each} for each in FLATTENED))
    elif form == "only deleted":
        in_order = sorted(FLATTENED, key=lambda each: each["__lsn"])
        content = lines(*({key: each[key] for key in ("id", "value", "__deleted")} for each in in_order))
    elif form == "parquet":
        (tmp_path / "a.json").write_text(json.dumps(FLATTENED))
        duckdb.sql(f"copy (from '{tmp_path}/a.json') to '{tmp_path}/a.parquet'")
        name, content = "a.parquet", (tmp_path / "a.parquet").read_bytes()
    inbox = Inbox(tmp_path / "vault", kind="changes", settings="feed: debezium").take({name: content})
    assert (inbox.problem, inbox.current()) == ("", [("1", "new")])


def test_a_kafka_offset_is_no_time():
    assert [
        path_time(f"{folder}t+0+{offset}.json") for folder in ("", "2026/01/05/") for offset in (1850000000, 20260101)
    ] == [
        None,
        None,
        datetime(2026, 1, 5),
        datetime(2026, 1, 5),
    ]
