"""Change feeds, to the change list. The samples follow each tool's documentation, and land shuffled over three runs."""

import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from vault_assets_tests.harness import Sandbox, day
from vault_assets_tests.intake.events import MS, lines

pytestmark = [pytest.mark.conformance, pytest.mark.slow]

OWN = 'columns: {id: integer, name: text, born: date, price: "decimal(8,2)"}'
SCALED = OWN.replace('"decimal(8,2)"', '{type: "decimal(8,2)", scale: 2}')
OP = "deleted_when: {column: op, values: [D]}"
MODEL = f"""
sources:
  debezium: {{kind: changes, feed: debezium, key: [id], {SCALED}}}
  wrapped: {{kind: changes, feed: debezium, key: [id], columns: {{id: integer, at: timestamp, price: "decimal(8,2)"}}}}
  airbyte: {{kind: changes, feed: airbyte, key: [id], {OWN}}}
  dms: {{kind: changes, feed: dms, key: [id], {OWN}}}
  fivetran:
    kind: changes
    key: [id]
    time: synced
    deleted_when: {{column: deleted, values: [true]}}
    columns:
      id: integer
      name: text
      synced: {{type: timestamp, header: _fivetran_synced}}
      deleted: {{type: boolean, header: _fivetran_deleted}}
  ordered:
    {{kind: changes, key: [id], time: at, sequence: [lsn], {OP},
      columns: {{id: integer, name: text, at: timestamp, lsn: integer, op: text}}}}
  partial: {{kind: changes, key: [id], keep_when: {{values: [same], missing: true}},
            columns: {{id: integer, name: text, n: integer}}}}
  renamed: {{kind: changes, key: [id], previous_key: [old], columns: {{id: integer, old: integer, name: text}}}}
  unwrapped:
    kind: changes
    key: [id]
    where: "name <> 'test'"
    columns:
      envelope: {{type: text, store: false}}
      id: {{type: integer, sql: "envelope ->> 'id'"}}
      name: {{type: text, sql: "envelope ->> 'name'"}}
"""


def event(op, hour, lsn, after=None, before=None):
    source = {"connector": "postgresql", "ts_ms": MS + hour * 3600_000, "lsn": lsn, "table": "t"}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": MS + 86400_000}


def row(id, name):
    return {"id": id, "name": name, "born": 20458, "price": "MDk="}


def wrapped(payload):
    fields = [
        {"type": "int32", "field": "id"},
        {"type": "int64", "name": "io.debezium.time.MicroTimestamp", "field": "at"},
        {
            "type": "bytes",
            "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": {"scale": "1"},
            "field": "price",
        },
    ]
    return {
        "schema": {"type": "struct", "fields": [{"type": "struct", "fields": fields, "field": "after"}]},
        "payload": payload,
    }


def airbyte(id, name, hour, deleted=None):
    data = {"id": id, "name": name, "born": "2026-01-05", "price": 1.234e1, "_ab_cdc_lsn": 100.0 + hour}
    data |= {"_ab_cdc_updated_at": f"2026-01-05T{10 + hour}:00:00Z", "_ab_cdc_deleted_at": deleted}
    return {
        "_airbyte_raw_id": "x",
        "_airbyte_extracted_at": MS + 86400_000,
        "_airbyte_meta": {"changes": []},
        "_airbyte_data": data,
    }


FILES = {
    "debezium/t+0+0000000000.json": lines(
        event("r", 0, 1, row(1, "long")), event("r", 0, 1, row(2, "b")), event("r", 0, 1, row(3, "c"))
    ),
    "debezium/t+0+0000000003.json": lines(
        event("u", 1, 2, row(1, "__debezium_unavailable_value") | {"price": "/w=="}),
        event("c", 1, 4, row(2, "back")),
        event("d", 1, 3, before={"id": 2, "name": "", "born": 0, "price": None}),
        None,
    ),
    "debezium/t+0+0000000007.json": lines(event("t", 2, 5), event("c", 2, 6, row(3, "after"))),
    "wrapped/a.jsonl": lines(
        wrapped(event("c", 0, 1, {"id": 1, "at": 5, "price": "MDk="})), {"schema": None, "payload": None}
    ),
    "airbyte/2026_01_06_1767693600000_0.jsonl": lines(airbyte(1, "a", 0), airbyte(2, "b", 0)),
    "airbyte/2026_01_06_1767697200000_0.jsonl": lines(airbyte(1, "A", 1), airbyte(2, None, 2, "2026-01-05T12:00:00Z")),
    "airbyte/2026_01_06_1767700800000_0.csv": "_airbyte_raw_id,_airbyte_extracted_at,id,name,born,price\n"
    "x,1767700800000,3,flat,,\n",
    "dms/LOAD00000001.csv": "1,a,2026-01-05,1.234e1\n2,b,,\n",
    "dms/20260105-110000123.csv": "U,1,A,2026-01-05,12.34\nI,3,c,,\n",
    "dms/2026/01/05/20260105-120000000.csv": "D,2,,,\n",
    "fivetran/2026-01-05.csv": "id,name,_fivetran_synced,_fivetran_deleted\n1,a,2026-01-05T10:00:00Z,false\n",
    "fivetran/2026-01-06.csv": "id,name,_fivetran_synced,_fivetran_deleted\n1,a,2026-01-06T10:00:00Z,true\n",
    "ordered/2026-01-05.csv": "id,name,at,lsn,op\n1,,2026-01-05 10:00,701,D\n1,a,2026-01-05 10:00,700,I\n",
    "partial/2026-01-01.jsonl": lines({"id": 1, "name": "first", "n": 1}),
    "partial/2026-01-02.jsonl": lines({"id": 1, "name": "long", "n": 2}),
    "partial/2026-01-03.jsonl": lines({"id": 1, "name": "same", "n": 3}, {"id": 1, "n": 4}, {"id": 1, "name": None}),
    "renamed/2026-01-01.csv": "id,old,name\n1,,a\n2,1,a\n2,2,b\n",
    "unwrapped/2026-01-01.jsonl": lines(
        {"envelope": {"id": 1, "name": "a", "sent": 1}}, {"envelope": {"id": 2, "name": "test"}}
    ),
    "unwrapped/2026-01-02.jsonl": lines({"envelope": {"id": 1, "name": "a", "sent": 2}}),
}


@pytest.fixture(scope="module")
def vault(folder):
    vault, names = Sandbox(folder, MODEL), sorted(FILES)
    random.Random(3).shuffle(names)
    names.sort(key=lambda name: name != "dms/20260105-110000123.csv")
    for run in range(3):
        for name in names[run::3]:
            vault.drop(name, FILES[name].encode())
        vault.run(
            [
                f"{table}"
                for source in {name.partition("/")[0] for name in FILES}
                for table in (f"source/{source}", f"stg_{source}_changes")
            ]
        )
    return vault


def changes(vault, source, columns="name"):
    return vault.rows(f"select id, change, {columns} from stg_{source}_changes order by id, ldts, _seq")


def test_debezium(vault):
    assert changes(vault, "debezium", "name, ldts") == [
        (1, "add", "long", day(5, 10)),
        (1, "change", "long", day(5, 11)),
        (1, "delete", "long", day(5, 12)),
        (2, "add", "b", day(5, 10)),
        (2, "delete", "b", day(5, 11)),
        (2, "add", "back", day(5, 11)),
        (2, "delete", "back", day(5, 12)),
        (3, "add", "c", day(5, 10)),
        (3, "delete", "c", day(5, 12)),
        (3, "add", "after", day(5, 12)),
    ]


def test_debeziums_encodings(vault):
    assert [row[2:] for row in changes(vault, "debezium", "born, price")[:2]] == [
        (date(2026, 1, 5), Decimal("123.45")),
        (date(2026, 1, 5), Decimal("-0.01")),
    ]
    assert changes(vault, "wrapped", '"at", price') == [(1, "add", datetime(1970, 1, 1, 0, 0, 0, 5), Decimal("1234.5"))]


def test_airbyte(vault):
    assert changes(vault, "airbyte", "name, ldts") == [
        (1, "add", "a", day(5, 10)),
        (1, "change", "A", day(5, 11)),
        (2, "add", "b", day(5, 10)),
        (2, "delete", "b", day(5, 12)),
        (3, "add", "flat", day(6, 12)),
    ]


def test_dms(vault):
    assert changes(vault, "dms") == [
        (1, "add", "a"),
        (1, "change", "A"),
        (2, "add", "b"),
        (2, "delete", "b"),
        (3, "add", "c"),
    ]


def test_fivetrans_soft_deletes(vault):
    assert changes(vault, "fivetran", "ldts") == [(1, "add", day(5, 10)), (1, "delete", day(6, 10))]


def test_sequence_goes_before_the_line(vault):
    assert changes(vault, "ordered") == [(1, "add", "a"), (1, "delete", "a")]


def test_kept_values_come_from_the_row_before(vault):
    assert [row[2:] for row in changes(vault, "partial", "name, n")] == [
        ("first", 1),
        ("long", 2),
        ("long", 3),
        ("long", 4),
        (None, 4),
    ]


def test_a_previous_key_is_deleted(vault):
    assert changes(vault, "renamed") == [(1, "add", "a"), (1, "delete", "a"), (2, "add", "a"), (2, "change", "b")]


def test_a_new_envelope_is_no_change_and_where_passes_rows_over(vault):
    assert changes(vault, "unwrapped") == [(1, "add", "a")]
