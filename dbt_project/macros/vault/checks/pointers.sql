{# Each target is a table, and pairs of a column here and a column there. #}
{% test vault_pointers(model, targets) -%}
  {%- set sql -%}
  {%- for target in targets %}
select '{{ target.table }}' as target
from {{ model }} as pointing
where not exists (
    select 1 from {{ ref(target.table) }} as pointed
    where {% for here, there in target.pairs %}{{ ' and ' if not loop.first }}pointed.{{ there }} = pointing.{{ here }}{% endfor %}
){{ '\nunion all' if not loop.last }}
  {%- endfor %}
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
