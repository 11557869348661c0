{#
  A type 2 dimension. At each time at which a satellite has a row for a key, the key gets every satellite's row then in
  force. A version begins where the key comes alive or a value differs, and ends where the next begins or the key goes.
#}
{% macro vault_dimension(t, scope=none) -%}
  {%- set values = t.satellites | map(attribute='shown') | map('list') | sum(start=[]) -%}
with
{%- for satellite in t.satellites %}

{{ satellite.table }} as (
    select * from {{ ref(satellite.table) }}
    where {{ t.key }} {% if scope %}in (select _scoped from {{ scope.relation }}){% else %}<> {{ vault_ghost_key(t.hash) }}{% endif %}
),
{%- endfor %}

events as (
  {%- for satellite in t.satellites %}
    select
        {{ t.key }},
        {{ t.ldts }} as _at
      {%- for other in t.satellites %},
        {{ t.ldts if other is sameas satellite else 'cast(null as timestamp(6))' }} as _{{ other.table }}_ldts
      {%- endfor %}
    from {{ satellite.table }}{{ '\n    union all' if not loop.last }}
  {%- endfor %}
),

in_force as (
    select
        {{ t.key }},
        _at
      {%- for satellite in t.satellites %},
        {{ vault_last_known('max(_' ~ satellite.table ~ '_ldts)') }} over so_far as _{{ satellite.table }}_ldts
      {%- endfor %}
    from events
    group by {{ t.key }}, _at
    window so_far as (partition by {{ t.key }} order by _at rows unbounded preceding)
),

states as (
    select
        in_force.{{ t.key }},
        in_force._at,
      {%- for satellite in t.satellites %}
        {%- for name, column in satellite.shown.items() %}
        {{ satellite.table }}.{{ column }} as {{ name }},
        {%- endfor %}
      {%- endfor %}
        coalesce({% for satellite in t.satellites %}not {{ satellite.table }}.is_deleted{{ ' or ' if not loop.last }}{% endfor %}, false) as _is_alive
    from in_force
  {%- for satellite in t.satellites %}
    left join {{ satellite.table }}
        on {{ satellite.table }}.{{ t.key }} = in_force.{{ t.key }} and {{ satellite.table }}.{{ t.ldts }} = in_force._{{ satellite.table }}_ldts
  {%- endfor %}
),

compared as (
    select
        *,
        _is_alive <> lag(_is_alive, 1, false) over per_key
      {%- for name in values %}
            or {{ name }} is distinct from lag({{ name }}) over per_key
      {%- endfor %} as _differs
    from states
    window per_key as (partition by {{ t.key }} order by _at)
),

versions as (
    select *, lead(_at) over (partition by {{ t.key }} order by _at) as _next_at
    from compared
    where _differs
)

select
    {{ vault_digest(vault_key_text('versions.' ~ t.key, t.hash) ~ " || '||' || " ~ vault_timestamp_text('_at'), t.hash) }} as {{ t.version_key }},
    versions.{{ t.key }},
  {%- for name, value in t.business_key.items() %}
    {{ value }} as {{ name }},
  {%- endfor %}
    _at as valid_from,
    coalesce(_next_at, {{ vault_end() }}) as valid_to,
    _next_at is null as is_current
  {%- for name in values %},
    versions.{{ name }}
  {%- endfor %}
from versions
{%- for join in t.key_joins %}
join {{ ref(join.table) }} as {{ join.alias }} on {{ join.on }}
{%- endfor %}
where _is_alive
{%- if t.has_ghost and not scope %}

union all

{{ vault_ghost_row(t) }}
{%- endif %}
{%- endmacro %}


{# A touched key's versions are worked out again. So are those of a link whose member came or is spelled anew. #}
{% macro vault_plan_dimension(t, load) -%}
  {%- if load.is_whole %}{{ return(vault_plan_whole(t, load)) }}{% endif -%}
  {%- set selects = [] -%}
  {%- for table in [t.parent] + t.satellites | map(attribute='table') | list if table in load.unread -%}
    {%- do selects.append(vault_pairs(t.key, t.ldts, vault_touches(load, table))) -%}
  {%- endfor -%}
  {%- for member in t.members if member.hub in load.unread -%}
    {%- set links -%}
{{ vault_pairs(t.key, t.ldts, ref(t.parent), 'link') }}
where {{ member.role }} in (select {{ member.key }} from {{ vault_touches(load, member.hub) }} as touches)
    {%- endset -%}
    {%- do selects.append(links) -%}
  {%- endfor -%}
  {%- set scope = vault_scope(load, 'touched', selects) -%}
  {{ return({'rows': vault_dimension(t, scope), 'stored': vault_within(this, t.key, none, scope)} if scope else {}) }}
{%- endmacro %}
