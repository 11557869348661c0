{#
  What stands in the way of putting a source's current rows together again from the vault: a column that no table
  holds, or a table that lacks some row's key or values.
#}
{% test vault_rebuilds(model, changes, row_key, ldts, unheld, holders) -%}
  {%- set sql -%}
with live as {{ vault_live_rows(vault_unchecked(changes, ldts), row_key, ldts) }}

select 'the current copy differs from the change list' as problem
from (select count(*) as _rows from {{ model }}) as copied
where _rows <> (select count(*) filter (where change = 'add') - count(*) filter (where change = 'delete') from {{ ref(changes) }})
{%- for column in unheld %}
union all
select 'no table holds {{ column }}'
{%- endfor %}
{%- for holder in holders %}
union all
select distinct '{{ holder.table }} lacks rows of the source'
from live
  {%- if holder.is_satellite %}
left join (
    select *
    from (
        select *, max({{ ldts }}) over (partition by {{ holder.key }}) as _newest
        from {{ ref(holder.table) }}
        where {{ holder.key }} in (select {{ holder.key_in_source }} from live)
    ) as dated
    where {{ ldts }} = _newest and not is_deleted
) as held
  {%- else %}
left join {{ ref(holder.table) }} as held
  {%- endif %} on held.{{ holder.key }} = live.{{ holder.key_in_source }}
  {%- for name in holder.columns %}
    and held.{{ name }} is not distinct from live.{{ name }}
  {%- endfor %}
where held.{{ holder.key }} is null
    and (live.{{ holder.key_in_source }} is not null{% for name in holder.columns %} or live.{{ name }} is not null{% endfor %})
{%- endfor %}
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
