{#
  A scope is a work table of keys, `_scoped`, each with the time `_since` from which its rows are in doubt.
  `selects` give (key, time) pairs. With no pair there is no scope, and nothing to do.
#}
{% macro vault_scope(load, name, selects) -%}
  {%- if not selects %}{{ return(none) }}{% endif -%}
  {%- set sql -%}
    select _scoped, min(_since) as _since
    from (
        {{ selects | join('\n        union all\n        ') }}
    ) as touched (_scoped, _since)
    where _scoped is not null
    group by _scoped
  {%- endset -%}
  {%- set relation = vault_work(load, name, sql) -%}
  {%- set since = vault_query('select cast(min(_since) as varchar) from ' ~ relation)[0][0] -%}
  {{ return({'relation': relation, 'since': vault_time(since), 'since_text': since} if since else none) }}
{%- endmacro %}


{# The scope of a table that follows one parent key by key. #}
{% macro vault_touched(load, parent, key, time) -%}
  {%- if parent not in load.unread %}{{ return(none) }}{% endif -%}
  {{ return(vault_scope(load, 'touched', ['select %s, %s from %s as touches' % (key, time, vault_touches(load, parent))])) }}
{%- endmacro %}


{# The rows of a relation that lie in the scope. The constant bound lets the engine pass over older data. #}
{% macro vault_within(relation, key, time, scope) -%}
select candidate.*
from {{ relation }} as candidate
join {{ scope.relation }} as scope on candidate.{{ key }} = scope._scoped
{% if time %}where candidate.{{ time }} >= scope._since and candidate.{{ time }} >= {{ scope.since }}{% endif %}
{%- endmacro %}


{# The same, and also each key's last instant before the scope: all that a replay needs. Without a scope, everything. #}
{% macro vault_replay(relation, key, time, scope) -%}
  {%- if scope -%}
    (
        select history.*, start._since
        from {{ relation }} as history
        join (
            select scope._scoped, scope._since, coalesce(max(earlier.{{ time }}), scope._since) as _from
            from {{ scope.relation }} as scope
            left join {{ relation }} as earlier on earlier.{{ key }} = scope._scoped and earlier.{{ time }} < scope._since
            group by scope._scoped, scope._since
        ) as start on history.{{ key }} = start._scoped
        where history.{{ time }} >= start._from
    )
  {%- else -%}
    {{ relation }}
  {%- endif -%}
{%- endmacro %}
