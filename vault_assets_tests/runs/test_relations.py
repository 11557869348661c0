"""Sources that are dbt's own relations, a history from another tool, and what is built on them."""

import pytest

from vault_assets import VaultError
from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import END, Sandbox, day, md5, on_trino

pytestmark = pytest.mark.slow

MODEL = """
sources:
  products:
    kind: snapshot
    model: stg_products
    history: {model: old_products, from: load_date, to: end_date, record_source: system}
    key: [sku]
    columns: {sku: text, price: integer, note: text}
    hubs: {product: [sku]}
  lines:
    kind: changes
    dbt_source: shop.lines
    key: [order_id, line_no]
    columns: {order_id: integer, line_no: integer, sku: text}
    hubs: {order: [order_id], product: [sku]}
  priced:
    kind: snapshot
    model: priced_lines
    key: [order_id]
    columns: {order_id: integer, total: integer}
    hubs: {order: [order_id]}
  clicks: {kind: events, model: clicks, key: [id], columns: {id: integer}}
hubs: {product: {key: [sku]}, order: {key: [order_id]}}
links:
  line: {between: [order, product], sources: [lines], child_key: [line_no], effectivity: true}
satellites:
  price: {parent: product, source: products, columns: {except: [note]}}
  total: {parent: order, source: priced, columns: all}
dimensions:
  product: {parent: product, satellites: [price]}
  line: {parent: line, satellites: [line_effectivity]}
"""
FILES = {
    "seeds/products.csv": "sku,price,note\na,2,x\nb,5,x\n",
    "models/stg_products.sql": "select * from {{ ref('products') }}",
    "models/clicks.sql": "select 1 as id",
    "models/old_products.sql": """
        select sku, price, 'x' as note, 'legacy' as "system", load_date, end_date from (values
            ('a', 1, timestamp '2026-01-01 00:00:00', timestamp '2026-01-02 00:00:00'),
            ('a', 2, timestamp '2026-01-02 00:00:00', null),
            ('c', 9, timestamp '2026-01-01 00:00:00', timestamp '2026-01-03 00:00:00'),
            ('d', 7, timestamp '2026-01-01 00:00:00', null)
        ) as versions (sku, price, load_date, end_date)""",
    "models/priced_lines.sql": """
        select order_id, sum(price) as total
        from {{ ref('stg_lines_current') }} as lines
        join {{ ref('stg_products_current') }} as products on products.sku = lines.sku
        group by order_id""",
    "models/sources.yml": "sources: [{name: shop, schema: '{{ target.schema }}_shop', tables: [{name: lines}]}]",
}


def project(folder):
    vault = Sandbox(folder, MODEL)
    for name, content in FILES.items():
        vault.write(name, content)
    return vault


@pytest.fixture
def vault(tmp_path):
    vault = project(tmp_path)
    vault.lines = f"{vault.schema}_shop.lines"
    vault.rows(f"create schema {vault.schema}_shop")
    vault.rows(
        f"create table {vault.lines} as select 1 as order_id, 1 as line_no, 'a' as sku union all select 1, 2, 'a'"
    )
    return vault


@pytest.mark.conformance
def test_one_run_carries_a_change_from_a_seed_through_a_look_up(vault):
    assert vault.run(checks=True).failed_checks == {"stg_products_current:stg_products_current_rebuilds"}
    changes = vault.rows("select sku, change, price, rsrc, ldts from stg_products_changes order by sku, ldts")
    assert [row[:4] for row in changes] == [
        ("a", "add", 1, "legacy"),
        ("a", "change", 2, "legacy"),
        ("b", "add", 5, "products"),
        ("c", "add", 9, "legacy"),
        ("c", "delete", 9, "legacy"),
        ("d", "add", 7, "legacy"),
        ("d", "delete", 7, "products"),
    ]
    assert vault.rows(
        "select price_price, valid_from, valid_to from dim_product where sku in ('a', 'c') order by sku, 2"
    ) == [
        (1, day(1), day(2)),
        (2, day(2), END),
        (9, day(1), day(3)),
    ]
    assert vault.rows("select hk_line, line_no from dim_line order by 2") == [(md5("1||a||1"), 1), (md5("1||a||2"), 2)]
    assert vault.column("select rsrc from sat_price where price = 1") == ["legacy"]

    vault.write("seeds/products.csv", "sku,price,note\na,3,x\nb,5,x\n")
    (vault.root / "models/old_products.sql").unlink()
    vault.run("products*")
    assert vault.column("select total from sat_total where total > 0 order by ldts") == [4, 6]
    if not on_trino():
        assert vault.run().written == set()
        assert vault.value("select count(*) from deliveries") == 7


def test_a_fresher_dbt_source_runs_its_descendants_and_nothing_else(vault):
    ticker = Ticker(vault)
    ticker.load()
    assert ticker.tick() is None
    vault.rows(f"insert into {vault.lines} values (2, 1, 'b')")
    outcome = ticker.load()
    assert {"source/lines", "link_line", "priced_lines", "source/priced", "sat_total"} <= outcome.metadata.keys()
    assert not {"products", "source/products", "sat_price", "source/clicks"} & outcome.metadata.keys()
    assert (vault.column("select total from stg_priced_current order by 1"), ticker.tick()) == ([4, 5], None)
    parents = {
        spec.key.to_user_string(): {dep.asset_key.to_user_string() for dep in spec.deps}
        for spec in ticker.definitions.assets[0].specs
    }
    assert [parents[name] for name in ("source/lines", "stg_lines_changes")] == [{"shop/lines"}, {"source/lines"}]


def test_plain_dbt_says_what_to_run_and_an_emptied_relation_is_held(vault):
    vault.run()
    assert vault.command("dbt", "build", cwd=vault.root).returncode == 0
    vault.write("seeds/products.csv", "sku,price,note\na,3,x\n")
    assert "--select 'source/products*'" in vault.command("dbt", "build", cwd=vault.root).stdout
    vault.write("models/stg_products.sql", FILES["models/stg_products.sql"] + " where false")
    assert "the snapshot is empty" in vault.run(succeeds=False).error
    assert vault.value("select count(*) from stg_products_current") == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "model: stg_products",
            "model: stg_product",
            "vault.yml:4: .*unknown model 'stg_product'; did you mean 'stg_products'",
        ),
        ("model: stg_products", "model: priced_lines", "vault.yml:4: .*a cycle: .*priced_lines"),
        ("shop.lines", "shop.line", "vault.yml:11: .*unknown dbt source"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, old, new, message):
    vault = project(tmp_path)
    vault.edit(old, new)
    with pytest.raises(VaultError, match=message):
        vault.definitions()
    assert list(vault.project.data.iterdir()) == []


def test_a_missing_column_is_reported_with_its_line(vault):
    vault.edit("columns: {id: integer}", "columns: {id: integer, kind: text}")
    assert (
        "vault.yml:21: sources.clicks.columns.kind: clicks has no column 'kind'"
        in vault.run(["clicks", "source/clicks"], succeeds=False).error
    )
    assert not (vault.project.data / "archive/clicks").exists()
