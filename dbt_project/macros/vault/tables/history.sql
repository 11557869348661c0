{# The end-dated view of a change list or a satellite. The rows of a multi-active set end together. #}
{% macro vault_history(t) -%}
with dated as (
    select *,
      {%- if t.is_multi_active %}
        min({{ t.ldts }}) over (partition by {{ t.key }} order by {{ t.ldts }} groups between 1 following and 1 following)
      {%- else %}
        lead({{ t.ldts }}) over (partition by {{ t.key }} order by {{ t.ldts }}{{ ', _seq' if t.is_change_list }})
      {%- endif %} as _next
    from {{ ref(t.refs[0]) }}
)

select
    {{ vault_lines((t.columns | list)[:-2], depth=1) }},
    coalesce(_next, {{ vault_end() }}) as {{ t.ledts }},
    _next is null{{ " and change <> 'delete'" if t.is_change_list }} as is_current
from dated
{%- endmacro %}
