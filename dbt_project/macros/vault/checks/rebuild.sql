{#
  What stands in the way of putting a source's current rows together again from the vault: a column that no table
  holds, or a table that lacks some row's key or values.
#}
{% test vault_rebuilds(model, changes, row_key, ldts, unheld, holders) -%}
  {%- set unchecked = vault_unchecked(changes, ldts) -%}
  {%- set sql -%}
select 'the current copy differs from the change list' as problem
from (select count(*) as _rows from {{ model }}) as copied
where _rows <> (select count(*) filter (where change = 'add') - count(*) filter (where change = 'delete') from {{ ref(changes) }})
{%- for column in unheld %}
union all
select 'no table holds {{ column }}'
{%- endfor %}
union all
select distinct lacking || ' lacks rows of the source'
from (
    select case
      {%- for holder in holders %}
        when held_{{ loop.index }}.{{ holder.key }} is null
            and (live.{{ holder.key_in_source }} is not null{% for name in holder.columns %} or live.{{ name }} is not null{% endfor %})
        then '{{ holder.table }}'
      {%- endfor %}
    end as lacking
    from {{ vault_live_rows(unchecked, row_key, ldts) | indent(4) }} as live
  {%- for holder in holders %}
    {%- set held = 'held_' ~ loop.index %}
    left join {{ vault_newest_rows(holder, ldts, unchecked) | indent(4) if holder.is_satellite else ref(holder.table) }} as {{ held }}
        on {{ held }}.{{ holder.key }} = live.{{ holder.key_in_source }}
    {%- for name in holder.columns %}
        and {{ held }}.{{ name }} is not distinct from live.{{ name }}
    {%- endfor %}
  {%- endfor %}
) as compared
where lacking is not null
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}


{# A satellite's rows in force, for the parents that have unchecked changes. #}
{% macro vault_newest_rows(satellite, ldts, unchecked) -%}
(
    select *
    from (
        select *, max({{ ldts }}) over (partition by {{ satellite.key }}) as _newest
        from {{ ref(satellite.table) }}
  {%- if unchecked is string %}
        where {{ satellite.key }} in (select {{ satellite.key_in_source }} from {{ unchecked }} as unchecked)
  {%- endif %}
    ) as dated
    where {{ ldts }} >= _newest and not is_deleted
)
{%- endmacro %}
