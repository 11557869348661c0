{#
  The rows of a change list that a check has not yet passed, as a relation. A run says up to which load it has.
  Under plain dbt, and in a run of checks alone, it is the whole table.
#}
{% macro vault_unchecked(table, time) -%}
  {%- set relation, run = ref(table), vault_run() -%}
  {%- set logs = {table: vault_log(relation, 'state')} if run else none -%}
  {%- set state = vault_states(logs, vault_present(logs)).get(table) if run else none -%}
  {%- if not state %}{{ return(relation) }}{% endif -%}
  {%- do vault_configure() -%}
  {%- do log(tojson({'vault_checked': {table: [state.build, state.number]}})) -%}
  {%- set build, number = run.checked.get(table, (none, 0)) -%}
  {%- set loads, earliest = state.number - number, state.get('earliest', []) -%}
  {%- if build != state.build or loads < 0 or loads > earliest | length %}{{ return(relation) }}{% endif -%}
  {%- set since = earliest[earliest | length - loads:] | select | min -%}
  (select * from {{ relation }} where {{ time ~ ' >= ' ~ vault_time(since) if since else 'false' }})
{%- endmacro %}
