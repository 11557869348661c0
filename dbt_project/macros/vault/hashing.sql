{# A value as text that is the same on every engine. docs/tables.md has the rules and test vectors. #}
{% macro vault_canonical(value, type) -%}
  {%- if type == 'text' -%}
    {{ value }}
  {%- elif type == 'timestamp' -%}
    {{ vault_timestamp_text(value) }}
  {%- elif type == 'double' -%}
    case when {{ vault_is_nan(value) }} then 'NaN' else lower({{ vault_double_bits(value) }}) end
  {%- elif type.startswith('decimal') and not type.endswith(',0)') -%}
    {%- set precision, scale = type[8:-1].split(',') -%}
    {%- set digits = 'cast(' ~ value ~ ' as varchar)' -%}
    {%- if precision == scale %}{% set digits = "replace(replace(" ~ digits ~ ", '0.', '.'), '.', '0.')" %}{% endif -%}
    rtrim(rtrim({{ digits }}, '0'), '.')
  {%- else -%}
    cast({{ value }} as varchar)
  {%- endif -%}
{%- endmacro %}

{# One part of a hash's input. Text that could be taken for a marker is written as ^^ and its bytes in hex. #}
{% macro vault_hash_part(part) -%}
  {%- set text = vault_canonical(part.value, part.type) -%}
  {%- if part.ignore_case %}{% set text = "replace(upper(" ~ text ~ "), 'ẞ', 'ß')" %}{% endif -%}
  {%- if part.type == 'text' -%}
    case when strpos('|' || {{ text }} || '|', '||') > 0 and {{ text }} <> '' or strpos({{ text }}, '^^') > 0
        then '^^' || lower({{ vault_utf8_hex(text) }}) else coalesce({{ text }}, '^^') end
  {%- else -%}
    coalesce({{ text }}, '^^')
  {%- endif -%}
{%- endmacro %}

{% macro vault_hash(parts, hash) -%}
  {%- set input -%}
    concat_ws('||', {% for part in parts %}
      {{ vault_hash_part(part) }}{{ ',' if not loop.last }}{% else %}''{% endfor %})
  {%- endset -%}
  {{ vault_digest(input, hash) }}
{%- endmacro %}

{# The all-zero key that goes with a key of a user's model, whatever its type. #}
{% macro vault_zero_like(key, type) -%}
  {%- if 'char' in type -%}
    lpad('', cast(length({{ key }}) as integer), '0')
  {%- elif type in ('blob', 'varbinary') -%}
    from_hex(lpad('', cast(length(to_hex({{ key }})) as integer), '0'))
  {%- elif type == 'uuid' -%}
    {{ vault_ghost_key('md5') }}
  {%- else -%}
    cast(0 as {{ type }})
  {%- endif -%}
{%- endmacro %}

{% macro vault_column_type(relation, name) -%}
  {%- set types = [] -%}
  {%- for column in adapter.get_columns_in_relation(relation) if column.name | lower == name.strip('"') | lower -%}
    {%- do types.append(column.dtype | lower) -%}
  {%- endfor -%}
  {{ return(types[0] if types else 'varchar') }}
{%- endmacro %}
