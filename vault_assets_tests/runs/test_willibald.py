"""A whole warehouse on real data, with no SQL in the model. The figures are computed straight from the files."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from vault_assets.model.includes import read_model
from vault_assets_tests.harness import Sandbox, md5, on_trino
from vault_assets_tests.willibald import DATES, deliver

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent / "willibald_model"
MODEL = json.dumps(read_model(FOLDER / "vault.yml")[0] | {"include": []})
"""The same in one file."""
SALES = """
select bridge.sdts, sum(shop.menge * shop.preis) as shop_gross, sum(roadshow.menge * roadshow.preis) as roadshow_gross
from {{ ref('bridge_sales') }} as bridge
join {{ ref('pit_position') }} as pit on pit.hk_position = bridge.hk_position and pit.sdts = bridge.sdts
join {{ ref('sat_shop_line') }} as shop
    on shop.hk_position = pit.hk_sat_shop_line and shop.ldts = pit.ldts_sat_shop_line
join {{ ref('sat_roadshow_line') }} as roadshow
    on roadshow.hk_position = pit.hk_sat_roadshow_line and roadshow.ldts = pit.ldts_sat_roadshow_line
group by bridge.sdts
"""
# The first delivery's rows; then the second's and the third's adds, changes and deletes.
CHANGES = {
    "kunde": (300, (50, 16, 1), (61, 43, 0)),
    "wohnort": (700, (103, 4, 8), (232, 10, 62)),
    "lieferadresse": (806, (115, 0, 16), (120, 89, 0)),
    "vereinspartner": (6, (1, 0, 0), (1, 1, 1)),
    "produktkategorie": (64, (64, 0, 64), (64, 0, 64)),
    "produkt": (126, (0, 126, 0), (0, 126, 0)),
    "bestellung": (800, (737, 0, 3), (525, 0, 2)),
    "position": (2000, (1843, 0, 7), (525, 0, 6)),
    "lieferung": (1951, (1818, 0, 0), (550, 0, 0)),
    "lieferdienst": (80, (2, 0, 2), (0, 0, 0)),
    "href_termintreue": (9, (3, 2, 2), (0, 0, 0)),
    "ref_produkt_typ": (5, (0, 0, 0), (0, 0, 0)),
    "rs_bestellung": (1259, (1260, 0, 0), (1195, 0, 0)),
}
ROWS_AFTER_EACH = {
    "hub_customer": [350, 396, 413],
    "hub_order": [1700, 3473, 4870],
    "hub_position": [3259, 6362, 8082],
    "sat_customer": [300, 367, 471],
    "link_customer_club": [138, 167, 223],
    "sat_customer_club_effectivity": [138, 173, 259],
    "link_category_parent": [61, 122, 122],
    "sat_category_parent_effectivity": [61, 183, 305],
    "link_order_club": [900, 1936, 2810],
    "sat_order_club": [900, 1936, 2812],
    "sat_residences where not is_deleted": [700, 812, 1055],
}
ALIVE_AFTER_EACH = {
    "customer_club_effectivity": [138, 161, 191],
    "category_parent_effectivity": [61, 61, 61],
    "order_club": [900, 1936, 2808],
}


def loaded(folder, model, *batches, marts=()):
    vault = Sandbox(folder, model)
    if not model:
        shutil.copytree(FOLDER, vault.root, dirs_exist_ok=True)
    for name, sql in marts:
        vault.write(f"models/marts/{name}.sql", sql)
    for batch in batches:
        deliver(vault, *batch)
        vault.outcome = vault.run(checks=batch is batches[-1])
    return vault


@pytest.fixture(scope="module", params=["in order", "second last"])
def vault(request, tmp_path_factory):
    first, second, third = DATES
    batches = [(first,), (second, third)] if request.param == "in order" else [(first, third), (second,)]
    return loaded(tmp_path_factory.mktemp("willibald"), None, *batches, marts=[("sales", SALES)])


def after_each(vault, table, condition="ldts <= {}"):
    real = f"select count(*) from (select * from {table}) as given where rsrc <> 'SYSTEM' and {condition}"
    return [vault.value(real.replace("{}", f"timestamp '{date}'")) for date in DATES]


def assert_changes(vault, source):
    first, second, third = CHANGES[source]
    counts = {
        (f"{ldts:%F}", change): count
        for ldts, change, count in vault.rows(f"select ldts, change, count(*) from stg_{source}_changes group by 1, 2")
    }
    found = [tuple(counts.get((date, change), 0) for change in ("add", "change", "delete")) for date in DATES]
    assert found == [(first, 0, 0), second, third]
    assert (
        vault.value(f"select count(*) from stg_{source}_current") == first + second[0] - second[2] + third[0] - third[2]
    )


def test_each_sources_changes(vault):
    for source in CHANGES:
        assert_changes(vault, source)


def test_the_tables_rows(vault):
    assert {table: after_each(vault, table) for table in ROWS_AFTER_EACH} == ROWS_AFTER_EACH
    alive = "not is_deleted and ldts <= {} and {} < ledts"
    assert {name: after_each(vault, f"sat_{name}_history", alive) for name in ALIVE_AFTER_EACH} == ALIVE_AFTER_EACH
    hubs = ("address", "club", "carrier", "category", "product")
    assert [after_each(vault, f"hub_{hub}")[-1] for hub in hubs] == [1041, 8, 82, 128, 126]


def test_the_sales_mart(vault):
    gross = [("32722.25", "114542.05"), ("61783.35", "229069.70"), ("71384.55", "340511.65")]
    assert vault.rows("select shop_gross, roadshow_gross from sales order by sdts") == [
        tuple(map(Decimal, each)) for each in gross
    ]


def test_every_check_passes_so_each_source_can_be_rebuilt(vault):
    assert vault.outcome.failed_checks == set()
    assert sum(name.endswith("_rebuilds") for name in vault.outcome.checks) == 13


def customer(vault, id, column):
    return vault.column(f"select customer_{column} from pit_customer_wide where customer_id = '{id}' order by sdts")


def test_the_customers_traps(vault):
    assert customer(vault, 107, "vorname") == ["Waltraud", "Walter", "Waltraud"]
    assert vault.column(f"select is_deleted from sat_customer where hk_customer = '{md5('70')}' order by ldts") == [
        False,
        True,
        False,
    ]
    clubs = {id: customer(vault, id, "vereinspartnerid") for id in (70, 12, 13, 16)}
    assert clubs[70][0] != clubs[70][-1]
    assert clubs[12][0] == clubs[12][2] != clubs[12][1] is None
    assert clubs[13][1] != clubs[13][0] is clubs[13][2] is None
    assert clubs[16][0] == clubs[16][2] != clubs[16][1] is not None


def test_the_residences_traps(vault):
    def sets(id):
        rows = f"select list((von, bis, strasse)) from sat_residences where hk_customer = '{md5(str(id))}'"
        return [set(each) for each in vault.column(f"{rows} group by ldts order by ldts")]

    assert all(sets(id)[1] < sets(id)[0] for id in (3, 24))
    assert all(len(sets(id)) > 1 for id in (15, 29, 300))


def test_the_keys_traps(vault):
    category = "select count(*) from stg_produkt_changes join sat_category using (hk_category) where katid = 'GMiBETE'"
    assert vault.value(f"{category} and produktid = '8'") > 0
    assert (
        vault.value("select count(*) from hub_category where category_id like '%ß%'")
        + vault.value("select count(*) from hub_club where club_id like '%ß%'")
        >= 4
    )
    unknown = (
        "select count(distinct lieferadrid) from stg_lieferadresse_changes anti join stg_kunde_changes using (kundeid)"
    )
    assert vault.value(unknown) == 6
    assert vault.value("select count(*) from hub_customer where rsrc = 'rs_bestellung'") > 0
    ended = "from sat_order_club join link_order_club using (hk_order_club) join hub_order using (hk_order)"
    assert vault.column(f"select order_id {ended} where is_deleted order by 1") == ["RS0001935", "RS0001936"]


@pytest.mark.conformance
def test_a_few_sources_through_to_a_customer_pit(tmp_path):
    model = yaml.safe_load(MODEL)
    names = ("kunde", "position") if on_trino() else ("kunde", "vereinspartner", "bestellung", "position")
    sources = {name: model["sources"][name] for name in names}
    for name, source in sources.items():
        source["hubs"] = {"customer": ["kundeid"]} if name == "kunde" else {}
    part = {
        "sources": sources,
        "hubs": {"customer": model["hubs"]["customer"]},
        "satellites": {"customer": model["satellites"]["customer"]},
        "snapshots": model["snapshots"],
        "pits": {"customer": model["pits"]["customer"] | {"satellites": ["customer"]}},
    }
    vault = loaded(tmp_path, yaml.safe_dump(part, sort_keys=False), DATES[::2], DATES[1:2])
    for source in sources:
        assert_changes(vault, source)
    assert after_each(vault, "hub_customer") == [300, 350, 410]
    assert vault.column("select count(*) from pit_customer_wide group by sdts order by sdts") == [300, 349, 410]
    assert customer(vault, 107, "vorname") == ["Waltraud", "Walter", "Waltraud"]
    assert vault.value("select sum(menge * preis) from stg_position_current") == Decimal("71384.55")
