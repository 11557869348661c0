{# Run a statement, and give the number of rows that it wrote. The statements of a load are kept for target/run. #}
{% macro vault_execute(sql) -%}
  {%- set sql = vault_with_short_names(sql) -%}
  {%- do store_result('vault_statements', vault_statements() + [sql | trim]) -%}
  {%- set response, result = adapter.execute(sql, auto_begin=true, fetch=true) -%}
  {{ return((result.rows[0][0] if result.rows else response.rows_affected) | int) }}
{%- endmacro %}

{% macro vault_statements() -%}
  {%- set stored = load_result('vault_statements') -%}
  {{ return(stored.response if stored else []) }}
{%- endmacro %}

{% macro vault_query(sql) -%}
  {{ return(adapter.execute(vault_with_short_names(sql), auto_begin=true, fetch=true)[1].rows) }}
{%- endmacro %}

{% macro vault_create(relation, query, t=none) -%}
  {%- for statement in vault_replace_table(relation, query, t) %}{% do vault_execute(statement) %}{% endfor -%}
{%- endmacro %}

{# Keep a query's result for the length of this load, and give its name. #}
{% macro vault_work(load, name, query) -%}
  {%- set relation, statements = vault_work_table('_' ~ name, query) -%}
  {%- for statement in statements %}{% do vault_execute(statement) %}{% endfor -%}
  {%- do load.work.append(relation) -%}
  {{ return(relation) }}
{%- endmacro %}

{# What the run that started dbt tells the macros. Plain dbt has none. #}
{% macro vault_run() -%}
  {{ return(fromjson(env_var('VAULT_RUN', 'null')) if execute else none) }}
{%- endmacro %}
