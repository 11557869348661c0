"""A small warehouse on PostgreSQL, beside the real AutomateDV: two hubs, a link, three satellites and a daily PIT.

AUTOMATE_DV_PACKAGES names a folder with the packages automate_dv and dbt_utils. Without it, `dbt deps` fetches them.
"""

import os
import shutil
import time
from unittest.mock import patch

import duckdb
import psycopg

from vault_assets_tests.benchmarks.measuring import report, timed_command, timed_run, write_files
from vault_assets_tests.benchmarks.pit import SERVER_SETTINGS
from vault_assets_tests.harness import BIN, Sandbox
from vault_assets_tests.servers import as_variables, postgres

DAYS = 4
MODEL = """
sources:
  customers:
    kind: snapshot
    key: [id]
    columns: {id: integer, name: text, city: text, credit: "decimal(12,2)"}
    hubs: {customer: [id]}
  orders:
    kind: events
    key: [id]
    columns: {id: integer, buyer: integer, total: "decimal(12,2)"}
    hubs: {order: [id], customer: [buyer]}
hubs: {customer: {key: [customer_id]}, order: {key: [order_id]}}
links: {purchase: {between: [order, customer], sources: [orders]}}
satellites:
  details: {parent: customer, source: customers, columns: [name, city]}
  credit: {parent: customer, source: customers, columns: [credit]}
  order: {parent: order, source: orders, columns: [total]}
snapshots: {daily: {model: days, column: day}}
pits: {customer: {parent: customer, snapshots: daily, satellites: [details, credit]}}
"""
RAW_TABLES = {
    "customers": "customer_id bigint, name text, city text, credit numeric(12,2)",
    "orders": "order_id bigint, customer_id bigint, total numeric(12,2)",
}
COMPARED = ("hub_customer", "hub_order", "link_purchase", "sat_details", "sat_credit", "sat_order")


def model(macro, materialized="incremental", **arguments):
    if macro in ("hub", "link", "sat"):
        arguments |= {"src_ldts": "ldts", "src_source": "rsrc"}
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"{{{{ config(materialized='{materialized}') }}}} {{{{ automate_dv.{macro}({listed}) }}}}"


def stage(source, hashed, **payloads):
    hashed |= {f"{name}_diff": {"is_hashdiff": True, "columns": columns} for name, columns in payloads.items()}
    derived = {"ldts": "(select max(as_of_date) from peer.days)", "rsrc": f"!{source}"}
    return model("stage", "view", source_model={"raw": source}, derived_columns=derived, hashed_columns=hashed)


def satellite(name, hub, source, payload):
    hashdiff = {"source_column": f"{name}_diff", "alias": "hashdiff"}
    return model("sat", src_pk=f"hk_{hub}", src_hashdiff=hashdiff, src_payload=payload, source_model=f"stg_{source}")


POINTERS = {"pk": {"pk": "hk_customer"}, "ldts": {"ldts": "ldts"}}
MODELS = {
    "stg_customers": stage("customers", {"hk_customer": "customer_id"}, details=["name", "city"], credit=["credit"]),
    "stg_orders": stage(
        "orders",
        {"hk_order": "order_id", "hk_customer": "customer_id", "hk_purchase": ["order_id", "customer_id"]},
        order=["total"],
    ),
    "hub_customer": model(
        "hub", src_pk="hk_customer", src_nk="customer_id", source_model=["stg_customers", "stg_orders"]
    ),
    "hub_order": model("hub", src_pk="hk_order", src_nk="order_id", source_model="stg_orders"),
    "link_purchase": model("link", src_pk="hk_purchase", src_fk=["hk_order", "hk_customer"], source_model="stg_orders"),
    "sat_details": satellite("details", "customer", "customers", ["name", "city"]),
    "sat_credit": satellite("credit", "customer", "customers", ["credit"]),
    "sat_order": satellite("order", "order", "orders", ["total"]),
    "pit_customer": "-- depends_on: {{ ref('sat_details') }} {{ ref('sat_credit') }} {{ ref('stg_customers') }}\n"
    + model(
        "pit",
        "pit_incremental",
        source_model="hub_customer",
        src_pk="hk_customer",
        src_ldts="ldts",
        as_of_dates_table={"raw": "days"},
        satellites={"sat_details": POINTERS, "sat_credit": POINTERS},
        stage_tables_ldts={"stg_customers": "ldts"},
    ),
}
PEER = {f"models/{name}.sql": sql for name, sql in MODELS.items()} | {
    "dbt_project.yml": "name: peer\nprofile: peer\nflags: {send_anonymous_usage_stats: false}",
    "models/sources.yml": """sources: [{name: raw, schema: peer,
        tables: [{name: customers}, {name: orders}, {name: days}]}]""",
    "profiles.yml": """peer: {outputs: {postgres: {type: postgres, host: 127.0.0.1, schema: peer, threads: 2,
        port: "{{ env_var('PGPORT') | int }}", dbname: "{{ env_var('PGDATABASE') }}",
        user: "{{ env_var('PGUSER') }}", password: "{{ env_var('PGPASSWORD') }}"}}}""",
}


def install_peer(folder):
    write_files(folder, PEER)
    if packages := os.environ.get("AUTOMATE_DV_PACKAGES"):
        shutil.copytree(packages, folder / "dbt_packages")
    else:
        write_files(folder, {"packages.yml": "packages: [{package: Datavault-UK/automate_dv, version: 0.11.5}]"})
        timed_command(folder, BIN / "dbt", "deps")


def deliver(vault, customers, day):
    """Each day 1% of the customers get a new credit, and there is a new order for every twentieth."""
    changes = " + ".join(["0", *(f"(hash(id * 100 + {each}) % 100 = 0)::int" for each in range(2, day + 1))])
    queries = {
        "customers": f"""
            select id, 'Name ' || hash(id) % 100000 as name, 'City ' || hash(id, 1) % 5000 as city,
                ((hash(id, 2) % 1000000 + {changes}) / 100)::decimal(12,2) as credit
            from range({customers}) as keys (id)""",
        "orders": f"""
            select id, hash(id) % {customers} as buyer, (hash(id, 1) % 10000 / 100)::decimal(12,2) as total
            from range({(day - 1) * customers // 20}, {day * customers // 20}) as keys (id)""",
    }
    paths = {source: vault.drop(f"{source}/2026-01-0{day}.csv", "") for source in queries}
    for source, path in paths.items():
        duckdb.sql(queries[source]).to_csv(str(path))
        os.utime(path, (0, 0))
    return paths


def load_by_peer(folder, server, paths, day):
    started = time.perf_counter()
    server.execute(f"insert into peer.days values ('2026-01-0{day}')")
    for source, path in paths.items():
        server.execute(f"truncate peer.{source}")
        with server.cursor().copy(f"copy peer.{source} from stdin (format csv, header)") as copy:
            copy.write(path.read_bytes())
        server.execute(f"analyze peer.{source}, peer.days")
    timed_command(folder, BIN / "dbt", "run")
    return time.perf_counter() - started


def compare(folder, size):
    install_peer(peer := folder / "peer")
    with (
        postgres(SERVER_SETTINGS) as url,
        patch.dict(os.environ, as_variables(url), DBT_TARGET="postgres"),
        psycopg.connect(url, autocommit=True) as server,
    ):
        vault, days = Sandbox(folder / "vault", MODEL), []
        vault.write("models/days.sql", "select distinct delivered_at as day from {{ ref('deliveries') }}")
        server.execute("create schema peer; create table peer.days (as_of_date timestamp)")
        for name, columns in RAW_TABLES.items():
            server.execute(f"create table peer.{name} ({columns})")
        for day in range(1, DAYS + 1):
            paths = deliver(vault, 10 * size.keys, day)
            days.append((timed_run(vault), load_by_peer(peer, server, paths, day)))
        assert vault.value("select count(distinct sdts) from pit_customer") == DAYS
        for table in COMPARED:
            ours = vault.value(f"select count(*) from {table} where rsrc <> 'SYSTEM'")
            assert ours == vault.value(f"select count(*) from peer.{table}"), table
    label = f"On PostgreSQL: a warehouse of {10 * size.keys:,} customers"
    report(f"{label}, first day", days[0][0], "AutomateDV", days[0][1], at_most=1)
    report(f"{label}, fourth day", days[-1][0], "AutomateDV", days[-1][1], faster=3)
