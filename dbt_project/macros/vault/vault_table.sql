{#
  The one macro that a generated model calls. `t` describes the table, with every name resolved and quoted.
  The model compiles to the query that defines the whole table; the `vault` materialisation loads only what changed.
#}
{% macro vault_table(t) -%}
  {#- With this key, any dagster-dbt definitions know the table by its bare name, whatever its schema. -#}
  {%- set dagster = dict({'asset_key': [model.name]}, **(model.config.get('meta') or {}).get('dagster', {})) -%}
  {%- do config(materialized='vault', meta={'vault': t, 'dagster': dagster}) -%}
  {%- if vault_short_name(model.name) != model.name %}{% do config(alias=vault_short_name(model.name)) %}{% endif -%}
  {%- if execute -%}
    {{ vault_with_short_names(vault_kind(t).query(t)) }}
  {%- else -%}
    {%- for name in t.refs %}{% do ref(name) %}{% endfor -%}
    {%- for name in t.sources %}{% do source('source', name) %}{% endfor -%}
    {%- if t.relation %}{% do source(*t.relation) if t.relation | length == 2 else ref(*t.relation) %}{% endif -%}
  {%- endif -%}
{%- endmacro %}


{# Each kind of table has a query that defines it, and a plan by which it is loaded. A view needs no plan. #}
{% macro vault_kind(t) -%}
  {{ return({
    'changes': {'query': vault_changes, 'plan': vault_plan_changes},
    'current': {'query': vault_current, 'plan': vault_plan_current},
    'first_seen': {'query': vault_first_seen, 'plan': vault_plan_first_seen},
    'satellite': {'query': vault_satellite, 'plan': vault_plan_satellite},
    'calendar': {'query': vault_calendar, 'plan': vault_plan_whole},
    'index': {'query': vault_index, 'plan': vault_plan_index},
    'pit': {'query': vault_pit, 'plan': vault_plan_pit},
    'bridge': {'query': vault_bridge, 'plan': vault_plan_bridge},
    'dimension': {'query': vault_dimension, 'plan': vault_plan_dimension},
    'computed': {'query': vault_computed, 'plan': vault_plan_whole},
    'fact': {'query': vault_fact, 'plan': vault_plan_fact},
    'audit': {'query': vault_audit, 'plan': vault_plan_whole},
    'history': {'query': vault_history},
    'wide': {'query': vault_wide},
  }[t.kind]) }}
{%- endmacro %}
