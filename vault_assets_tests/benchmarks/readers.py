"""Taking in, from the landed file or the table to typed rows, beside a library that only reads the same into DuckDB."""

import os
import shutil
import time
from functools import partial
from unittest.mock import patch
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import fastavro
import pandas
import psycopg
from openpyxl import Workbook
from python_calamine import CalamineWorkbook

from vault_assets_tests.benchmarks.measuring import Timing, report, timed_run, typical
from vault_assets_tests.harness import Sandbox
from vault_assets_tests.intake.inbox import Inbox
from vault_assets_tests.servers import postgres

COLUMNS = 'id: integer, name: text, city: text, credit: "decimal(12,2)", born: date'
GERMAN = "* replace (replace(credit::varchar, '.', ',') as credit, strftime(born, '%d.%m.%Y') as born)"
GERMAN_TIMES = GERMAN.replace("%Y", "%Y %H:%M:%S")
DEBEZIUM = """{id: id, name: name, city: city, credit: credit::double, born: born - date '1970-01-01'} as after,
    null as before, {ts_ms: 1767607200000 + id, lsn: id} as source, 'c' as op"""
READ_GERMAN_TIMES = "read_csv({}, decimal_separator = ',', timestampformat = '%d.%m.%Y %H:%M:%S')"
AIRBYTE = """1767607200000 as _airbyte_extracted_at,
    {id: id, name: name, city: city, credit: credit, born: born} as _airbyte_data"""


def rows(count):
    return f"""(
        select id, 'Name ' || hash(id) % 100000 as name, 'City ' || hash(id, 1) % 5000 as city,
            (hash(id, 2) % 1000000 / 100)::decimal(12,2) as credit,
            date '1950-01-01' + (hash(id, 3) % 20000)::int as born
        from range({count}) as keys (id))"""


def timed(work):
    started = time.perf_counter()
    work()
    return Timing(time.perf_counter() - started)


def measure(label, inbox, count, library, alone, repeats):
    def take_in():
        shutil.rmtree(inbox.project.data, ignore_errors=True)
        return timed(inbox.take)

    ours = typical(take_in() for _ in range(repeats))
    assert (inbox.problem, inbox.rows("count(*) over ()")[0]) == ("", (count,))
    report(
        f"Taking in: {label}, {count:,} rows",
        ours,
        library,
        typical(timed(alone) for _ in range(repeats)).own,
        at_most=3,
    )


def into_duckdb(scan):
    return lambda: duckdb.connect().execute(f"set enable_progress_bar = false; create table loaded as from {scan}")


def containers(folder, duck, count, repeats):
    duck.execute(f"copy {rows(count)} to '{folder}/packed.csv'")
    names = ("id", "name", "city", "credit", "born")
    few = duck.execute(f"select columns(*)::varchar from {rows(count // 10)}").fetchall()
    records = [dict(zip(names, row, strict=True)) for row in few]

    def write_zip(path):
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            archive.write(folder / "packed.csv", "a.csv")

    def read_zip(path):
        with ZipFile(path) as archive:
            into_duckdb(f"read_csv('{archive.extract('a.csv', folder)}')")()

    def write_xml(path):
        pandas.DataFrame(records).to_xml(path, index=False, parser="etree")

    def write_avro(path):
        schema = {"type": "record", "name": "row", "fields": [{"name": name, "type": "string"} for name in names]}
        with path.open("wb") as file:
            fastavro.writer(file, schema, records)

    def read_avro(path):
        with path.open("rb") as file:
            list(fastavro.reader(file))

    forms = {
        "zip": (count, write_zip, "zipfile and DuckDB", read_zip),
        "xml": (len(few), write_xml, "pandas", partial(pandas.read_xml, parser="etree")),
        "avro": (len(few), write_avro, "fastavro", read_avro),
    }
    for ending, (size, write, library, read) in forms.items():
        write(path := (inbox := Inbox(folder / ending, COLUMNS, "changes")).drop(f"a.{ending}", ""))
        os.utime(path, (1e9, 1e9))
        measure(f"`.{ending}`", inbox, size, library, partial(read, path), repeats)


def compare(folder, size):
    count, duck = size.rows // 2, duckdb.connect().execute("set enable_progress_bar = false")
    forms = {
        "CSV": ("a.csv", "*", "", "read_csv({})", ""),
        "CSV with decimal commas": ("a.csv", GERMAN, "(delimiter ';')", "read_csv({}, decimal_separator = ',')", ""),
        "CSV with decimal commas and times": ("a.csv", GERMAN_TIMES, "(delimiter ';')", READ_GERMAN_TIMES, ""),
        "JSON Lines": ("a.jsonl", "*", "", "read_json({})", ""),
        "a JSON array": ("a.json", "*", "(array true)", "read_json({})", ""),
        "Parquet": ("a.parquet", "*", "", "read_parquet({})", ""),
        "Debezium": ("a.jsonl", DEBEZIUM, "", "read_json({})", "feed: debezium"),
        "Airbyte": ("a.jsonl", AIRBYTE, "", "read_json({})", "feed: airbyte"),
        "DMS": ("LOAD00000001.csv", "*", "(header false)", "read_csv({})", "feed: dms"),
    }
    for number, (label, (name, columns, options, scan, setting)) in enumerate(forms.items()):
        declared = COLUMNS.replace("date", "timestamp") if "times" in label else COLUMNS
        path = (inbox := Inbox(folder / str(number), declared, "changes", settings=setting)).drop(name, "")
        duck.execute(f"copy (select {columns} from {rows(count)}) to '{path}' {options}")
        os.utime(path, (1e9, 1e9))
        measure(label, inbox, count, "DuckDB", into_duckdb(scan.format(f"'{path}'")), size.repeats)

    containers(folder, duck, count, size.repeats)
    inbox, few = Inbox(folder / "parts", COLUMNS, "changes"), count // 50
    for part in range(parts := min(200, few)):
        path = inbox.drop(f"2026-01-01/{part}.parquet", "")
        duck.execute(f"copy (from {rows(few)} where id % {parts} = {part}) to '{path}'")
        os.utime(path, (1e9, 1e9))
    measure(
        f"{parts} Parquet parts", inbox, few, "DuckDB", into_duckdb(f"read_parquet('{path.parent}/*')"), size.repeats
    )

    inbox, book = Inbox(folder / "excel", COLUMNS, "changes"), Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [("id", "name", "city", "credit", "born"), *duck.execute(f"from {rows(count // 10)}").fetchall()]:
        sheet.append(row)
    book.save(path := inbox.drop("a.xlsx", ""))
    os.utime(path, (1e9, 1e9))
    measure(
        "Excel",
        inbox,
        count // 10,
        "python-calamine",
        lambda: CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python(),
        size.repeats,
    )

    duck.execute(f"copy {rows(count)} to '{folder}/rows.csv' (header false)")
    with postgres() as url, psycopg.connect(url, autocommit=True) as crm, patch.dict(os.environ, CRM_URL=url):
        crm.execute("create table t (id bigint primary key, name text, city text, credit numeric(12,2), born date)")
        with crm.cursor().copy("copy t from stdin (format csv)") as copy:
            copy.write((folder / "rows.csv").read_bytes())
        inbox = Inbox(
            folder / "table", COLUMNS, "changes", settings="table: {url_env: CRM_URL, name: t, loaded_at: born}"
        )

        def copy_out():
            with crm.cursor().copy("copy t to stdout (format csv)") as copy, (folder / "out.csv").open("wb") as file:
                file.writelines(copy)
            into_duckdb(f"read_csv('{folder}/out.csv')")()

        measure("a PostgreSQL table", inbox, count, "`COPY` and DuckDB", copy_out, 1)

    vault = Sandbox(
        folder / "relation", f"sources: {{s: {{kind: snapshot, model: m, key: id, columns: {{{COLUMNS}}}}}}}"
    )
    vault.write("models/m.sql", f"{{{{ config(materialized='table') }}}} from {rows(count)}")
    ours = timed_run(vault, "m,source/s", ["source/s"])
    with vault.connection() as warehouse:
        alone = timed(lambda: warehouse.rows(f"copy m to '{folder}/m.parquet'"))
    report(f"Taking in: a dbt model, {count:,} rows", ours, "DuckDB, to Parquet", alone.own, at_most=3)
