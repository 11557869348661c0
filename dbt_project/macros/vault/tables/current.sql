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
  {%- set copied %}select {{ vault_list(t.columns) }} from {% endset -%}
  {%- if load.is_whole -%}
    {{ return(vault_plan_whole(t, load, copied ~ ref(t.changes) if vault_has_only_adds(t.changes) else none)) }}
  {%- endif -%}
  {%- set last = vault_last_changes(t, load, t.changes) -%}
  {%- if last -%}
    {#- A stored row goes by its key, so the change that replaces it can stand in for it. -#}
    {%- set replaced -%}
select {{ vault_list(t.columns | reject('==', t.ldts) | list) }}, cast(null as timestamp(6)) as {{ t.ldts }}
from {{ last.rows }} as changes where change <> 'add'
    {%- endset -%}
    {{ return({'rows': copied ~ last.rows ~ " as changes where change <> 'delete'", 'stored': none if last.only_adds else replaced}) }}
  {%- endif -%}
  {%- set scope = vault_touched(load, t.changes, t.key, t.ldts) -%}
  {{ return({'rows': vault_current(t, scope), 'stored': vault_within(this, t.key, none, scope)} if scope else {}) }}
{%- endmacro %}
