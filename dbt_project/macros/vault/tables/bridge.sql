{# A bridge: each walk along the links, at the snapshots at which all of its relationships are alive. #}
{% macro vault_bridge(t, scope=none) -%}
with walks as (
    select
        {{ vault_start(t) }} as {{ t.key }},
      {%- for step in t.steps %}
        {%- for name, column in step.columns.items() %}
        {{ step.alias }}.{{ column }} as {{ name }},
        {%- endfor %}
      {%- endfor %}
        greatest({% for step in t.steps %}{{ step.alias }}.{{ t.ldts }}, {% endfor %}{{ 'scope._since' if scope else vault_beginning() }}) as _from
    from {{ vault_walk(t, t.steps) | indent(4) }}
  {%- if scope %}
    join {{ scope.relation }} as scope on scope._scoped = {{ vault_start(t) }}
  {%- endif %}
),
{% set ending = t.steps | selectattr('satellites') | list %}
{%- for step in ending %}
alive_{{ step.alias }} as (
  {%- for satellite in step.satellites %}
    select * from (
        select {{ step.key }} as _link, is_deleted, {{ t.ldts }} as _from,
            lead({{ t.ldts }}, 1, {{ vault_end() }}) over (partition by {{ step.key }} order by {{ t.ldts }}) as _until
        from {{ ref(satellite) }}
        where {{ step.key }} in (select {{ step.name }} from walks)
    ) as periods
    where not is_deleted{{ '\n    union all' if not loop.last }}
  {%- endfor %}
),
{% endfor %}
paths as (
    select * from (
        select
            {{ vault_lines((t.columns | list)[1:], 'walks', 3) }},
            greatest(walks._from, {{ vault_beginning() }}{% for step in ending %}, alive_{{ step.alias }}._from{% endfor %}) as _from,
            least({{ vault_end() }}, {{ vault_end() }}{% for step in ending %}, alive_{{ step.alias }}._until{% endfor %}) as _until
        from walks
      {%- for step in ending %}
        join alive_{{ step.alias }} on alive_{{ step.alias }}._link = walks.{{ step.name }}
      {%- endfor %}
    ) as overlaps_of_periods
    where _from < _until
),

{{ vault_numbered_snapshots(t, 'select _from from paths\nunion all\nselect _until from paths', scope) }}

select {{ 'distinct ' if t.has_overlaps }}{{ vault_list(t.columns) }}
from paths
join due as begins on begins._at = paths._from
join due as ends on ends._at = paths._until
{{ vault_series('begins._number', 'ends._number') }}
join snapshots on snapshots._number = _n
{%- endmacro %}


{# The joins of a walk's first steps. No walk goes on from a ghost. #}
{% macro vault_walk(t, steps, last=none) -%}
  {%- for step in steps -%}
    {%- set link = last if last and loop.last else ref(step.link) -%}
{{ '\njoin ' if not loop.first }}(
    select * from {{ link }} as link
    where {{ step.entry }} <> {{ vault_ghost_key(t.hash) }}
) as {{ step.alias }}
    {%- if not loop.first %} on {{ step.alias }}.{{ step.entry }} = {{ step.goes_on_from }}{% endif %}
  {%- endfor -%}
{%- endmacro %}


{% macro vault_start(t) %}{{ t.steps[0].alias }}.{{ t.steps[0].entry }}{% endmacro %}


{#
  The hub keys from which a walk reaches a touched relationship. Of a walk whose links were removed, the first removed
  one is in its link's log, and the steps before it still lead there.
#}
{% macro vault_touched_bridge(t, load) -%}
  {%- set selects = [] -%}
  {%- for step in t.steps -%}
    {%- set touched = vault_parent_changes(t, load, step.link, step.entry) -%}
    {%- for satellite in step.satellites -%}
      {%- for select in vault_parent_changes(t, load, satellite, step.key) -%}
        {%- set entries -%}
select link.{{ step.entry }}, _since
from {{ vault_nested(select) }} as changed
join {{ ref(step.link) }} as link on link.{{ step.key }} = changed.{{ step.key }}
        {%- endset -%}
        {%- do touched.append(entries) -%}
      {%- endfor -%}
    {%- endfor -%}
    {%- if touched -%}
      {%- set walk = vault_walk(t, t.steps[:loop.index], vault_nested(touched | join('\nunion all\n'), 1)) -%}
      {%- do selects.append('select ' ~ vault_start(t) ~ ', _since\nfrom ' ~ walk) -%}
    {%- endif -%}
  {%- endfor -%}
  {{ return(selects) }}
{%- endmacro %}


{% macro vault_plan_bridge(t, load) -%}
  {{ return(vault_plan_snapshots(t, load, vault_bridge, vault_touched_bridge)) }}
{%- endmacro %}
