{#
  A scope is a work table of keys, `_scoped`, each with the time `_since` from which its rows may have changed.
  `selects` give (key, time) pairs. With no pair there is no scope, and nothing to do.
#}
{% macro vault_scope(load, name, selects) -%}
  {%- if not selects %}{{ return(none) }}{% endif -%}
  {%- set sql -%}
select _scoped, min(_since) as _since
from {{ vault_nested(selects | join('\nunion all\n')) }} as touched (_scoped, _since)
where _scoped is not null
group by _scoped
  {%- endset -%}
  {%- set relation = vault_work(load, name, sql) -%}
  {%- set since = vault_query('select cast(min(_since) as varchar) from ' ~ relation)[0][0] -%}
  {{ return({'relation': relation, 'since': vault_time(since), 'since_text': since} if since else none) }}
{%- endmacro %}


{# One of a scope's `selects`. #}
{% macro vault_pairs(key, time, relation, alias='touches') -%}
select {{ key }}, {{ time }} as _since from {{ relation }} as {{ alias }}
{%- endmacro %}


{# The scope of a table that follows one parent key by key. #}
{% macro vault_touched(load, parent, key, time) -%}
  {%- if parent not in load.unread %}{{ return(none) }}{% endif -%}
  {{ return(vault_scope(load, 'touched', [vault_pairs(key, time, vault_touches(load, parent))])) }}
{%- endmacro %}


{# The rows of a relation that lie in the scope. The constant bound lets the engine pass over older data. #}
{% macro vault_within(relation, key, time, scope) -%}
select candidate.*
from {{ relation }} as candidate
join {{ scope.relation }} as scope on candidate.{{ key }} = scope._scoped
{%- if time %}
where candidate.{{ time }} >= scope._since and candidate.{{ time }} >= {{ scope.since }}
{%- endif %}
{%- endmacro %}


{# The table's own rows in the scope. It has none if the scope begins after its newest row. #}
{% macro vault_stored(t, load, scope) -%}
  {{ return(none if load.own.newest and load.own.newest < scope.since_text else vault_within(this, t.key, t.ldts, scope)) }}
{%- endmacro %}


{# A relation's rows in the scope, and each key's last instant before it: all that a replay needs. Without a scope, everything. #}
{% macro vault_replay(relation, key, time, scope) -%}
  {%- if scope -%}
(
    select *
    from (
        select
            history.*,
            scope._since,
            max(case when history.{{ time }} < scope._since then history.{{ time }} end)
                over (partition by history.{{ key }}) as _last_before
        from {{ relation }} as history
        join {{ scope.relation }} as scope on history.{{ key }} = scope._scoped
    ) as of_scoped_keys
    where {{ time }} >= coalesce(_last_before, _since)
)
  {%- else -%}
    {{ relation }}
  {%- endif -%}
{%- endmacro %}
