{# All that differs between engines. The defaults are standard SQL or the most usual form; each engine's file overrides some. #}

{# A type as the generated models name it, in the engine's words. #}
{% macro vault_type(type) -%}
  {{ return(adapter.dispatch('vault_type')(type)) }}
{%- endmacro %}
{% macro default__vault_type(type) -%}
  {{ type }}
{%- endmacro %}

{# The hash of a text, in the type that hash keys are stored as. #}
{% macro vault_digest(text, hash) -%}
  {{ return(adapter.dispatch('vault_digest')(text, hash)) }}
{%- endmacro %}
{% macro default__vault_digest(text, hash) -%}
  {% if hash == 'md5' %}cast(md5({{ text }}) as uuid){% else %}sha256({{ vault_utf8(text) }}){% endif %}
{%- endmacro %}

{# One piece of an expression that may be too long for the engine to compile as a whole. #}
{% macro vault_compiled_apart(expression) -%}
  {{ return(adapter.dispatch('vault_compiled_apart')(expression)) }}
{%- endmacro %}
{% macro default__vault_compiled_apart(expression) -%}
  {{ expression }}
{%- endmacro %}

{# Two hashes, combined bit by bit. #}
{% macro vault_xor(a, b, hash) -%}
  {{ return(adapter.dispatch('vault_xor')(a, b, hash)) }}
{%- endmacro %}
{% macro default__vault_xor(a, b, hash) -%}
  {%- set combined -%}
    substr(varbit_send({% for key in (a, b) -%}
      cast('x' || encode({{ 'uuid_send(' ~ key ~ ')' if hash == 'md5' else key }}, 'hex') as varbit){{ ' # ' if loop.first }}
    {%- endfor %}), 5)
  {%- endset -%}
  {% if hash == 'md5' %}cast(encode({{ combined }}, 'hex') as uuid){% else %}{{ combined }}{% endif %}
{%- endmacro %}

{# A text's bytes. #}
{% macro vault_utf8(text) -%}
  {{ return(adapter.dispatch('vault_utf8')(text)) }}
{%- endmacro %}
{% macro default__vault_utf8(text) -%}
  convert_to({{ text }}, 'UTF8')
{%- endmacro %}

{# Bytes as upper-case hex digits. #}
{% macro vault_to_hex(bytes) -%}
  {{ return(adapter.dispatch('vault_to_hex')(bytes)) }}
{%- endmacro %}
{% macro default__vault_to_hex(bytes) -%}
  to_hex({{ bytes }})
{%- endmacro %}

{% macro vault_from_hex(text) -%}
  {{ return(adapter.dispatch('vault_from_hex')(text)) }}
{%- endmacro %}
{% macro default__vault_from_hex(text) -%}
  from_hex({{ text }})
{%- endmacro %}

{# A double's IEEE 754 bits in hex. #}
{% macro vault_double_bits(value) -%}
  {{ return(adapter.dispatch('vault_double_bits')(value)) }}
{%- endmacro %}
{% macro default__vault_double_bits(value) -%}
  {{ vault_to_hex('float8send(' ~ value ~ ')') }}
{%- endmacro %}

{% macro vault_is_nan(value) -%}
  {{ return(adapter.dispatch('vault_is_nan')(value)) }}
{%- endmacro %}
{% macro default__vault_is_nan(value) -%}
  {{ value }} = 'NaN'
{%- endmacro %}

{# Each character in upper case, where that is one character. The sharp s stays as it is. #}
{% macro vault_upper(text) -%}
  {{ return(adapter.dispatch('vault_upper')(text)) }}
{%- endmacro %}
{% macro default__vault_upper(text) -%}
  replace(upper({{ text }}), 'ẞ', 'ß')
{%- endmacro %}

{# An aggregate: the texts in order, with nothing between them. #}
{% macro vault_join_sorted(text) -%}
  {{ return(adapter.dispatch('vault_join_sorted')(text)) }}
{%- endmacro %}
{% macro default__vault_join_sorted(text) -%}
  string_agg({{ text }}, '' order by {{ text }})
{%- endmacro %}

{# A window function: the last value that is not NULL, of a column whose values only rise. #}
{% macro vault_last_known(value) -%}
  {{ return(adapter.dispatch('vault_last_known')(value)) }}
{%- endmacro %}
{% macro default__vault_last_known(value) -%}
  max({{ value }})
{%- endmacro %}

{# A join that gives each row the numbers `_n` from `first` up to, but without, `stop`. #}
{% macro vault_series(first, stop) -%}
  {{ return(adapter.dispatch('vault_series')(first, stop)) }}
{%- endmacro %}
{% macro default__vault_series(first, stop) -%}
  cross join lateral generate_series({{ first }}, {{ stop }} - 1) as series (_n)
{%- endmacro %}

{# 2026-01-05 #}
{% macro vault_date_text(value) -%}
  {{ return(adapter.dispatch('vault_date_text')(value)) }}
{%- endmacro %}
{% macro default__vault_date_text(value) -%}
  cast({{ value }} as varchar)
{%- endmacro %}

{# 2026-01-05 07:00:00.000000 #}
{% macro vault_timestamp_text(value) -%}
  {{ return(adapter.dispatch('vault_timestamp_text')(value)) }}
{%- endmacro %}
{% macro default__vault_timestamp_text(value) -%}
  to_char({{ value }}, 'YYYY-MM-DD HH24:MI:SS.US')
{%- endmacro %}

{% macro vault_add(unit, amount, time) -%}
  {{ return(adapter.dispatch('vault_add')(unit, amount, time)) }}
{%- endmacro %}
{% macro default__vault_add(unit, amount, time) -%}
  ({{ time }} + ({{ amount }}) * interval '{{ '3 months' if unit == 'quarter' else '1 ' ~ unit }}')
{%- endmacro %}

{% macro vault_seconds_between(first, last) -%}
  {{ return(adapter.dispatch('vault_seconds_between')(first, last)) }}
{%- endmacro %}
{% macro default__vault_seconds_between(first, last) -%}
  date_diff('second', {{ first }}, {{ last }})
{%- endmacro %}

{% macro vault_to_utc(time, zone) -%}
  {{ return(adapter.dispatch('vault_to_utc')(time, zone)) }}
{%- endmacro %}
{% macro default__vault_to_utc(time, zone) -%}
  timezone('UTC', timezone('{{ zone }}', {{ time }}))
{%- endmacro %}

{% macro vault_from_utc(time, zone) -%}
  {{ return(adapter.dispatch('vault_from_utc')(time, zone)) }}
{%- endmacro %}
{% macro default__vault_from_utc(time, zone) -%}
  timezone('{{ zone }}', timezone('UTC', {{ time }}))
{%- endmacro %}

{# The exported rows of these deliveries of a source, as a relation. It may hold those of the others too. #}
{% macro vault_typed_rows(t, ids, is_all) -%}
  {{ return(adapter.dispatch('vault_typed_rows')(t, ids, is_all)) }}
{%- endmacro %}
{% macro default__vault_typed_rows(t, ids, is_all) -%}
  {{ vault_parquet('rows/' ~ t.source ~ '/' ~ t.read_definition, t.typed_columns, ids, is_all) }}
{%- endmacro %}

{# The exported `deliveries` or `rejects` of one source, or with none of all, as a relation. #}
{% macro vault_typed_audit(folder, columns, source) -%}
  {{ return(adapter.dispatch('vault_typed_audit')(folder, columns, source)) }}
{%- endmacro %}
{% macro default__vault_typed_audit(folder, columns, source) -%}
  {{ vault_parquet(folder, columns, [source] if source else none, false) }}
{%- endmacro %}

{# For an engine that reads the exported files itself: the named ones, or all in the folder. #}
{% macro vault_parquet(folder, columns, names, is_all) -%}
  {{ return(adapter.dispatch('vault_parquet')(folder, columns, names, is_all)) }}
{%- endmacro %}
{% macro default__vault_parquet(folder, columns, names, is_all) -%}
  {{ exceptions.raise_compiler_error('A vault does not run on ' ~ target.type) }}
{%- endmacro %}

{# The statements that make a table anew. `t` is given for a vault table, and is none for a log. #}
{% macro vault_replace_table(relation, query, t) -%}
  {{ return(adapter.dispatch('vault_replace_table')(relation, query, t)) }}
{%- endmacro %}
{% macro default__vault_replace_table(relation, query, t) -%}
  {{ return(['create or replace table ' ~ relation ~ ' as\n' ~ query]) }}
{%- endmacro %}

{# The name of a table that lives for one load, and the statements that make it. #}
{% macro vault_work_table(name, query) -%}
  {{ return(adapter.dispatch('vault_work_table')(name, query)) }}
{%- endmacro %}
{% macro default__vault_work_table(name, query) -%}
  {{ return((adapter.quote(name), ['create temporary table ' ~ adapter.quote(name) ~ ' as\n' ~ query])) }}
{%- endmacro %}

{# Set the transaction up for a load or a check. #}
{% macro vault_configure() -%}
  {{ return(adapter.dispatch('vault_configure')()) }}
{%- endmacro %}
{% macro default__vault_configure() %}{% endmacro %}

{# Tell the planner of a load's new times, or it takes the new rows for next to none. #}
{% macro vault_refresh_statistics(relation, time) -%}
  {{ return(adapter.dispatch('vault_refresh_statistics')(relation, time)) }}
{%- endmacro %}
{% macro default__vault_refresh_statistics(relation, time) %}{% endmacro %}

{# Keep two of dbt's threads from creating one schema at the same moment, where the engine would fail one of them. #}
{% macro vault_take_turns() -%}
  {{ return(adapter.dispatch('vault_take_turns')()) }}
{%- endmacro %}
{% macro default__vault_take_turns() %}{% endmacro %}

{% macro vault_has_transactions() -%}
  {{ return(adapter.dispatch('vault_has_transactions')()) }}
{%- endmacro %}
{% macro default__vault_has_transactions() -%}
  {{ return(true) }}
{%- endmacro %}

{# In bytes; none if no name that vault.yml allows is too long. #}
{% macro vault_longest_name() -%}
  {{ return(adapter.dispatch('vault_longest_name')()) }}
{%- endmacro %}
{% macro default__vault_longest_name() -%}
  {{ return(none) }}
{%- endmacro %}
