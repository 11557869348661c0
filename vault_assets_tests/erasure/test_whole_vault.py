"""After an erasure and one run, the person is in nothing that the product keeps, and everyone else is as before."""

import gzip
import json
import os
import signal
import zipfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from unittest.mock import patch

import duckdb
import pytest
from backports import zstd

from vault_assets import VaultError
from vault_assets.archive.store import Archive
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import Sandbox, day, on_postgres, on_trino
from vault_assets_tests.intake.test_formats import workbook
from vault_assets_tests.runs.test_faults import in_a_process

pytestmark = pytest.mark.slow

MODEL = """
sources:
  people: {kind: snapshot, key: [id], columns: {id: text, name: text, n: double}, hubs: {person: [id]}}
  orders:
    kind: changes
    feed: debezium
    key: [number]
    columns: {number: integer, buyer: text, note: text}
    hubs: {order: [number], buyer: {hub: person, columns: [buyer]}}
  invoices:
    kind: events
    key: [number]
    columns: {number: integer, payer: text, address: text, total: integer}
    hubs: {person: [payer]}
    on_erase: {keep: [total]}
hubs: {person: {key: [id]}, order: {key: [number]}}
links: {sale: {between: [order, buyer], sources: [orders], effectivity: true}}
satellites:
  name: {parent: person, source: people, columns: all}
  note: {parent: order, source: orders, columns: [note]}
publish: [names]
"""
NAMES = """
{{ config(materialized='incremental') }}
select name from {{ ref('sat_name') }} {% if is_incremental() %}except select name from {{ this }}{% endif %}
"""
SECRET = "Zq7x"
"""In every value of the person's, and in no other."""
HER = f"{SECRET}key"
PADDING = "".join(f"p{n},{n * 7919 % 10007:x}{n * 104729 % 99991:x} and more,1,\n" for n in range(3000))


def order(op, hour, after=None, before=None):
    return (
        json.dumps({"op": op, "after": after, "before": before, "source": {"ts_ms": 1767607200000 + hour * 3600_000}})
        + "\n"
    )


def sale(number, buyer, note):
    return {"number": number, "buyer": buyer, "note": note}


def people(name="Bo"):
    return f'id,name,n,mail\n{HER},{SECRET}name,"0,5",{SECRET}mail\nbo,{name},"1,234",b\n{PADDING}'


def deliver(vault):
    duckdb.sql(f"from (values (2, '{HER}', '{SECRET}street', 20)) t(number, payer, address, total)").to_parquet(
        str(vault.folder / "made")
    )
    files = {
        "people/2026-01-01.csv": people(),
        "people/2026-01-02.csv": people("Bob"),
        "people/2026-01-03.csv.gz": gzip.compress(
            people("Bob").replace('"0,5"', f"{SECRET}bad").replace('"1,234"', "2").encode()
        ),
        "people/2026-01-04.csv": f"id,name,n\n{HER},{SECRET}held,1\n",
        "orders/a.jsonl": order("c", 0, sale(1, HER, f"{SECRET}note"))
        + order("u", 1, sale(1, HER, f"{SECRET}more"))
        + order("u", 1.5, sale(1, "__debezium_unavailable_value", "__debezium_unavailable_value"))
        + order("d", 2, before=sale(1, HER, f"{SECRET}more"))
        + order("c", 0, sale(2, "bo", "first"))
        + order("u", 1, sale(2, HER, f"{SECRET}hers"))
        + order("u", 2, sale(2, "bo", "again"), before=sale(2, HER, f"{SECRET}hers")),
        "invoices/2026-01-01.xlsx": workbook(
            A=[["number", "payer", "address", "total"], [1, HER, f"{SECRET}road", 10], [3, "bo", "lane", 30]]
        ),
        "invoices/2026-01-02.parquet": (vault.folder / "made").read_bytes(),
    }
    for name, content in files.items():
        vault.drop(name, content if isinstance(content, bytes) else content.encode())


def contents(path):
    """The file's bytes, and what it unpacks to."""
    yield (content := path.read_bytes())
    if content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    elif content.startswith(b"PK"):
        yield from map((archive := zipfile.ZipFile(path)).read, archive.namelist())
    elif content.startswith(b"PAR1"):
        yield str(duckdb.read_parquet(str(path)).fetchall()).encode()
    elif content[8:12] == b"DUCK":
        with duckdb.connect(path, read_only=True) as db:
            for schema, table in db.sql("select schema_name, table_name from duckdb_tables()").fetchall():
                yield str(db.sql(f'from "{schema}"."{table}"').fetchall()).encode()
    elif content.startswith(b"\x28\xb5\x2f\xfd") and path.parent.name != "files":
        yield zstd.decompress(content)


def traces(vault, sources=("people", "orders", "invoices")):
    found = [path for name in ("data", "target", "logs") for path in (vault.root / name).rglob("*") if path.is_file()]
    for source in sources:
        ledger = (archive := Archive(vault.project, source)).ledger()
        assert set(archive.files.files()) == {name for entry in ledger.entries for name in entry.stored.objects}
        for entry in ledger.entries:
            (copy := vault.folder / f"unpacked {source} {entry.number}").write_bytes(
                archive.fetch(entry.stored, vault.folder).read_bytes()
            )
            found.append(copy)
    return [path.name for path in found if any(SECRET.encode() in content for content in contents(path))]


def others(vault):
    return [
        vault.rows("select id, name, n, change, ldts from stg_people_changes where id not like 'Z%' order by id, ldts"),
        vault.rows("""
            select sat.ldts, is_deleted from sat_sale_effectivity sat
            join link_sale link on link.hk_sale = sat.hk_sale join hub_person hub on hub.hk_person = link.hk_buyer
            where id = 'bo' order by 1"""),
    ]


@pytest.fixture(scope="module")
def loaded(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("models/marts/names.sql", NAMES)
    vault.drop("people/2026-01-01.csv", people().replace(f"{SECRET}name", f"{SECRET}typo").encode())
    vault.run(["source/people"])
    deliver(vault)
    assert "2026-01-04.csv is held" in vault.run(succeeds=False).error
    return vault


def test_nothing_is_left_and_nothing_comes_back(vault):
    before = others(vault)
    assert {"published.duckdb", "warehouse.duckdb", "unpacked people 2"} <= set(traces(vault))
    counted = vault.command("vault", "erase", "person", HER).stdout
    assert counted.splitlines()[1:4] == ["people\t5\t5\t0\t0", "orders\t1\t0\t3\t2", "invoices\t2\t0\t2\t0"]
    assert "orders: 1 partial update(s) of their rows do not repeat the key" in counted
    assert "people: in other people's rows, these fields stay unsearched: mail" in counted
    assert "does not reach: landing files" in vault.command("vault", "erase", "person", HER, "--yes").stdout
    assert "an erasure is not finished" in vault.command("vault", "status").stdout
    vault.decide("withdraw", "people/2026-01-04.csv")
    ticker = Ticker(vault)
    ticker.load()
    assert (traces(vault), others(vault), ticker.tick()) == ([], before, None)
    assert vault.rows("select number, payer, address, total from stg_invoices_current order by 1") == [
        (1, None, None, 10),
        (2, None, None, 20),
        (3, "bo", "lane", 30),
    ]
    assert vault.rows("select distinct buyer, note from stg_orders_changes where number = 1") == [(None, None)]
    assert vault.command("vault", "status").returncode == 0

    vault.drop("people/2026-01-05.csv", people("Robert").encode())
    vault.drop("orders/b.jsonl", order("u", 3, sale(1, HER, f"{SECRET}later")).encode())
    vault.drop("invoices/2026-01-03.csv", f"number,payer,address,total\n4,{HER},é,1\n".encode("cp1252"))
    assert "cannot be searched for erased people" in ticker.load(succeeds=False).error
    assert (traces(vault), ticker.tick()) == ([], None)
    assert vault.rows("select name, n from stg_people_current where id = 'bo'") == [("Robert", 1.234)]

    tables = vault.tables()
    vault.forget_all_but_the_archive()
    vault.run()
    assert vault.tables() == tables


@pytest.mark.conformance
def test_every_engine_forgets(tmp_path):
    vault = Sandbox(
        tmp_path,
        "sources: {s: {kind: changes, key: [id], columns: {id: text}, hubs: {person: [id]}}}\n"
        "hubs: {person: {key: [id]}}",
    )
    vault.drop("s/2026-01-01.csv", f"id\n{HER}\nbo\ncy\ndi\n")
    vault.run()
    vault.write("keys.csv", f"\ufeff{HER}\r\n cy \r\n\r\n".encode())
    assert vault.command("vault", "erase", "person", "--from-file", "dbt_project/keys.csv", "--yes").returncode == 0
    vault.run()
    assert vault.column("select id from hub_person where id is not null order by 1") == ["bo", "di"]
    if on_trino():
        assert vault.value('select count(*) from "hub_person$snapshots"') == 1
    if on_postgres():
        table = vault.value(f"select max(rows_table) from {vault.schema}_files.copied")
        assert vault.column(f"select id from {vault.schema}_files.{table} order by 1") == ["bo", "di"]


def test_a_source_that_gets_the_hub_later_is_erased_then(tmp_path):
    vault = Sandbox(
        tmp_path,
        """
        sources:
          people: {kind: changes, key: [id], columns: {id: text}, hubs: {person: [id]}}
          notes: {kind: changes, key: [id], columns: {id: text, note: text}}
        hubs: {person: {key: [id]}}
        publish: [notes]""",
    )
    vault.write(
        "models/marts/notes.sql",
        "{{ config(materialized='incremental', unique_key='id') }} select id, note from {{ ref('stg_notes_current') }}",
    )
    vault.drop("people/2026-01-01.csv", f"id\n{HER}\n")
    vault.drop("notes/2026-01-01.csv", f"id,note\n{HER},{SECRET}\nbo,b\n")
    vault.run()
    vault.erase("person", [HER])
    assert "it may hold erased rows" in vault.command("vault", "plan").stdout
    vault.run()
    vault.edit("note: text}", "note: text}, hubs: {person: [id]}")
    vault.run()
    assert (vault.rows("from notes"), traces(vault, ["people", "notes"])) == ([("bo", "b")], [])


def test_an_unknown_key_changes_nothing(vault):
    before = {path: path.read_bytes() for path in (vault.project.data / "archive").rglob("*") if path.is_file()}
    with pytest.raises(VaultError, match="No archived row has the person key 'nobody'"):
        vault.erase("person", [HER], ["nobody"])
    assert {path: path.read_bytes() for path in (vault.project.data / "archive").rglob("*") if path.is_file()} == before


def test_a_file_that_cannot_be_read_is_named_until_it_is_given_up(vault):
    vault.drop("people/2026-01-06.csv", f"id,name,n\n{HER},é,1\n".encode("cp1252"))
    vault.run(["source/people"], succeeds=False)
    [unread] = vault.erase("person", [HER]).unread
    assert "2026-01-06.csv cannot be read" in unread
    assert unread.partition(": ")[2] in vault.command("vault", "status").stdout
    vault.decide("withdraw", "people/2026-01-06.csv")
    vault.run(succeeds=False)
    assert traces(vault) == []


def erase_until(vault, last_step):
    numbers, replace = count(1), os.replace

    def rename(draft, path):
        if Path(path).is_relative_to(vault.project.data / "archive") and next(numbers) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(draft, path)

    with patch("os.replace", rename):
        vault.erase("person", [HER])


@pytest.mark.parametrize("step", [2, 9, 10, 14])
def test_the_next_run_finishes_a_killed_erasure(vault, step):
    before = others(vault)
    assert in_a_process(erase_until, vault, step) == -signal.SIGKILL
    if not (vault.project.data / "archive/erasures.json").exists():  # nothing was changed, so the officer starts again
        vault.erase("person", [HER])
    vault.run(succeeds=False)
    assert (traces(vault), others(vault)) == ([], before)


def test_a_replay_has_what_was_known_then_and_history_marks_what_was_replaced(vault):
    then = datetime.now(UTC)
    vault.drop("people/2026-01-02.csv", people("Bobby").encode())
    vault.decide("withdraw", "invoices/2026-01-01.xlsx")
    vault.run(succeeds=False)
    history = vault.command("vault", "history", "person", "bo").stdout
    assert "by people/2026-01-02.csv): name 'Bob'\tpeople/2026-01-02.csv" in history
    assert "no longer so (withdrawn at" in history

    vault.erase("person", [HER])
    files = {path: path.stat().st_mtime_ns for path in vault.root.rglob("*")}
    done = vault.command("vault", "replay", "--known-at", then.isoformat(), "--into", "temp.v1.duckdb")
    assert (done.returncode, {path: path.stat().st_mtime_ns for path in vault.root.rglob("*")}) == (0, files), (
        done.stderr
    )
    with duckdb.connect(vault.folder / "temp.v1.duckdb") as past:
        assert past.sql(f"select name from stg_people_history where id = 'bo' and ldts = '{day(2)}'").fetchall() == [
            ("Bob",)
        ]
        assert past.sql("select count(*) from stg_invoices_current").fetchall() == [(3,)]
        assert past.sql(f"select count(*) from names where name like '{SECRET}%' or name = 'Bobby'").fetchall() == [
            (0,)
        ]
    assert (
        "exists already"
        in vault.command("vault", "replay", "--known-at", "2026-01-01", "--into", "temp.v1.duckdb").stderr
    )
