"""Computed satellites and facts."""

from datetime import datetime

import pytest

from vault_assets import VaultError
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import BEGINNING, END, GHOST, Sandbox, day

MODEL = """
sources:
  erp: {kind: snapshot, key: [id], columns: {id: integer, credit: integer}, hubs: {customer: [id]}}
  orders:
    kind: changes
    key: [n]
    columns: {n: integer, buyer: integer, payer: integer, ordered_at: timestamp}
    hubs: {customer: [buyer], payer: {hub: customer, columns: [payer]}, order: [n]}
hubs: {customer: {key: [id]}, order: {key: [n]}}
links: {sale: {between: [order, customer], sources: [orders]}}
satellites:
  credit: {parent: customer, source: erp, columns: [credit]}
  rating: {parent: customer, model: ratings, key: [id], from: valid_from, to: valid_to, columns: {grade: text}}
  terms: {parent: sale, model: terms, key: [n, buyer], from: since, to: until, multi_active: [kind],
          columns: {kind: text, days: integer}}
snapshots: {twice: {at: [2026-01-02, 2026-01-08]}}
pits: {customer: {parent: customer, snapshots: twice, satellites: [credit, rating]}}
dimensions: {customer: {parent: customer, satellites: [credit, rating]}}
facts: {sales: {source: orders, at: ordered_at, dimensions: {customer: customer, payer: customer}}}
"""
RATINGS = """
select id, ldts as valid_from, ledts as valid_to, case when credit > 5000 then 'A' else 'B' end as grade
from {{ ref('stg_erp_history') }} where change <> 'delete'
"""
TERMS = """
select n, buyer, kind, days, cast(since as date) as since, cast(until as date) as until
from {{ ref('stg_orders_current') }}
cross join (values ('pay', 30, '2026-01-01', null), ('return', 14, '2026-01-01', '2099-01-01'))
    as terms (kind, days, since, until)
where n = 2
"""
ORDERS = """n,buyer,payer,ordered_at
1,1,2,2025-12-01 00:00:00
2,1,,2026-01-04 00:00:00
3,99,1,2026-01-07 00:00:00
4,1,1,
"""
SALES = """
select n, buyer.credit_credit, payer.credit_credit from fct_sales
join dim_customer as buyer on buyer.hk_customer_v = fct_sales.hk_customer_v
join dim_customer as payer on payer.hk_customer_v = fct_sales.hk_payer_v
order by n
"""
RATED = "select credit_credit, rating_grade from pit_customer_wide where id = '1' order by sdts"


def shop(folder):
    vault = Sandbox(folder, MODEL)
    vault.write("models/ratings.sql", RATINGS)
    vault.write("models/terms.sql", TERMS)
    vault.drop("erp/2026-01-01.csv", "id,credit\n1,1000\n2,2000\n")
    vault.drop("erp/2026-01-06.csv", "id,credit\n1,9999999\n")
    vault.drop("orders/2026-01-08.csv", ORDERS)
    assert vault.run(checks=True).failed_checks <= {"stg_orders_current:stg_orders_current_rebuilds"}
    return vault


@pytest.fixture(scope="module")
def loaded(folder):
    return shop(folder)


@pytest.mark.conformance
def test_a_rating_and_the_facts_follow_late_and_withdrawn_files(tmp_path):
    vault = shop(tmp_path)
    assert vault.rows(RATED) == [(1000, "B"), (9999999, "A")]
    assert vault.rows(SALES) == [(1, 1000, 2000), (2, 1000, None), (3, None, 9999999), (4, 1000, 1000)]
    assert vault.rows("select ldts, kind from sat_terms where rsrc = 'terms' order by 1, 2") == [
        (day(1), "pay"),
        (day(1), "return"),
        (datetime(2099, 1, 1), "pay"),
    ]
    vault.decide("withdraw", "erp/2026-01-06.csv")
    vault.drop("erp/2026-01-03.csv", "id,credit\n1,3000\n2,2000\n")
    written = vault.run(checks=True).metadata
    assert vault.rows(RATED) == [(1000, "B"), (3000, "B")]
    assert vault.rows(SALES) == [(1, 1000, 2000), (2, 3000, None), (3, None, 3000), (4, 1000, 1000)]
    assert [written["fct_sales"][count] for count in ("rows_added", "rows_changed", "rebuilt")] == [0, 2, False]
    assert [written["sat_rating"][count] for count in ("rows_added", "rows_deleted", "rebuilt")] == [0, 2, False]


def test_a_new_first_version_and_a_new_member_repoint_their_facts(vault):
    vault.drop("erp/2025-12-20.csv", "id,credit\n1,500\n99,7\n")
    vault.run()
    assert vault.rows(SALES) == [(1, 500, 2000), (2, 1000, None), (3, 7, 9999999), (4, 500, 500)]


def test_the_dimension_has_the_unknown_member_and_the_fact_has_no_ghost(loaded):
    assert loaded.rows("select hk_customer_v, valid_from, valid_to from dim_customer where id is null") == [
        (GHOST, BEGINNING, END)
    ]
    assert loaded.column("select n from fct_sales order by n") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("1, timestamp '2026-01-01', null, 'C'", "no two with one id hold at one time"),
        ("1, timestamp '2026-01-03', timestamp '2026-01-04', 'C'", "no two with one id hold at one time"),
        ("77, timestamp '2026-01-01', null, 'C'", "Each id of ratings is in hub_customer"),
    ],
    ids=["same beginning", "overlap", "unknown key"],
)
def test_a_wrong_model_fails_a_check_in_the_sensors_run(vault, more, message):
    vault.write("models/ratings.sql", f"{RATINGS} union all select {more}")
    outcome = Ticker(vault).load(succeeds=False)
    assert message in outcome.error
    assert "dim_customer" not in outcome.materialised


def test_an_edit_restates_the_history_and_the_plan_says_so(vault):
    vault.write("models/ratings.sql", RATINGS.replace("5000", "500"))
    assert "sat_rating\trestate\tratings changed" in vault.command("vault", "plan").stdout
    vault.run()
    assert vault.rows(RATED) == [(1000, "A"), (9999999, "A")]


def test_a_withdrawal_names_the_archived_reads_that_stood_on_the_file(vault):
    vault.write("models/now.sql", "select id, credit from {{ ref('stg_erp_current') }}")
    vault.edit(
        "  orders:", "  read: {kind: snapshot, model: now, key: [id], columns: {id: text, credit: text}}\n  orders:"
    )
    vault.run()
    said = vault.decide("withdraw", "erp/2026-01-06.csv")
    [_, _, file, _, number] = said.split("`")[1].split()
    assert said.splitlines()[1] in vault.command("vault", "status").stdout
    assert "stood on" not in vault.decide("withdraw", file, int(number))
    vault.run()
    assert vault.column("select credit from stg_read_changes order by credit") == ["1000", "2000"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model: ratings", "model: rating", "vault.yml:12: .*unknown model 'rating'; did you mean 'ratings'"),
        ("key: [n, buyer]", "key: [n]", "the key of sale has 2 part"),
        ("from: valid_from, ", "", "vault.yml:12: satellites.rating: `from` is missing"),
        ("at: ordered_at", "at: n", "a fact's time is a date or a timestamp"),
        ("payer: customer}}}", "order: customer}}}", "dimension 'customer' describes 'customer'"),
    ],
)
def test_mistakes_have_their_line(vault, old, new, message):
    vault.edit(old, new)
    with pytest.raises(VaultError, match=message):
        vault.definitions()


def test_the_diagram_shows_the_star(loaded):
    assert 'fct_sales ==>|"payer"| dim_customer' in loaded.command("vault", "diagram").stdout
