"""A wrong vault.yml is refused with its line and cause."""

import re

import pytest

from vault_assets import VaultError
from vault_assets.model.load import load_vault

MODEL = """\
sources:
  orders:
    kind: snapshot
    key: [order_id]
    columns:
      order_id: integer
      buyer: text
      total: "decimal(12,2)"
    hubs:
      order: [order_id]
      customer: [buyer]
  shops:
    kind: changes
    key: [shop]
    columns: {shop: text, owner: text, sale: integer}
    hubs: {shop: [shop], customer: [owner], order: [sale]}
hubs:
  order: {key: [order_id]}
  customer: {key: [customer_id]}
  shop: {key: [shop]}
links:
  sale: {between: [order, customer], sources: [orders]}
  owner: {between: [shop, customer], sources: [shops], effectivity: true}
satellites:
  total: {parent: order, source: orders, columns: [total]}
snapshots:
  daily: {every: day, start: 2026-01-01}
pits:
  order: {parent: order, snapshots: daily, satellites: [total]}
bridges:
  shops: {hub: customer, links: [owner], snapshots: daily}
"""


def load(tmp_path, content):
    (tmp_path / "vault.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_vault(tmp_path / "vault.yml")


def derived(sql):
    return f'buyer: {{type: text, sql: "{sql}"}}'


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("kind: snapshot", "knid: snapshot", 3, "unknown key; did you mean 'kind'?"),
        ("kind: snapshot", "kind: snapshots", 3, "did you mean 'snapshot'?"),
        ("    kind: snapshot\n", "", 2, "`kind` is missing"),
        ("buyer: text", "buyer: txt", 7, "unknown type 'txt'; did you mean 'text'?"),
        ("buyer: text", "buyer: text\n      buyer: date", 8, "'buyer' is repeated; it is first on line 7"),
        ("sale: integer", "sale: decimal(9,2)", 15, "in quotes"),
        ('"decimal(12,2)"', "{type: decimal(12,2)}", 8, "in quotes"),
        ('"decimal(12,2)"', "decimal(39,2)", 8, "precision of 1 to 38"),
        ("key: [order_id]\n", "key: [orderid]\n", 4, "unknown column 'orderid'; did you mean 'order_id'?"),
        ("order_id: integer", "order_id: double", 4, "too inexact for a key"),
        ("buyer: text", "buyer: text\n      LDTS: text", 8, "two columns named"),
        ("buyer: text", "buyer: text\n      Buyer: text", 8, "two columns named"),
        ("buyer: text", "buyer: text\n      hk_sale: text", 8, "two columns named"),
        ("buyer: text", "buyer: text\n      a b: text", 8, "not a valid name"),
        ("customer: [buyer]", "custmer: [buyer]", 11, "unknown hub 'custmer'; did you mean 'customer'?"),
        ("customer: [buyer]", "customer: [buyer, total]", 11, "has 1 key part(s) (customer_id), not 2"),
        ("customer: [buyer]", "customer: {customerid: buyer}", 11, "did you mean 'customer_id'?"),
        ("customer: [buyer]", "customer: [{constant: web}]", 11, "at least one column"),
        ("kind: snapshot", "kind: snapshot\n    time: buyer", 4, "`time` is for changes and events"),
        ("kind: changes", "kind: changes\n    time: owner", 14, "must be a timestamp"),
        ("kind: changes", "kind: changes\n    deleted_when: {column: sale, values: [D]}", 14, "Could not convert"),
        ("kind: changes", "kind: changes\n    timezone: Europe/Berln", 14, "did you mean 'Europe/Berlin'?"),
        ("kind: changes", "kind: changes\n    format: {date_format: '%Q'}", 14, "%Q"),
        ("kind: changes", "kind: changes\n    freshness: {warn_after: soon}", 14, "not a span"),
        ("buyer: text", derived("upper(totl)"), 7, "totl"),
        ("buyer: text", derived("now()"), 7, "another value each time"),
        ("buyer: text", derived("current_date"), 7, "another value each time"),
        ("buyer: text", derived("(select 1)"), 7, "without a subquery"),
        ("buyer: text", derived("max(total)"), 7, "aggregate"),
        ("parent: order, source", "parent: shop, source", 25, "neither a role of source 'orders' nor a link"),
        ("columns: [total]", "columns: [total], driving_key: [order]", 25, "only a link's satellite"),
        (
            "order, source: orders, columns: [total]",
            "sale, source: orders, columns: [], driving_key: [shop]",
            25,
            "member",
        ),
        ("columns: [total]", "columns: [total], multi_active: [total]", 25, "in multi_active already"),
        ("sources: [orders]}", "sources: [orders], columns: [total]}", 22, "not of kind events"),
        (
            "  total: {parent",
            "  total_history: {parent: order, source: orders, columns: []}\n  total: {parent",
            26,
            "two tables",
        ),
        ("parent: order, snapshots", "parent: customer, snapshots", 29, "hangs on 'order', not on 'customer'"),
        ("snapshots: daily, satellites", "snapshots: dayly, satellites", 29, "did you mean 'daily'?"),
        ("start: 2026-01-01", "start: 2026-02-30", 27, "not a date"),
        ("start: 2026-01-01", "start: 2026-01-01, at: [2026-01-01]", 27, "exactly one of"),
        ("every: day, start: 2026-01-01", "every: hour, start: 1990-01-01", 27, "more than the limit of 100,000"),
        ("hub: customer, links: [owner]", "hub: order, links: [owner]", 31, "a gap"),
        ("links: [owner]", "links: [sale]", 31, "effectivity: true"),
        ("  shop: {key: [shop]}", "  shop: {key: [shop]}\n  lonely: {key: [id]}", 21, "no source carries"),
        ("    key: [shop]", "\tkey: [shop]", 14, "the line has a tab"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, line, cause):
    assert old in MODEL
    with pytest.raises(VaultError, match=rf"^vault\.yml:{line}: .*{re.escape(cause)}"):
        load(tmp_path, MODEL.replace(old, new, 1))


def test_a_role_means_one_hub_in_a_link(tmp_path):
    model = MODEL.replace("sources: [orders]", "sources: [orders, shops]")
    with pytest.raises(VaultError, match=r":22: .*role 'customer' means hub 'customer' .* but hub 'shop'"):
        load(tmp_path, model.replace("customer: [owner]", "customer: {hub: shop, columns: [owner]}"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}...\n".encode(),
        lambda text: text.replace("buyer: text", "buyer: &words TEXT").replace("shop: text", "shop: *words").encode(),
        lambda text: text.replace("{every: day,", "{<<: {every: day},").encode(),
    ],
)
def test_the_file_may_be_saved_in_any_usual_way(tmp_path, save):
    vault = load(tmp_path, save(MODEL))
    assert vault.sources["shops"].key[0].type == "text"
    assert vault.calendars["daily"].spec.every == "day"


def test_words_that_yaml_takes_for_values_are_names(tmp_path):
    vault = load(tmp_path, "sources: {on: {kind: changes, key: [no], columns: {no: text, yes: text, order: text}}}")
    assert list(vault.sources["on"].by_name) == ["no", "yes", "order"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#" * 2_000_001, "larger than the limit"),
        (b"a: " + b"[" * 30 + b"]" * 30, "nested deeper"),
        (
            "\n".join(["a0: &a0 [x]", *(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 30))]),
            "aliases expanded",
        ),
        (b"a: &a [*a]", "unknown alias"),
        ("sources: {}\n# caf\xe9\n".encode("cp1252"), ":2: .*UTF-8"),
        (b"", "the file is empty"),
    ],
    ids=["size", "depth", "aliases", "cycle", "encoding", "empty"],
)
def test_a_file_past_the_limits_is_refused(tmp_path, content, cause):
    with pytest.raises(VaultError, match=cause):
        load(tmp_path, content)
