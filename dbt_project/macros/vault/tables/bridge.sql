{# A bridge: each walk along the links, at the snapshots at which all of its relationships are alive. #}
{% macro vault_bridge(t, scope=none) -%}
with walks as (
    select
        step_1.{{ t.steps[0].entry }} as {{ t.key }},
      {%- for step in t.steps %}
        {%- set alias = 'step_%d' % loop.index %}
        {%- for name, column in step.columns.items() %}
        {{ alias }}.{{ column }} as {{ name }},
        {%- endfor %}
      {%- endfor %}
        greatest({% for step in t.steps %}step_{{ loop.index }}.{{ t.ldts }}, {% endfor %}{{ 'scope._since' if scope else vault_beginning() }}) as _from
    from {{ vault_walk(t, t.steps) }}
    {% if scope %}join {{ scope.relation }} as scope on scope._scoped = step_1.{{ t.steps[0].entry }}{% endif %}
),
{% set ending = t.steps | selectattr('satellites') | list %}
{%- for step in ending %}
alive_{{ loop.index }} as (
  {%- for satellite in step.satellites %}
    select * from (
        select {{ step.key }} as _link, is_deleted, {{ t.ldts }} as _from,
            lead({{ t.ldts }}, 1, {{ vault_end() }}) over (partition by {{ step.key }} order by {{ t.ldts }}) as _until
        from {{ ref(satellite) }}
        where {{ step.key }} in (select {{ step.name }} from walks)
    ) as periods
    where not is_deleted
    {{ 'union all' if not loop.last }}
  {%- endfor %}
),
{% endfor %}
paths as (
    select * from (
        select
            {{ vault_list((t.columns | list)[1:], 'walks') }},
            greatest(walks._from, {{ vault_beginning() }}{% for step in ending %}, alive_{{ loop.index }}._from{% endfor %}) as _from,
            least({{ vault_end() }}, {{ vault_end() }}{% for step in ending %}, alive_{{ loop.index }}._until{% endfor %}) as _until
        from walks
      {%- for step in ending %}
        join alive_{{ loop.index }} on alive_{{ loop.index }}._link = walks.{{ step.name }}
      {%- endfor %}
    ) as overlaps_of_periods
    where _from < _until
),

{{ vault_numbered_snapshots(t, 'select _from from paths union all select _until from paths', scope) }}

select {{ 'distinct ' if t.has_overlaps }}{{ vault_list(t.columns) }}
from paths
join due as begins on begins._at = paths._from
join due as ends on ends._at = paths._until
{{ vault_series('begins._no', 'ends._no') }}
join snapshots on snapshots._no = _n
{%- endmacro %}


{# The joins of a walk's first steps. No walk goes on from a ghost. #}
{% macro vault_walk(t, steps, last=none) -%}
  {%- for step in steps -%}
    {%- set link = last if last and loop.last else ref(step.link) -%}
    {{ 'join ' if not loop.first }}(select * from {{ link }} as link where {{ step.entry }} <> {{ vault_ghost_key(t.hash) }}) as step_{{ loop.index }}
    {%- if not loop.first %} on step_{{ loop.index }}.{{ step.entry }} = {{ step.goes_on_from }}{% endif %}
    {% endfor -%}
{%- endmacro %}


{#
  The hub keys from which a walk reaches a touched relationship. Of a walk whose links were removed, the first removed
  one is in its link's log, and the steps before it still lead there.
#}
{% macro vault_touched_bridge(t, load) -%}
  {%- set selects = [] -%}
  {%- for step in t.steps -%}
    {%- set news = vault_news(t, load, step.link, step.entry) -%}
    {%- for satellite in step.satellites -%}
      {%- for select in vault_news(t, load, satellite, step.key) -%}
        {%- set joined = (step.entry, select, ref(step.link), step.key, step.key) -%}
        {%- do news.append('select link.%s, _since from (%s) as news join %s as link on link.%s = news.%s' % joined) -%}
      {%- endfor -%}
    {%- endfor -%}
    {%- if news -%}
      {%- set walk = vault_walk(t, t.steps[:loop.index], '(%s)' % news | join(' union all ')) -%}
      {%- do selects.append('select step_1.%s, _since from %s' % (t.steps[0].entry, walk)) -%}
    {%- endif -%}
  {%- endfor -%}
  {{ return(selects) }}
{%- endmacro %}


{% macro vault_plan_bridge(t, load) %}{{ return(vault_plan_snapshots(t, load)) }}{% endmacro %}
