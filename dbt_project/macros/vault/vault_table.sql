{#
  The one macro that a generated model calls. `t` describes the table, with every name resolved and quoted.
  The model compiles to the query that defines the whole table; the `vault` materialisation loads only what changed.
#}
{% macro vault_table(t) -%}
  {%- do config(materialized='view' if t.is_view else 'vault', meta={'vault': t}) -%}
  {%- if execute -%}
    {{ context['vault_' ~ t.kind](t) }}
  {%- else -%}
    {%- for name in t.refs %}{% do ref(name) %}{% endfor -%}
    {%- for name in t.sources %}{% do source('source', name) %}{% endfor -%}
  {%- endif -%}
{%- endmacro %}
