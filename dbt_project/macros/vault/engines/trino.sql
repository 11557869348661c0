{% macro trino__vault_digest(text, hash) -%}
  {% if hash == 'md5' %}cast(md5(to_utf8({{ text }})) as uuid){% else %}sha256(to_utf8({{ text }})){% endif %}
{%- endmacro %}

{# Trino's bitwise functions take eight bytes at a time. #}
{% macro trino__vault_xor(a, b, hash) -%}
  {%- set word = 'from_big_endian_64(substr(cast(%s as varbinary), %d, 8))' -%}
  cast(concat(
  {%- for start in range(1, 16 if hash == 'md5' else 32, 8) %}
      to_big_endian_64(bitwise_xor({{ word % (a, start) }}, {{ word % (b, start) }})){{ ',' if not loop.last }}
  {%- endfor %}
  ) as {{ 'uuid' if hash == 'md5' else 'varbinary' }})
{%- endmacro %}

{% macro trino__vault_key_text(key, hash) %}lower(to_hex(cast({{ key }} as varbinary))){% endmacro %}

{% macro trino__vault_utf8_hex(text) %}to_hex(to_utf8({{ text }})){% endmacro %}

{% macro trino__vault_double_bits(value) %}to_hex(to_ieee754_64({{ value }})){% endmacro %}

{% macro trino__vault_is_nan(value) %}is_nan({{ value }}){% endmacro %}

{% macro trino__vault_timestamp_text(value) %}cast(cast({{ value }} as timestamp(6)) as varchar){% endmacro %}

{% macro trino__vault_join_sorted(text) %}array_join(array_sort(array_agg({{ text }})), ''){% endmacro %}

{# Its last_value would search back from every row. #}
{% macro trino__vault_last_known(value) %}max({{ value }}){% endmacro %}

{# One sequence holds at most 10,000 numbers. #}
{% macro trino__vault_series(first, stop) -%}
  cross join unnest(if({{ first }} < {{ stop }}, sequence({{ first }}, {{ stop }} - 1, 10000))) as blocks (_block)
  cross join unnest(sequence(_block, least(_block + 10000, {{ stop }}) - 1)) as series (_n)
{%- endmacro %}

{# date_add stops at milliseconds. #}
{% macro trino__vault_add(unit, amount, time) -%}
  {%- if unit == 'microsecond' -%}
    {%- set nanoseconds = "date_diff('second', timestamp '1970-01-01', date_trunc('second', %s)) * decimal '1000000000'" % time -%}
    {%- set fraction = 'cast(substr(%s, -6) as bigint)' % vault_timestamp_text(time) -%}
    cast(from_unixtime_nanos({{ nanoseconds }} + ({{ fraction }} + {{ amount }}) * 1000) at time zone 'UTC' as timestamp(6))
  {%- else -%}
    date_add('{{ unit }}', {{ amount }}, {{ time }})
  {%- endif -%}
{%- endmacro %}

{% macro trino__vault_to_utc(time, zone) -%}
  cast(at_timezone(with_timezone({{ time }}, '{{ zone }}'), 'UTC') as timestamp(6))
{%- endmacro %}

{% macro trino__vault_from_utc(time, zone) -%}
  cast(at_timezone(with_timezone({{ time }}, 'UTC'), '{{ zone }}') as timestamp(6))
{%- endmacro %}

{# The folder as an external table of a Hive catalog. Each model has its own, so that no two threads make the same one. #}
{% macro trino__vault_parquet(folder, columns, names) -%}
  {%- set root = env_var('VAULT_TYPED_URL', invocation_args_dict.project_dir ~ '/data/cache/typed').rstrip('/') -%}
  {%- set location = ('' if '://' in root else 'file://') ~ root ~ '/' ~ folder -%}
  {%- set name = this.identifier[:100] ~ '_' ~ local_md5(location ~ tojson(columns))[:12] -%}
  {%- set files = api.Relation.create(env_var('TRINO_FILES_CATALOG', 'hive'), target.schema ~ '_files', name) -%}
  {%- set found = [] -%}
  {%- if names is none or names -%}
    {%- set create -%}
      create table if not exists {{ files }} (
          {% for name, type in columns.items() %}{{ name }} {{ type }}{{ ', ' if not loop.last }}{% endfor %}
      ) with (format = 'PARQUET', external_location = '{{ location | replace("'", "''") }}')
    {%- endset -%}
    {%- do vault_execute(create) -%}
    {#- Only a list of paths, spelled as Trino spells them, spares it the other files. -#}
    {%- do found.extend(vault_query('select "$path" from %s limit 1' % files)) -%}
  {%- endif -%}
  {%- if not found -%}
    {{ vault_no_rows(columns) }}
  {%- elif names is none -%}
    {{ files }}
  {%- else -%}
    {%- set path = found[0][0].rpartition('/')[0] | replace("'", "''") -%}
    (select * from {{ files }} where "$path" in ({% for name in names %}'{{ path }}/{{ name }}.parquet'{{ ', ' if not loop.last }}{% endfor %}))
  {%- endif -%}
{%- endmacro %}

{% macro trino__vault_work_table(name) -%}
  {%- set relation = vault_log(name, 'work') -%}
  {{ return((relation | string, 'create or replace table %s' % relation)) }}
{%- endmacro %}

{# By month, since a writer keeps at most 100 partitions open. A new snapshot only adds files. #}
{% macro trino__vault_table_options(t) -%}
  {% if t.is_by_snapshot %}with (partitioning = array['month({{ t.sdts | lower }})']){% endif %}
{%- endmacro %}

{% macro trino__vault_has_transactions() %}{{ return(false) }}{% endmacro %}
