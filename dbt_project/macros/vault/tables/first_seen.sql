{# Hubs and links: each key once, as it was first seen in any of the change lists that feed the table. #}
{% macro vault_first_seen(t, scope=none, is_seen_once=false) -%}
with sightings as (
  {%- for feed in t.feeds %}
    select
        {{ feed.key }} as {{ t.key }},
      {%- for name, value in feed.columns.items() %}
        {% if t.columns[name] == t.hash %}coalesce({{ value.value }}, {{ vault_ghost_key(t.hash) }})
        {%- elif t.columns[name] == 'text' %}{{ vault_canonical(value.value, value.type) }}
        {%- else %}{{ value.value }}{% endif %} as {{ name }},
      {%- endfor %}
        {{ t.ldts }},
        {{ t.rsrc }}
    from {{ vault_nested(vault_within(ref(feed.changes), feed.key, t.ldts, scope), 1) ~ ' as touched' if scope else ref(feed.changes) }}
    where change <> 'delete' and {{ feed.key }} is not null{{ '\n    union all' if not loop.last }}
  {%- endfor %}
)
{%- if is_seen_once %}

select {{ vault_list(t.columns) }} from sightings
{%- else %},

ranked as (
    select *, row_number() over (partition by {{ t.key }} order by {{ vault_list([t.ldts, t.rsrc] + t.ties) }}) as _rank
    from sightings
)

select {{ vault_list(t.columns) }}
from ranked
where _rank <= 1
{%- endif %}
{%- if not (scope or is_seen_once) %}
union all
{{ vault_ghost_row(t) }}
{%- endif %}
{%- endmacro %}


{# A key that was seen before its earliest touch stays as it is. #}
{% macro vault_plan_first_seen(t, load) -%}
  {%- if load.is_whole -%}
    {%- set is_seen_once = t.feeds | length == 1 and t.feeds[0].has_row_key and vault_has_only_adds(t.feeds[0].changes) -%}
    {{ return(vault_plan_with_ghost(t, load, vault_first_seen(t, is_seen_once=true)) if is_seen_once else vault_plan_whole(t, load)) }}
  {%- endif -%}
  {%- set selects = [] -%}
  {%- for feed in t.feeds if feed.changes in load.unread -%}
    {#- Where the key is the source's own, only an added row can bring a new one. -#}
    {%- set last = feed.is_row_key and vault_last_changes(t, load, feed.changes) -%}
    {%- set adds = last and '(select * from ' ~ last.rows ~ " as changes where change = 'add')" -%}
    {%- set select -%}
select touches.{{ feed.key }}, touches.{{ t.ldts }}
from {{ adds or vault_touches(load, feed.changes) }} as touches
left join {{ this }} as stored on stored.{{ t.key }} = touches.{{ feed.key }}
where stored.{{ t.key }} is null or stored.{{ t.ldts }} >= touches.{{ t.ldts }}
    {%- endset -%}
    {%- do selects.append(select) -%}
  {%- endfor -%}
  {%- set scope = vault_scope(load, 'touched', selects) -%}
  {{ return({'rows': vault_first_seen(t, scope), 'stored': vault_stored(t, load, scope)} if scope else {}) }}
{%- endmacro %}
