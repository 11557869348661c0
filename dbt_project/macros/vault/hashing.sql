{# A value as text that is the same on every engine. docs/reference/tables.md has the rules and test vectors. #}
{% macro vault_canonical(value, type) -%}
  {%- if type == 'text' -%}
    {{ value }}
  {%- elif type == 'timestamp' -%}
    {{ vault_timestamp_text(value) }}
  {%- elif type == 'date' -%}
    {{ vault_date_text(value) }}
  {%- elif type == 'double' -%}
    case when {{ vault_is_nan(value) }} then 'NaN' else lower({{ vault_double_bits(value) }}) end
  {%- elif type.startswith('decimal') and not type.endswith(',0)') -%}
    {%- set precision, scale = type[8:-1].split(',') -%}
    {%- if precision == scale -%} {#- Engines differ on the zero before the point of such a number. -#}
      rtrim(rtrim(replace(replace(cast({{ value }} as varchar), '0.', '.'), '.', '0.'), '0'), '.')
    {%- else -%}
      {%- set text = 'cast(' ~ value ~ ' as varchar)' -%}
      case when {{ text }} like '%0' then rtrim(rtrim({{ text }}, '0'), '.') else {{ text }} end
    {%- endif -%}
  {%- else -%}
    cast({{ value }} as varchar)
  {%- endif -%}
{%- endmacro %}


{# One part of a hash's input. Text that could be taken for a separator or for NULL is written as ^^ and its hex. #}
{% macro vault_hash_part(part) -%}
  {%- set text = vault_canonical(part.value, part.type) -%}
  {%- set text = vault_upper(text) if part.ignore_case else text -%}
  {%- if part.type == 'text' -%}
case
    when strpos({{ text }}, '|') + strpos({{ text }}, '^') = 0 then {{ text }}
    when strpos('|' || {{ text }} || '|', '||') > 0 and {{ text }} <> '' or strpos({{ text }}, '^^') > 0
    then '^^' || lower({{ vault_utf8_hex(text) }})
    else coalesce({{ text }}, '^^')
end
  {%- else -%}
coalesce({{ text }}, '^^')
  {%- endif -%}
{%- endmacro %}


{% macro vault_hash(parts, hash, depth=1) -%}
  {%- set texts = [] -%}
  {%- for part in parts %}{% do texts.append(vault_hash_part(part)) %}{% endfor -%}
  {{ vault_digest(vault_joined(texts or ["''"], depth), hash) }}
{%- endmacro %}


{# PostgreSQL allows a function 100 arguments, and Trino 127, so many texts are joined in groups. #}
{% macro vault_joined(texts, depth) -%}
  {%- if texts | length > 50 -%}
    {%- set groups = [] -%}
    {%- for group in texts | batch(50) %}{% do groups.append(vault_compiled_apart(vault_joined(group, 0))) %}{% endfor -%}
    {{ vault_joined(groups, depth) }}
  {%- else -%}
    concat_ws{{ vault_nested((["'||'"] + texts) | join(',\n'), depth) }}
  {%- endif -%}
{%- endmacro %}


{# The all-zero key that goes with a key of a user's model, whatever its type. #}
{% macro vault_zero_like(key, type) -%}
  {%- if 'char' in type or type == 'text' -%}
    lpad('', cast(length({{ key }}) as integer), '0')
  {%- elif vault_is_binary(type) -%}
    {%- set zeros %}lpad('', cast(length({{ vault_to_hex(key) }}) as integer), '0'){% endset -%}
    {{ vault_from_hex(zeros) }}
  {%- elif type == 'uuid' -%}
    {{ vault_ghost_key('md5') }}
  {%- else -%}
    cast(0 as {{ type }})
  {%- endif -%}
{%- endmacro %}


{% macro vault_is_binary(type) %}{{ return(type in ('blob', 'varbinary', 'bytea')) }}{% endmacro %}


{# A hash in lower-case hex. #}
{% macro vault_key_text(key, hash) -%}
  {% if hash == 'md5' %}replace(cast({{ key }} as varchar), '-', ''){% else %}lower({{ vault_to_hex(key) }}){% endif %}
{%- endmacro %}


{% macro vault_utf8_hex(text) %}{{ vault_to_hex(vault_utf8(text)) }}{% endmacro %}
