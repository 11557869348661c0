{# The groups whose live source rows differ, so that the satellite has to pick one. #}
{% test vault_rows_agree(model, changes, row_key, ldts, keys, sub_key, columns) -%}
  {%- set sql -%}
select {{ vault_list(keys) }}
from (
    select distinct {{ vault_list((keys + sub_key + columns) | unique) }}
    from {{ vault_live_rows(ref(changes), row_key, ldts) }} as live
    where {{ keys | join(' is not null and ') }} is not null
) as variants
group by {{ vault_list(keys + sub_key) }}
having count(*) > 1
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
