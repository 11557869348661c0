{% macro trino__vault_digest(text, hash) -%}
  {% if hash == 'md5' %}cast(md5(to_utf8({{ text }})) as uuid){% else %}sha256(to_utf8({{ text }})){% endif %}
{%- endmacro %}

{# Trino compiles an expression to one Java method, which may hold 64 KB. A lambda gets a method of its own. #}
{% macro trino__vault_compiled_apart(expression) %}transform(array[0], _unused -> {{ expression }})[1]{% endmacro %}

{# Trino's bitwise functions take eight bytes at a time. #}
{% macro trino__vault_xor(a, b, hash) -%}
  cast(concat(
  {%- for start in range(1, 16 if hash == 'md5' else 32, 8) %}
        to_big_endian_64(bitwise_xor(
            from_big_endian_64(substr(cast({{ a }} as varbinary), {{ start }}, 8)),
            from_big_endian_64(substr(cast({{ b }} as varbinary), {{ start }}, 8))
        )){{ ',' if not loop.last }}
  {%- endfor %}
    ) as {{ 'uuid' if hash == 'md5' else 'varbinary' }})
{%- endmacro %}

{% macro trino__vault_utf8(text) %}to_utf8({{ text }}){% endmacro %}

{% macro trino__vault_double_bits(value) %}to_hex(to_ieee754_64({{ value }})){% endmacro %}

{% macro trino__vault_is_nan(value) %}is_nan({{ value }}){% endmacro %}

{% macro trino__vault_timestamp_text(value) %}cast(cast({{ value }} as timestamp(6)) as varchar){% endmacro %}

{% macro trino__vault_join_sorted(text) %}array_join(array_sort(array_agg({{ text }})), ''){% endmacro %}

{# One sequence holds at most 10,000 numbers. #}
{% macro trino__vault_series(first, stop) -%}
  cross join unnest(if({{ first }} < {{ stop }}, sequence({{ first }}, {{ stop }} - 1, 10000))) as blocks (_block)
    cross join unnest(sequence(_block, least(_block + 10000, {{ stop }}) - 1)) as series (_n)
{%- endmacro %}

{# date_add stops at milliseconds. #}
{% macro trino__vault_add(unit, amount, time) -%}
  {%- if unit == 'microsecond' -%}
    cast(from_unixtime_nanos(
        date_diff('second', timestamp '1970-01-01', date_trunc('second', {{ time }})) * decimal '1000000000'
        + (cast(substr({{ vault_timestamp_text(time) }}, -6) as bigint) + {{ amount }}) * 1000
    ) at time zone 'UTC' as timestamp(6))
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
{% macro trino__vault_parquet(folder, columns, names, is_all) -%}
  {%- if names is not none and not names %}{{ return(vault_no_rows(columns)) }}{% endif -%}
  {%- set root = env_var('VAULT_TYPED_URL', invocation_args_dict.project_dir ~ '/data/cache/typed').rstrip('/') -%}
  {%- set location = ('' if '://' in root else 'file://') ~ root ~ '/' ~ folder -%}
  {%- set name = this.identifier[:100] ~ '_' ~ local_md5(location ~ tojson(columns))[:12] -%}
  {%- set is_private = (config.get('meta') or {}).get('vault', {}).get('is_private') -%}
  {%- set files = api.Relation.create(env_var('TRINO_FILES_CATALOG', 'hive'), (this if is_private else target).schema ~ '_files', name) -%}
  {%- if is_private %}{% do vault_execute('create schema if not exists ' ~ files.without_identifier()) %}{% endif -%}
  {%- set create -%}
    create table if not exists {{ files }} (
        {% for name, type in columns.items() %}{{ name }} {{ type }}{{ ', ' if not loop.last }}{% endfor %}
    ) with (format = 'PARQUET', external_location = {{ vault_text(location) }})
  {%- endset -%}
  {%- do vault_execute(create) -%}
  {#- Only a list of paths, spelled as Trino spells them, spares it the other files. A query's length is limited. -#}
  {%- set found = vault_query('select "$path" from ' ~ files ~ ' limit 1') -%}
  {%- if not found -%}
    {{ vault_no_rows(columns) }}
  {%- elif names is none or names | length > 500 -%}
    {{ files }}
  {%- else -%}
(
    select * from {{ files }}
    where "$path" in (
    {%- for name in names %}
        {{ vault_text(found[0][0].rpartition('/')[0] ~ '/' ~ name ~ '.parquet') }}{{ ',' if not loop.last }}
    {%- endfor %}
    )
)
  {%- endif -%}
{%- endmacro %}

{# PITs and bridges are partitioned by month, since a writer keeps at most 100 partitions open. #}
{% macro trino__vault_replace_table(relation, query, t) -%}
  {%- set options %}{% if t and t.is_by_snapshot %} with (partitioning = array['month({{ t.sdts | lower }})']){% endif %}{% endset -%}
  {{ return(['create or replace table ' ~ relation ~ options ~ ' as\n' ~ query]) }}
{%- endmacro %}

{% macro trino__vault_work_table(name, query) -%}
  {%- set relation = vault_log(this, name ~ '_work') -%}
  {{ return((relation, vault_replace_table(relation, query, none))) }}
{%- endmacro %}

{% macro trino__vault_has_transactions() %}{{ return(false) }}{% endmacro %}
