{# The source as it is now: each key's last change, unless that deleted it. #}
{% macro vault_current(t, scope=none) -%}
select
    {{ vault_lines(t.columns, depth=1) }}
from {{ vault_live_rows(vault_replay(ref(t.changes), t.key, t.ldts, scope), t.key, t.ldts) }} as live
{%- endmacro %}


{# Ranks are compared by `<=`, here and elsewhere: PostgreSQL expects next to no rows of `=`, and plans for that. #}
{% macro vault_live_rows(changes, key, ldts) -%}
(
    select *
    from (
        select *, row_number() over (partition by {{ key }} order by {{ ldts }} desc, _seq desc) as _recency
        from {{ changes | string | indent(8) }} as changes
    ) as ranked
    where _recency <= 1 and change <> 'delete'
)
{%- endmacro %}


{% macro vault_plan_current(t, load) -%}
  {%- if load.is_whole %}{{ return(vault_plan_whole(t, load)) }}{% endif -%}
  {%- set scope = vault_touched(load, t.changes, t.key, t.ldts) -%}
  {{ return({'rows': vault_current(t, scope), 'stored': vault_within(this, t.key, none, scope)} if scope else {}) }}
{%- endmacro %}
