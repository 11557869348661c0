{#
  The shortcut for the usual load. Where the rows that a table has to read from a change list are one for each key, and
  each is its key's last, they need no window, rank or look at history. The result is that of the general rule.
#}

{# For a table that is worked out in full: whether no key has changed or gone, so that each has one row. #}
{% macro vault_has_only_adds(changes) -%}
  {{ return(not vault_query('select 1 from ' ~ ref(changes) ~ " where change <> 'add' limit 1")) }}
{%- endmacro %}


{# The unread rows of a change list, if they are such rows; and whether all of them are adds. #}
{% macro vault_last_changes(t, load, changes) -%}
  {%- set state = load.parents[changes] -%}
  {%- if not (state.get('tail') and load.unread.get(changes) == state.number - 1) %}{{ return(none) }}{% endif -%}
  {%- set rows %}(select * from {{ ref(changes) }} where {{ t.ldts }} >= {{ vault_time(state.tail.since) }}){% endset -%}
  {{ return({'rows': rows, 'only_adds': state.tail.only_adds}) }}
{%- endmacro %}


{# For a change list's state: what its children may know of a load that only added rows, all later than any before. #}
{% macro vault_tail(t, load, delta, counts) -%}
  {%- if counts.changed or counts.deleted or load.own.newest and counts.earliest <= load.own.newest %}{{ return(none) }}{% endif -%}
  {%- set sql -%}
    select count(*) filter (where change <> 'add'), {{ 0 if t.is_events else 'count(*) - count(distinct ' ~ t.key ~ ')' }} from {{ delta }}
  {%- endset -%}
  {%- set others, repeats = vault_query(sql)[0] -%}
  {{ return(none if repeats else {'since': counts.earliest, 'only_adds': not others}) }}
{%- endmacro %}
