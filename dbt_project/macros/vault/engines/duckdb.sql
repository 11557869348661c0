{% macro duckdb__vault_digest(text, hash) -%}
  {% if hash == 'md5' %}cast(from_hex(md5({{ text }})) as uuid){% else %}from_hex(sha256({{ text }})){% endif %}
{%- endmacro %}

{% macro duckdb__vault_xor(a, b, hash) -%}
  {%- set bits, stored = ('uhugeint', 'uuid') if hash == 'md5' else ('bit', 'blob') -%}
  cast(xor(cast({{ a }} as {{ bits }}), cast({{ b }} as {{ bits }})) as {{ stored }})
{%- endmacro %}

{% macro duckdb__vault_utf8(text) %}encode({{ text }}){% endmacro %}

{% macro duckdb__vault_double_bits(value) %}to_hex(cast(cast({{ value }} as bit) as blob)){% endmacro %}

{% macro duckdb__vault_is_nan(value) %}isnan({{ value }}){% endmacro %}

{% macro duckdb__vault_timestamp_text(value) %}strftime({{ value }}, '%Y-%m-%d %H:%M:%S.%f'){% endmacro %}

{% macro duckdb__vault_join_sorted(text) %}array_to_string(list_sort(list({{ text }})), ''){% endmacro %}

{% macro duckdb__vault_last_known(value) %}last_value({{ value }} ignore nulls){% endmacro %}

{% macro duckdb__vault_series(first, stop) -%}
  cross join unnest(range({{ first }}, {{ stop }})) as series (_n)
{%- endmacro %}

{% macro duckdb__vault_parquet(folder, columns, names, is_all) -%}
  {#- The project's path is text, not a pattern. -#}
  {%- set path = modules.re.sub('([*?[])', '[\\1]', invocation_args_dict.project_dir) ~ '/data/cache/typed/' ~ folder ~ '/' -%}
  {%- set everything = vault_text(path ~ '*.parquet') -%}
  {%- set present = vault_query('select parse_filename(file, true) from glob(' ~ everything ~ ')') | map(attribute=0) | list -%}
  {%- set wanted = present if names is none else names -%}
  {%- if set(wanted).difference(present) -%}
    {%- if folder.startswith('rows/') %}{% do vault_refuse_missing_files(folder.split('/')[1]) %}{% endif -%}
    {{ vault_no_rows(columns) }}
  {%- elif not wanted -%}
    {{ vault_no_rows(columns) }}
  {%- elif names is none or is_all and names | length == present | length -%}
    read_parquet({{ everything }}, hive_partitioning = false{{ ', union_by_name = true' if names is none }})
  {%- else -%}
read_parquet([
    {%- for name in names %}
    {{ vault_text(path ~ name ~ '.parquet') }}{{ ',' if not loop.last }}
    {%- endfor %}
], hive_partitioning = false)
  {%- endif -%}
{%- endmacro %}

{# DuckDB has no lock to wait for. So each thread has its own quarter of a second in turn, and sleeps until that begins. #}
{% macro duckdb__vault_take_turns() -%}
  {%- set threads, number = invocation_args_dict.get('threads') or target.threads, modules.re.findall('\\d+', thread_id) -%}
  {%- if threads > 1 and number -%}
    {%- set round, start = 250 * threads, 250 * (number[0] | int % threads) -%}
    {%- set now = (modules.datetime.datetime.now().timestamp() * 1000) | int -%}
    {%- do vault_query('select sleep_ms(' ~ (start - now) % round ~ ')') -%}
    {%- do adapter.commit() -%} {#- Only a new transaction sees what the others have created meanwhile. -#}
  {%- endif -%}
{%- endmacro %}
