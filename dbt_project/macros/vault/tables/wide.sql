{# A PIT joined to its satellites: one row for each snapshot and parent that is alive in at least one of them. #}
{% macro vault_wide(t) -%}
select
    pit.{{ t.dimension_key }},
    pit.{{ t.key }},
  {%- for name, value in t.business_key.items() %}
    {{ value }} as {{ name }},
  {%- endfor %}
    pit.{{ t.sdts }},
    calendar.snapshot_date
  {%- for pointer in t.pointers %}
    {%- for name, column in (vault_foreign_values(pointer) if pointer.is_foreign else pointer.shown).items() %},
    sat_{{ pointer.name }}.{{ column }} as {{ name }}
    {%- endfor %}
  {%- endfor %}
from {{ ref(t.pit) }} as pit
join {{ ref(t.calendar) }} as calendar on calendar.{{ t.sdts }} = pit.{{ t.sdts }}
{%- for join in t.key_joins %}
join {{ ref(join.table) }} as {{ join.alias }} on {{ join.on }}
{%- endfor %}
{%- for pointer in t.pointers %}
{{ 'left ' if pointer.is_foreign }}join {% if pointer.is_multi_active -%}
    (select distinct {{ pointer.joined_key }}, {{ t.ldts }}, is_deleted from {{ ref(pointer.joined) }})
  {%- else %}{{ ref(pointer.joined) }}{% endif %} as sat_{{ pointer.name }}
    on sat_{{ pointer.name }}.{{ pointer.joined_key }} = pit.{{ pointer.key }}
    and sat_{{ pointer.name }}.{{ pointer.joined_ldts }} = pit.{{ pointer.ldts }}
{%- endfor %}
where pit.{{ t.key }} <> {{ vault_zero_like('pit.' ~ t.key, vault_column_type(ref(t.pit), t.key)) if t.is_foreign else vault_ghost_key(t.hash) }} and (
{%- for pointer in t.pointers %}
    {{ 'or ' if not loop.first }}pit.{{ pointer.key }} = pit.{{ t.key }}{% if not pointer.is_foreign %} and not sat_{{ pointer.name }}.is_deleted{% endif %}
{%- endfor %}
)
{%- endmacro %}


{# The columns of a user's satellite, but for its key and time. #}
{% macro vault_foreign_values(pointer) -%}
  {%- set shown, technical = {}, [pointer.joined_key.strip('"') | lower, pointer.joined_ldts.strip('"') | lower] -%}
  {%- for column in adapter.get_columns_in_relation(ref(pointer.joined)) if column.name | lower not in technical -%}
    {%- set name = column.name | replace('"', '""') -%}
    {%- do shown.update({'"' ~ pointer.name ~ '_' ~ name ~ '"': '"' ~ name ~ '"'}) -%}
  {%- endfor -%}
  {{ return(shown) }}
{%- endmacro %}
