{# Small pieces of SQL that several tables use. #}

{% macro vault_time(text) -%}
  {%- set seconds, _, fraction = text.partition('.') -%}
  timestamp '{{ seconds }}.{{ fraction.ljust(6, '0') }}'
{%- endmacro %}

{% macro vault_beginning() %}{{ vault_time('1900-01-01 00:00:00') }}{% endmacro %}

{% macro vault_end() %}{{ vault_time('9999-12-31 00:00:00') }}{% endmacro %}

{% macro vault_text(text) -%}
  '{{ text | replace("'", "''") }}'
{%- endmacro %}

{% macro vault_ghost_key(hash) -%}
  {%- if hash == 'md5' -%}
    cast('00000000-0000-0000-0000-000000000000' as uuid)
  {%- else -%}
    {{ vault_from_hex(vault_text('0' * 64)) }}
  {%- endif -%}
{%- endmacro %}

{# The ghost row: zero for every hash, NULL for every value. #}
{% macro vault_ghost_row(t) -%}
  {%- set of_dimension = {'valid_from': vault_beginning(), 'valid_to': vault_end(), 'is_current': 'true'} -%}
select
  {%- for name, type in t.columns.items() %}
    {% if type == t.hash %}{{ vault_ghost_key(t.hash) }}
    {%- elif name == t.ldts %}{{ vault_beginning() }}
    {%- elif t.kind == 'dimension' and name.strip('"') in of_dimension %}{{ of_dimension[name.strip('"')] }}
    {%- elif name == t.rsrc %}'SYSTEM'
    {%- elif name == 'is_deleted' and t.kind in ('satellite', 'computed') %}false
    {%- else %}null{% endif %} as {{ name }}{{ ',' if not loop.last }}
  {%- endfor %}
{%- endmacro %}

{# `a, b` or `alias.a, alias.b`. #}
{% macro vault_list(names, alias=none) -%}
  {%- for name in names %}{{ alias ~ '.' if alias }}{{ name }}{{ ', ' if not loop.last }}{% endfor -%}
{%- endmacro %}

{# The same with a line for each, for the `select` of a step. #}
{% macro vault_lines(names, alias=none, depth=2) -%}
  {%- for name in names %}{{ alias ~ '.' if alias }}{{ name }}{{ ',\n' ~ '    ' * depth if not loop.last }}{% endfor -%}
{%- endmacro %}

{# A query in brackets, indented to stand at that depth. Line breaks inside a user's text stay as they are. #}
{% macro vault_nested(query, depth=0) -%}
  {%- set parts, indented = (query | trim).split("'"), [] -%}
  {%- for part in parts -%}
    {%- do indented.append(part if loop.index is even else part | replace('\n', '\n' ~ '    ' * (depth + 1))) -%}
  {%- endfor -%}
(
{{ '    ' * (depth + 1) }}{{ indented | join("'") }}
{{ '    ' * depth }})
{%- endmacro %}

{# A name for a step's column, made from one that may be in quotes. #}
{% macro vault_prefixed(prefix, name) -%}
  {{ '"' ~ prefix ~ name[1:] if name.startswith('"') else prefix ~ name }}
{%- endmacro %}

{% macro vault_no_rows(columns) -%}
(
    select
      {%- for name, type in columns.items() %}
        cast(null as {{ vault_type(type) }}) as {{ name }}{{ ',' if not loop.last }}
      {%- endfor %}
    where false
)
{%- endmacro %}

{% macro vault_column_type(relation, name) -%}
  {%- for column in adapter.get_columns_in_relation(relation) if column.name | lower == name.strip('"') | lower -%}
    {{ return(column.dtype | lower) }}
  {%- endfor -%}
  {{ return('varchar') }}
{%- endmacro %}
