{#
  What stands in the way of putting a source's current rows together again from the vault: a column that no table
  holds, or a table that lacks some row's key or values.
#}
{% test vault_rebuilds(model, changes, row_key, ldts, unheld, holders) -%}
with live as {{ vault_live_rows(ref(changes), row_key, ldts) }}

select 'the current copy differs from the change list' as problem
from (select count(*) as _rows from {{ model }}) as copy
where _rows <> (select count(*) from live)
{%- for column in unheld %}
union all
select 'no table holds {{ column }}'
{%- endfor %}
{%- for holder in holders %}
union all
select distinct '{{ holder.table }} lacks rows of the source'
from live
left join (
    select * from {{ ref(holder.table) }} {{ 'where is_current and not is_deleted' if holder.is_satellite }}
) as held on held.{{ holder.key }} = live.{{ holder.key_in_source }}
  {%- for name in holder.columns %}
    and held.{{ name }} is not distinct from live.{{ name }}
  {%- endfor %}
where held.{{ holder.key }} is null
    and (live.{{ holder.key_in_source }} is not null{% for name in holder.columns %} or live.{{ name }} is not null{% endfor %})
{%- endfor %}
{%- endtest %}
