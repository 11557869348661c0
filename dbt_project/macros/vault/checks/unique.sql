{% test vault_unique(model, table, time, columns) -%}
  {%- set unchecked = vault_unchecked(table, time) -%}
  {%- set sql -%}
select {{ vault_list(columns) }}
from {{ unchecked if time in columns else model }} as checked
{%- if time not in columns and unchecked is string %}
where {{ columns[0] }} in (select {{ columns[0] }} from {{ unchecked }} as unchecked)
{%- endif %}
group by {{ vault_list(columns) }}
having count(*) > 1
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
