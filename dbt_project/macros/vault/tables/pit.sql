{#
  A PIT. The satellites' rows are merged into one interval for each key and state, and the intervals are expanded to
  snapshots. With a scope, all that came before a key's time counts as happening at that time. If a snapshot before the
  scope is built (the anchor), it stands in for the satellites' older rows, unless `mandatory` may have left keys out.
#}
{% macro vault_pit(t, scope=none) -%}
  {%- set key_type = vault_column_type(ref(t.parent), t.parent_key) if t.is_foreign else none -%}
  {%- set ghost = vault_zero_like('_key', key_type) if t.is_foreign else vault_ghost_key(t.hash) -%}
  {%- set anchor = scope.anchor if scope and not t.has_mandatory else none -%}
with events as (
    select {{ t.parent_key }} as _key, {{ vault_beginning() if t.before_first_seen else t.ldts }} as _at, 1 as _is_listed
      {%- for pointer in t.pointers %},
        cast(null as timestamp(6)) as _row_{{ loop.index }}
        {%- if pointer.is_mandatory %}, cast(null as timestamp(6)) as _deletion_{{ loop.index }}{% endif %}
      {%- endfor %}
    from {{ ref(t.parent) }}{{ ' where %s > %s' % (t.ldts, anchor) if anchor }}
  {%- for satellite in t.pointers %}
    union all
    select {{ vault_pointer_key(t, satellite, key_type) }}, {{ t.ldts }}, null
      {%- for pointer in t.pointers %}, {{ t.ldts if pointer is sameas satellite else 'null' }}
        {%- if pointer.is_mandatory %}, {{ 'case when is_deleted then %s end' % t.ldts if pointer is sameas satellite and not pointer.is_foreign else 'null' }}{% endif %}
      {%- endfor %}
    from {{ ref(satellite.table) }}{{ ' where %s > %s' % (t.ldts, anchor) if anchor }}
  {%- endfor %}
  {%- if anchor %}
    union all
    select {{ t.key }}, {{ t.sdts }}, 1
      {%- for pointer in t.pointers %}, case when {{ pointer.key }} = {{ t.key }} then {{ pointer.ldts }} end{% endfor %}
    from {{ this }} where {{ t.sdts }} = {{ anchor }}
  {%- endif %}
),
{% if scope %}
scoped as (
    select events.*, greatest(_at, _since) as _due_at from events join {{ scope.relation }} as scope on _key = _scoped
),
{% endif %}
{%- set events, time = ('scoped', '_due_at') if scope else ('events', '_at') %}
{{ vault_numbered_snapshots(t, 'select _due_at from scoped' if scope else vault_event_times(t), scope) }},

{%- set marks = ['_is_listed'] %}
{%- for pointer in t.pointers %}
  {%- do marks.extend(['_row_%d' % loop.index] + (['_deletion_%d' % loop.index] if pointer.is_mandatory else [])) %}
{%- endfor %}

steps as (
    select _key, _no{% for mark in marks %}, max({{ mark }}) as {{ mark }}{% endfor %}
    from {{ events }} join due on due._at = {{ events }}.{{ time }}
    group by _key, _no
),

intervals as (
    select
        _key,
      {%- for mark in marks %}
        {{ vault_last_known(mark) }} over so_far as {{ mark }},
      {%- endfor %}
        _no as _first,
        coalesce(lead(_no) over (partition by _key order by _no), (select count(*) + 1 from snapshots)) as _stop
    from steps
    window so_far as (partition by _key order by _no rows unbounded preceding)
),

listed as (
    select *
    from intervals
    where _is_listed = 1
  {%- if t.has_mandatory %} and _key <> {{ ghost }} and (
    {%- for mark in marks if mark.startswith('_deletion') %}
      {%- set row = mark | replace('deletion', 'row') %}
        {{ t.mandatory_operator if not loop.first }} ({{ row }} is not null and {{ row }} is distinct from {{ mark }})
    {%- endfor %}
    )
  {%- endif %}
),

expanded as (
    select _key{% for pointer in t.pointers %}, _row_{{ loop.index }}{% endfor %}, cast(_n as integer) as _no
    from listed
    {{ vault_series('_first', '_stop') }}
    {% if not scope %}order by _no{% endif %} {#- while the rows are narrow #}
)

select
    {{ vault_xor(vault_key_seed(t, '_key'), '_salt', t.hash) }} as {{ t.dimension_key }},
    _key as {{ t.key }},
    {{ t.sdts }}
  {%- for pointer in t.pointers %},
    case when _row_{{ loop.index }} is null then {{ ghost }} else _key end as {{ pointer.key }},
    coalesce(_row_{{ loop.index }}, {{ vault_ghost_time(t, pointer) }}) as {{ pointer.ldts }}
  {%- endfor %}
  {%- for name, value in t.constants.items() %},
    {{ value }} as {{ name }}
  {%- endfor %}
from expanded
join snapshots on snapshots._no = expanded._no
{%- endmacro %}


{# The times of all events, from the tables themselves: `events` is then read once, and need not be kept in memory. #}
{% macro vault_event_times(t) -%}
  select {{ vault_beginning() if t.before_first_seen else t.ldts }} from {{ ref(t.parent) }}
  {%- for pointer in t.pointers %} union all select {{ t.ldts }} from {{ ref(pointer.table) }}{% endfor %}
{%- endmacro %}


{# A satellite's key in the type of the parent's. #}
{% macro vault_pointer_key(t, pointer, key_type) -%}
  {%- if t.is_foreign or pointer.is_foreign -%}
    cast({{ pointer.satellite_key }} as {{ key_type or t.sql_types[t.hash] }})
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
  {%- set selects = vault_news(t, load, t.parent, t.parent_key, vault_beginning() if t.before_first_seen else none) -%}
  {%- for pointer in t.pointers -%}
    {%- do selects.extend(vault_news(t, load, pointer.table, vault_pointer_key(t, pointer, key_type))) -%}
  {%- endfor -%}
  {{ return(selects) }}
{%- endmacro %}


{% macro vault_plan_pit(t, load) -%}
  {#- A ghost that moved changes the pointers of every key. -#}
  {%- for pointer in t.pointers if pointer.is_foreign and pointer.table in load.unread -%}
    {%- set touches = vault_touches(load, pointer.table) -%}
    {%- if vault_query('select 1 from %s as touches where %s limit 1' % (touches, vault_is_foreign_ghost(pointer.table))) -%}
      {%- do load.update(is_whole=true) -%}
    {%- endif -%}
  {%- endfor -%}
  {{ return(vault_plan_snapshots(t, load)) }}
{%- endmacro %}
