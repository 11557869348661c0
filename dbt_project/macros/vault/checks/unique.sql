{% test vault_unique(model, columns) -%}
select {{ vault_list(columns) }} from {{ model }} group by {{ vault_list(columns) }} having count(*) > 1
{%- endtest %}
