{#
  A PIT. The satellites' rows are merged into one interval for each key and state, and the intervals are expanded to
  snapshots. With a scope, all that came before a key's time counts as happening at that time. If a snapshot before the
  scope is built (the anchor), it stands in for the satellites' older rows, unless `mandatory` may have left keys out.
#}
{% macro vault_pit(t, scope=none) -%}
  {%- set key_type = vault_column_type(ref(t.parent), t.parent_key) if t.is_foreign else none -%}
  {%- set ghost = vault_zero_like('_key', key_type) if t.is_foreign else vault_ghost_key(t.hash) -%}
  {%- set mandatory = t.pointers | selectattr('is_mandatory') | list -%}
  {%- set marks = ['_is_listed'] + t.pointers | map(attribute='row_time') | list + mandatory | map(attribute='deletion_time') | list -%}
with events as {{ vault_nested(vault_pit_events(t, key_type, mandatory, scope.anchor if scope and not mandatory else none)) }},
{% if scope %}
scoped as (
    select _key, greatest(_at, _since) as _at, {{ vault_list(marks) }}
    from events
    join {{ scope.relation }} as scope on _key = _scoped
),
{% endif %}
{{ vault_numbered_snapshots(t, 'select _at from scoped' if scope else vault_event_times(t), scope) }},

steps as (
    select
        _key,
        _number
      {%- for mark in marks %},
        max({{ mark }}) as {{ mark }}
      {%- endfor %}
    from {{ 'scoped as ' if scope }}events
    join due on due._at = events._at
    group by _key, _number
),

intervals as (
    select
        _key,
      {%- for mark in marks %}
        {{ vault_last_known(mark) }} over so_far as {{ mark }},
      {%- endfor %}
        _number as _first,
        coalesce(lead(_number) over (partition by _key order by _number), (select count(*) + 1 from snapshots)) as _stop
    from steps
    window so_far as (partition by _key order by _number rows unbounded preceding)
),

listed as (
    select *
    from intervals
    where _is_listed = 1
  {%- if mandatory %} and _key <> {{ ghost }} and (
    {%- for pointer in mandatory %}
        {{ t.mandatory_operator ~ ' ' if not loop.first }}({{ pointer.row_time }} is not null and {{ pointer.row_time }} is distinct from {{ pointer.deletion_time }})
    {%- endfor %}
    )
  {%- endif %}
),

expanded as (
    select
        _key,
        {{ vault_lines(t.pointers | map(attribute='row_time') | list) }},
        cast(_n as integer) as _number
    from listed
    {{ vault_series('_first', '_stop') }}
  {%- if not scope %}
    order by _number -- here, while the rows are narrow
  {%- endif %}
)

select
    {{ vault_xor(vault_key_seed(t, '_key'), '_salt', t.hash) }} as {{ t.dimension_key }},
    _key as {{ t.key }},
    {{ t.sdts }}
  {%- for pointer in t.pointers %},
    case when {{ pointer.row_time }} is null then {{ ghost }} else _key end as {{ pointer.key }},
    coalesce({{ pointer.row_time }}, {{ vault_ghost_time(t, pointer) }}) as {{ pointer.ldts }}
  {%- endfor %}
  {%- for name, value in t.constants.items() %},
    {{ value }} as {{ name }}
  {%- endfor %}
from expanded
join snapshots on snapshots._number = expanded._number
{%- endmacro %}


{# A row for each key of the parent, and for each row of a satellite. Each satellite fills only its own columns. #}
{% macro vault_pit_events(t, key_type, mandatory, anchor) -%}
  {%- set after_anchor = '\nwhere ' ~ t.ldts ~ ' > ' ~ anchor if anchor else '' -%}
select
    {{ t.parent_key }} as _key,
    {{ vault_beginning() if t.before_first_seen else t.ldts }} as _at,
    1 as _is_listed
  {%- for mark in t.pointers | map(attribute='row_time') | list + mandatory | map(attribute='deletion_time') | list %},
    cast(null as timestamp(6)) as {{ mark }}
  {%- endfor %}
from {{ ref(t.parent) }}{{ after_anchor }}
  {%- for satellite in t.pointers %}
union all
select {{ vault_pointer_key(t, satellite, key_type) }}, {{ t.ldts }}, null
    {%- for pointer in t.pointers %}, {{ t.ldts if pointer is sameas satellite else 'null' }}{% endfor %}
    {%- for pointer in mandatory %}, {% if pointer is sameas satellite and not pointer.is_foreign -%}
      case when is_deleted then {{ t.ldts }} end{% else %}null{% endif %}
    {%- endfor %}
from {{ ref(satellite.table) }}{{ after_anchor }}
  {%- endfor %}
  {%- if anchor %}
union all
select
    {{ t.key }}, {{ t.sdts }}, 1
    {%- for pointer in t.pointers %},
    case when {{ pointer.key }} = {{ t.key }} then {{ pointer.ldts }} end
    {%- endfor %}
from {{ this }}
where {{ t.sdts }} = {{ anchor }}
  {%- endif %}
{%- endmacro %}


{# The times of all events, from the tables themselves: `events` is then read once, and need not be kept in memory. #}
{% macro vault_event_times(t) -%}
select {{ vault_beginning() if t.before_first_seen else t.ldts }} from {{ ref(t.parent) }}
  {%- for pointer in t.pointers %}
union all
select {{ t.ldts }} from {{ ref(pointer.table) }}
  {%- endfor %}
{%- endmacro %}


{# A satellite's key in the type of the parent's. #}
{% macro vault_pointer_key(t, pointer, key_type) -%}
  {%- if t.is_foreign or pointer.is_foreign -%}
    cast({{ pointer.satellite_key }} as {{ key_type or vault_type(t.sql_types[t.hash]) }})
  {%- else -%}
    {{ pointer.satellite_key }}
  {%- endif -%}
{%- endmacro %}


{% macro vault_is_foreign_ghost(table) -%}
  hk = {{ vault_zero_like('hk', vault_column_type(ref(table), 'hk')) }}
{%- endmacro %}


{# A user's satellite may date its ghost differently. #}
{% macro vault_ghost_time(t, pointer) -%}
  {%- if pointer.is_foreign -%}
    (select min({{ t.ldts }}) from {{ ref(pointer.table) }} where {{ vault_is_foreign_ghost(pointer.table) }}), {% endif -%}
  {{ vault_beginning() }}
{%- endmacro %}


{% macro vault_touched_pit(t, load) -%}
  {%- set key_type = vault_column_type(ref(t.parent), t.parent_key) if t.is_foreign else none -%}
  {%- set selects = vault_parent_changes(t, load, t.parent, t.parent_key, vault_beginning() if t.before_first_seen else none) -%}
  {%- for pointer in t.pointers -%}
    {%- do selects.extend(vault_parent_changes(t, load, pointer.table, vault_pointer_key(t, pointer, key_type))) -%}
  {%- endfor -%}
  {{ return(selects) }}
{%- endmacro %}


{% macro vault_plan_pit(t, load) -%}
  {#- Keys without a row point at the satellite's ghost row. If its load time changed, rebuild the whole PIT. -#}
  {%- for pointer in t.pointers if pointer.is_foreign and pointer.table in load.unread -%}
    {%- set moved -%}
      select 1 from {{ vault_touches(load, pointer.table) }} as touches where {{ vault_is_foreign_ghost(pointer.table) }} limit 1
    {%- endset -%}
    {%- if vault_query(moved) %}{% do load.update(is_whole=true) %}{% endif -%}
  {%- endfor -%}
  {{ return(vault_plan_snapshots(t, load, vault_pit, vault_touched_pit)) }}
{%- endmacro %}
