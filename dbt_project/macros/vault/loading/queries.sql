{% macro vault_execute(sql) -%}
  {%- do adapter.execute(sql, auto_begin=true) -%}
{%- endmacro %}

{% macro vault_query(sql) -%}
  {{ return(adapter.execute(sql, auto_begin=true, fetch=true)[1].rows) }}
{%- endmacro %}

{# Keep a query's result for the length of this load, and give its name. #}
{% macro vault_work(load, name, sql) -%}
  {%- set relation, create = vault_work_table(this.identifier ~ '__' ~ name) -%}
  {%- do vault_execute(create ~ ' as\n' ~ sql) -%}
  {%- do load.work.append(relation) -%}
  {{ return(relation) }}
{%- endmacro %}
