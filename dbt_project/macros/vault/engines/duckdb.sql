{% macro duckdb__vault_digest(text, hash) -%}
  {% if hash == 'md5' %}cast(md5({{ text }}) as uuid){% else %}from_hex(sha256({{ text }})){% endif %}
{%- endmacro %}

{% macro duckdb__vault_xor(a, b, hash) -%}
  {%- set bits, stored = ('uhugeint', 'uuid') if hash == 'md5' else ('bit', 'blob') -%}
  cast(xor(cast({{ a }} as {{ bits }}), cast({{ b }} as {{ bits }})) as {{ stored }})
{%- endmacro %}

{% macro duckdb__vault_key_text(key, hash) -%}
  {% if hash == 'md5' %}replace(cast({{ key }} as varchar), '-', ''){% else %}lower(to_hex({{ key }})){% endif %}
{%- endmacro %}

{% macro duckdb__vault_utf8_hex(text) %}to_hex(encode({{ text }})){% endmacro %}

{% macro duckdb__vault_double_bits(value) %}to_hex(cast(cast({{ value }} as bit) as blob)){% endmacro %}

{% macro duckdb__vault_is_nan(value) %}isnan({{ value }}){% endmacro %}

{% macro duckdb__vault_timestamp_text(value) %}strftime({{ value }}, '%Y-%m-%d %H:%M:%S.%f'){% endmacro %}

{% macro duckdb__vault_join_sorted(text) %}array_to_string(list_sort(list({{ text }})), ''){% endmacro %}

{% macro duckdb__vault_last_known(value) %}last_value({{ value }} ignore nulls){% endmacro %}

{% macro duckdb__vault_series(first, stop) -%}
  cross join unnest(range({{ first }}, {{ stop }})) as series (_n)
{%- endmacro %}

{% macro duckdb__vault_add(unit, amount, time) %}({{ time }} + interval ({{ amount }}) {{ unit }}){% endmacro %}

{% macro duckdb__vault_to_utc(time, zone) %}timezone('UTC', timezone('{{ zone }}', {{ time }})){% endmacro %}

{% macro duckdb__vault_from_utc(time, zone) %}timezone('{{ zone }}', timezone('UTC', {{ time }})){% endmacro %}

{% macro duckdb__vault_parquet(folder, columns, names) -%}
  {#- The project's path is text, not a pattern. -#}
  {%- set project = modules.re.sub('([*?[])', '[\\1]', invocation_args_dict.project_dir) | replace("'", "''") -%}
  {%- set path = project ~ '/data/cache/typed/' ~ folder ~ '/' -%}
  {%- set files = [] -%}
  {%- for name in (['*'] if names is none else names) %}{% do files.append("'" ~ path ~ name ~ ".parquet'") %}{% endfor -%}
  {%- set found = vault_query('select count(*) from glob([' ~ files | join(', ') ~ '])')[0][0] if files else 0 -%}
  {%- if folder.startswith('rows/') and found < files | length %}{% do vault_refuse_missing_files(folder.split('/')[1]) %}{% endif -%}
  {%- if found -%}
    read_parquet([{{ files | join(', ') }}], hive_partitioning = false)
  {%- else -%}
    {{ vault_no_rows(columns) }}
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__vault_work_table(name) -%}
  {{ return(('temp.main.' ~ name, 'create or replace temporary table ' ~ name)) }}
{%- endmacro %}

{% macro duckdb__vault_table_options(t) %}{% endmacro %}

{% macro duckdb__vault_has_transactions() %}{{ return(true) }}{% endmacro %}
