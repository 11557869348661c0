"""A dimension and a fact, beside the same two tables as plain dbt `table` models on the same vault."""

import os

import duckdb

from vault_assets_tests.benchmarks.measuring import assert_same_rows, report, timed_run, typical
from vault_assets_tests.harness import Sandbox

MODEL = """
sources:
  customers: {kind: changes, key: [id], columns: {id: integer, city: text}, hubs: {customer: [id]}}
  orders:
    kind: changes
    key: [id]
    columns: {id: integer, buyer: integer, placed_at: timestamp, total: "decimal(12,2)"}
    hubs: {customer: [buyer]}
hubs: {customer: {key: [customer_id]}}
satellites: {details: {parent: customer, source: customers, columns: all}}
dimensions: {customer: {parent: customer, satellites: [details]}}
facts: {orders: {source: orders, at: placed_at, columns: [total], dimensions: {customer: customer}}}
"""
PLAIN = {
    "plain_dim": """
        select md5(sat.hk_customer::varchar || sat.ldts::varchar)::uuid as hk_customer_v, hub.customer_id,
            sat.city as details_city, sat.ldts as valid_from,
            lead(sat.ldts, 1, timestamp '9999-12-31') over (partition by sat.hk_customer order by sat.ldts) as valid_to
        from {{ ref('sat_details') }} as sat join {{ ref('hub_customer') }} as hub using (hk_customer)""",
    "plain_fct": """
        select orders.id, orders.placed_at, orders.total, dim.hk_customer_v
        from {{ ref('stg_orders_current') }} as orders
        left join {{ ref('plain_dim') }} as dim on dim.customer_id = orders.buyer::varchar
            and dim.valid_from <= orders.placed_at and orders.placed_at < dim.valid_to""",
}
OURS = ["dim_customer", "fct_orders"]


def deliver(vault, facts, day):
    """After the first day, 1% of the customers move, and 1% more orders come."""
    customers, first = facts // 10, 0 if day == 1 else facts + (day - 2) * facts // 100
    queries = {
        "customers": f"""
            select id, 'City ' || hash(id, {day}) % 5000 as city from range({customers}) as keys (id)
            where {day} = 1 or hash(id * 100 + {day}) % 100 = 0""",
        "orders": f"""
            select id, (hash(id) % {customers})::bigint as buyer, (hash(id, 1) % 10000 / 100)::decimal(12,2) as total,
                timestamp '2026-01-{day:02}' + to_seconds(id % 86400) as placed_at
            from range({first}, {facts + (day - 1) * facts // 100}) as keys (id)""",
    }
    for source, query in queries.items():
        duckdb.sql(query).to_parquet(str(path := vault.drop(f"{source}/2026-01-{day:02}.parquet", b"")))
        os.utime(path, (0, 0))


def compare(folder, size):
    vault, facts, days = Sandbox(folder, MODEL), 5 * size.rows, []
    for name, sql in PLAIN.items():
        vault.write(f"models/{name}.sql", "{{ config(materialized='table') }}" + sql)
    for day in range(1, 2 + size.repeats):
        deliver(vault, facts, day)
        ours = timed_run(vault, "*fct_orders,*stg_orders_current", OURS)
        days.append((ours, timed_run(vault, ",".join(PLAIN), list(PLAIN))))
    stars = (f"({fact} join {dim} using (hk_customer_v))" for dim, fact in (OURS, PLAIN))
    assert_same_rows(vault.project, "id, total, details_city", *stars)
    report(f"A star's models, {facts:,} facts, first build", days[0][0], "`table` models", days[0][1].own, at_most=1.3)
    ours, plain = (typical(each) for each in zip(*days[1:], strict=True))
    report("A star's models, one more day with 1% changed", ours, "`table` models", plain.own, faster=5)
