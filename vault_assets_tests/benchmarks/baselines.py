"""The usual way to build a PIT, in our own SQL, on the product's hub, satellites and calendar."""

SATELLITES = ("slow", "medium", "fast")
COLUMNS = "hk_thing, sdts, " + ", ".join(f"hk_sat_{name}, ldts_sat_{name}" for name in SATELLITES)
_GRID = "from hub_thing as hub cross join (select sdts from snap_daily where is_active) as snap"


def _each(template, separator="\n"):
    return separator.join(template.format(name) for name in SATELLITES)


def _pointers():
    key = "coalesce({0}.hk_thing, uuid '00000000-0000-0000-0000-000000000000') as hk_sat_{0}"
    return _each(key + ", coalesce({0}.ldts, timestamp '1900-01-01') as ldts_sat_{0}", ", ")


_END_DATED = """left join (
    select hk_thing, ldts, lead(ldts, 1, timestamp '9999-12-31') over (partition by hk_thing order by ldts) as ledts
    from sat_{0}) as {0} on {0}.hk_thing = hub.hk_thing and snap.sdts >= {0}.ldts and snap.sdts < {0}.ledts"""

RANGE_JOIN = f"""
    select distinct md5(hub.hk_thing::varchar || '||' || snap.sdts::varchar)::uuid as dimension_key,
        hub.hk_thing, snap.sdts, {_pointers()} {_GRID}
    {_each(_END_DATED)}"""
"""datavault4dbt's method: end-date each satellite, join on the range, and hash a dimension key."""

RANGE_JOIN_NEW_ROWS = f"""
    select * from ({RANGE_JOIN}) as every_row
    where not exists (select 1 from built where built.dimension_key = every_row.dimension_key)"""
"""Its incremental form works every row out again, and keeps the unknown ones."""

_TOTALS = "select count(*) as keys, " + _each("sum({0}.v) as {0}", ", ")


def mart_by_pit(sdts):
    joins = _each("join sat_{0} as {0} on {0}.hk_thing = pit.hk_sat_{0} and {0}.ldts = pit.ldts_sat_{0}")
    return f"{_TOTALS} from pit_thing as pit {joins} where pit.sdts = '{sdts}'"


def mart_by_ranges(sdts):
    in_force = f"{{0}}.ldts <= '{sdts}' and '{sdts}' < {{0}}.ledts"
    joins = _each(f"left join sat_{{0}}_history as {{0}} on {{0}}.hk_thing = hub.hk_thing and {in_force}")
    return f"{_TOTALS} from hub_thing as hub {joins}"
