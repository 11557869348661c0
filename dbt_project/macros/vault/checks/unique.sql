{% test vault_unique(model, columns) -%}
  {%- set sql -%}
select {{ vault_list(columns) }}
from {{ model }} as checked
group by {{ vault_list(columns) }}
having count(*) > 1
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
