{#
  Each table has a log in the schema <schema>_log:
    <table>__state     one row: which build and load this is, and how far it has read each parent's log
    <table>__touches   the key and time of each row that a recent load added or removed
    <table>__seen      the deliveries or snapshots that the table stands on
    <table>__read      of a change list that follows a dbt relation: that relation's checksum when it was taken in

  The state is written last, and an engine without transactions drops it before the first write. A table without
  a state is built anew, so a load that is cut short at any point does no harm.
#}
{% macro vault_log(relation, part) -%}
  {{ return(api.Relation.create(relation.database, relation.schema | lower ~ '_log', vault_short_name(relation.identifier ~ '__' ~ part))) }}
{%- endmacro %}

{# A child that is more loads behind than this works itself out in full. #}
{% macro vault_loads_kept() %}{{ return(100) }}{% endmacro %}


{#
  What a plan needs to know of this load:
    is_new     the table must be created          is_whole   all of its rows must be worked out
    own        its state after the last load      parents    each parent's state now
    unread     for each parent with new loads, the last one that this table has read
#}
{% macro vault_open_load(t, exists) -%}
  {%- set logs = {'own': vault_log(this, 'state'), 'seen': vault_log(this, 'seen'), 'read': vault_log(this, 'read')} -%}
  {%- for parent in t.parents %}{% do logs.update({parent: vault_log(ref(parent), 'state')}) %}{% endfor -%}
  {%- set present = vault_present(logs) -%}
  {%- if 'own' not in present %}{% do vault_create_log_schema() %}{% endif -%}
  {%- set states = vault_states(logs, present | reject('in', ('seen', 'read')) | list) -%}
  {%- set own = states.get('own') -%}
  {%- set keeps_columns = exists and own and own.shape == t.shape -%}
  {%- set is_new = not keeps_columns or should_full_refresh()
        or not t.is_view and (model.name in (vault_run() or {}).get('anew', []) or vault_has_other_rows(own)) -%}
  {%- set load = {
    'is_new': is_new,
    'is_whole': is_new or own.definition != t.definition,
    'keeps_columns': keeps_columns,
    'own': own,
    'present': present,
    'parents': states,
    'tail': own and own.get('tail'),
    'read': {},
    'unread': {},
    'work': [],
  } -%}
  {%- for parent in t.parents -%}
    {%- set now, then = states.get(parent), own and own.read.get(parent) -%}
    {%- do load.read.update({parent: now and [now.build, now.number]}) -%}
    {%- if not (now and then) or then[0] != now.build or now.number - then[1] > vault_loads_kept() -%}
      {%- do load.update(is_whole=true) -%}
    {%- elif now.number > then[1] -%}
      {%- do load.unread.update({parent: then[1]}) -%}
    {%- endif -%}
  {%- endfor -%}
  {{ return(load) }}
{%- endmacro %}


{# Whether rows were added or deleted by hand. A run that has seen to that already spares the count. #}
{% macro vault_has_other_rows(state) -%}
  {%- if model.name in (vault_run() or {}).get('intact', []) %}{{ return(false) }}{% endif -%}
  {{ return(vault_query('select count(*) from ' ~ this)[0][0] != state.rows) }}
{%- endmacro %}


{# The names under which `logs` has tables that exist. #}
{% macro vault_present(logs) -%}
  {%- set sql -%}
    select lower(table_schema || '.' || table_name) from information_schema.tables
    where lower(table_catalog) = {{ vault_text(this.database | lower) }}
        and table_schema in ({% for schema in logs.values() | map(attribute='schema') | unique %}{{ vault_text(schema) }}{{ ', ' if not loop.last }}{% endfor %})
        and lower(table_name) in ('{{ logs.values() | map(attribute='identifier') | join("', '") | lower }}')
  {%- endset -%}
  {%- set found, present = vault_query(sql) | map(attribute=0) | list, [] -%}
  {%- for name, log in logs.items() if (log.schema ~ '.' ~ log.identifier) | lower in found %}{% do present.append(name) %}{% endfor -%}
  {{ return(present) }}
{%- endmacro %}


{# A run creates the log schemas before it starts dbt. Under plain dbt, the first model to need one does. #}
{% macro vault_create_log_schema() -%}
  {%- if vault_run() %}{{ return(none) }}{% endif -%}
  {%- set schema = vault_log(this, 'state').without_identifier() -%}
  {%- if not adapter.check_schema_exists(schema.database, schema.schema) -%}
    {%- do vault_take_turns() -%}
    {%- do vault_execute('create schema if not exists ' ~ schema) -%}
    {%- do adapter.commit() -%}
  {%- endif -%}
{%- endmacro %}


{% macro vault_states(logs, names) -%}
  {%- set sql -%}
    {% for name in names %}select '{{ name }}', state from {{ logs[name] }}{{ ' union all ' if not loop.last }}{% endfor %}
  {%- endset -%}
  {%- set states = {} -%}
  {%- for name, state in (vault_query(sql) if names else []) %}{% do states.update({name: fromjson(state)}) %}{% endfor -%}
  {{ return(states) }}
{%- endmacro %}


{# The rows that a parent added or removed since this table last read its log. #}
{% macro vault_touches(load, parent) -%}
  (select * from {{ vault_log(ref(parent), 'touches') }} where _load > {{ load.unread[parent] }})
{%- endmacro %}


{% macro vault_log_touches(t, load, delta) -%}
  {%- set touches, number = vault_log(this, 'touches'), load.own.number + 1 -%}
  {%- set insert %}insert into {{ touches }} select {{ vault_list(t.touches) }}, {{ number }} from {{ delta }}{% endset -%}
  {%- do vault_execute(insert) -%}
  {%- if number is divisibleby 10 -%}
    {%- do vault_execute('delete from ' ~ touches ~ ' where _load <= ' ~ (number - vault_loads_kept())) -%}
  {%- endif -%}
{%- endmacro %}


{% macro vault_close_load(t, load, plan, counts) -%}
  {%- set written = [counts.pop('earliest')] if counts.added or counts.changed or counts.deleted else [] -%}
  {%- set state = {
    'build': invocation_id if plan.create else load.own.build,
    'number': 0 if plan.create else load.own.number + written | length,
    'earliest': [] if plan.create or t.kind != 'changes' else (load.own.get('earliest', []) + written)[-vault_loads_kept():],
    'tail': none if plan.create else load.tail,
    'shape': t.shape,
    'definition': t.definition,
    'read': load.read,
    'rows': counts.rows,
    'newest': counts.newest,
  } -%}
  {%- if plan.create and t.touches -%}
    {%- set empty %}select {{ vault_list(t.touches) }}, 0 as _load from {{ this }} where false{% endset -%}
    {%- do vault_create(vault_log(this, 'touches'), empty) -%}
  {%- endif -%}
  {%- if plan.seen %}{% do vault_create(vault_log(this, 'seen'), plan.seen) %}{% endif -%}
  {%- if state != load.own or load.is_open %}{% do vault_write_state(state) %}{% endif -%}
  {%- for relation in load.work %}{% do vault_execute('drop table if exists ' ~ relation) %}{% endfor -%}
{%- endmacro %}


{% macro vault_write_state(state) -%}
  {%- do vault_create(vault_log(this, 'state'), 'select cast(' ~ vault_text(tojson(state)) ~ ' as varchar) as state') -%}
{%- endmacro %}


{% macro vault_before_writing(load) -%}
  {%- if not vault_has_transactions() and not load.is_open -%}
    {%- do vault_execute('drop table if exists ' ~ vault_log(this, 'state')) -%}
    {%- do load.update(is_open=true) -%}
  {%- endif -%}
{%- endmacro %}
