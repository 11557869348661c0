{% macro vault_time(text) -%}
  cast(timestamp '{{ text }}' as timestamp(6))
{%- endmacro %}

{% macro vault_beginning() -%}
  {{ vault_time('1900-01-01 00:00:00') }}
{%- endmacro %}

{% macro vault_end() -%}
  {{ vault_time('9999-12-31 00:00:00') }}
{%- endmacro %}

{% macro vault_ghost_key(hash) -%}
  {%- if hash == 'md5' -%}
    cast('00000000-0000-0000-0000-000000000000' as uuid)
  {%- else -%}
    from_hex('{{ '0' * 64 }}')
  {%- endif -%}
{%- endmacro %}

{# The ghost row: zero for every hash, NULL for every value. #}
{% macro vault_ghost_row(t) -%}
select
  {%- for name, type in t.columns.items() %}
    {% if type == t.hash %}{{ vault_ghost_key(t.hash) }}
    {%- elif name == t.ldts %}{{ vault_beginning() }}
    {%- elif name == t.rsrc %}'SYSTEM'
    {%- elif name == 'is_deleted' and t.kind == 'satellite' %}false
    {%- else %}null{% endif %} as {{ name }}{{ ',' if not loop.last }}
  {%- endfor %}
{%- endmacro %}

{# `a, b` or `alias.a, alias.b`. #}
{% macro vault_list(names, alias=none) -%}
  {%- for name in names %}{{ alias ~ '.' if alias }}{{ name }}{{ ', ' if not loop.last }}{% endfor -%}
{%- endmacro %}

{# A name for a step's column, made from one that may be in quotes. #}
{% macro vault_prefixed(prefix, name) -%}
  {{ '"' ~ prefix ~ name[1:] if name.startswith('"') else prefix ~ name }}
{%- endmacro %}

{% macro vault_no_rows(columns) -%}
  (select {% for name, type in columns.items() %}cast(null as {{ type }}) as {{ name }}{{ ',' if not loop.last }} {% endfor %}where false)
{%- endmacro %}
