{# The audit tables: what the intake exported about every source. #}
{% macro vault_audit(t) -%}
select
    {{ vault_lines(t.columns, depth=1) }}
from {{ vault_typed_audit(t.folder, t.file_columns, none) }} as exported
where source in ('{{ t.sources | join("', '") }}')
{%- endmacro %}
