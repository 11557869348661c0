{# The audit tables: what taking in published about every source. #}
{% macro vault_audit(t) -%}
select {{ vault_list(t.columns) }}
from {{ vault_parquet(t.folder, t.file_columns) }} as published
where source in ('{{ t.sources | join("', '") }}')
{%- endmacro %}


{% macro vault_plan_audit(t, load) %}{{ return(vault_plan_whole(t, load)) }}{% endmacro %}
