{# The keys of an `ignore_case` hub that its sources spell in more than one way. #}
{% test vault_one_spelling(model, feeds) -%}
  {%- set sql -%}
select hk
from (
  {%- for feed in feeds %}
    select distinct {{ feed.key }} as hk
      {%- for name, part in feed.columns.items() %}, {{ vault_canonical(part.value, part.type) }} as {{ name }}{% endfor %}
    from {{ ref(feed.changes) }}
    where {{ feed.key }} is not null and change <> 'delete'
    {{ 'union' if not loop.last }}
  {%- endfor %}
) as spellings
group by hk
having count(*) > 1
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
