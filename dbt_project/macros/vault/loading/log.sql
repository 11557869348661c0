{#
  Each table has a log in the schema <schema>_log:
    <table>__state     one row: which build and load this is, and how far it has read each parent's log
    <table>__touches   the key and time of each row that a recent load added or removed
    <table>__seen      the deliveries or snapshots that the table stands on

  The state is written last, and an engine without transactions drops it before the first write. A table without
  a state is built anew, so a load that is cut short at any point does no harm.
#}
{% macro vault_log(table, part) -%}
  {{ return(api.Relation.create(this.database, this.schema | lower ~ '_log', table ~ '__' ~ part)) }}
{%- endmacro %}

{# A child that is more loads behind than this works itself out in full. #}
{% macro vault_loads_kept() %}{{ return(100) }}{% endmacro %}


{% macro vault_open_load(t, exists) -%}
  {%- set logged = vault_logged([this.identifier] + t.parents) -%}
  {%- set states = vault_states([this.identifier] + t.parents, logged) -%}
  {%- set own = states.get(this.identifier) -%}
  {%- set is_new = not (exists and own) or should_full_refresh() or own.shape != t.shape
        or vault_query('select count(*) from ' ~ this)[0][0] != own.rows -%}
  {%- set load = {
    'is_new': is_new,
    'is_whole': is_new or own.definition != t.definition,
    'own': own,
    'has_seen': (this.identifier ~ '__seen') | lower in logged,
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


{# Which log tables of these tables exist. #}
{% macro vault_logged(tables) -%}
  {%- set schema = vault_log('', '').without_identifier() -%}
  {%- set sql -%}
    select lower(table_name) from information_schema.tables
    where table_catalog = '{{ this.database }}' and table_schema = '{{ schema.schema }}'
      and lower(table_name) in ('{{ this.identifier | lower }}__seen'{% for table in tables %}, '{{ table | lower }}__state'{% endfor %})
  {%- endset -%}
  {%- set logged = vault_query(sql) | map(attribute=0) | list -%}
  {%- if not logged %}{% do vault_execute('create schema if not exists ' ~ schema) %}{% endif -%}
  {{ return(logged) }}
{%- endmacro %}


{% macro vault_states(tables, logged) -%}
  {%- set selects, states = [], {} -%}
  {%- for table in tables if (table ~ '__state') | lower in logged -%}
    {%- do selects.append("select '" ~ table ~ "', state from " ~ vault_log(table, 'state')) -%}
  {%- endfor -%}
  {%- for table, state in (vault_query(selects | join(' union all ')) if selects else []) -%}
    {%- do states.update({table: fromjson(state)}) -%}
  {%- endfor -%}
  {{ return(states) }}
{%- endmacro %}


{# The rows that a parent added or removed since this table last read its log. #}
{% macro vault_touches(load, parent) -%}
  (select * from {{ vault_log(parent, 'touches') }} where _load > {{ load.unread[parent] }})
{%- endmacro %}


{% macro vault_log_touches(t, load, delta) -%}
  {%- set touches, number = vault_log(this.identifier, 'touches'), load.own.number + 1 -%}
  {%- do vault_execute('insert into %s select %s, %d from %s' % (touches, vault_list(t.touches), number, delta)) -%}
  {%- if number % 10 == 0 -%}
    {%- do vault_execute('delete from %s where _load <= %d' % (touches, number - vault_loads_kept())) -%}
  {%- endif -%}
{%- endmacro %}


{% macro vault_close_load(t, load, plan, counts) -%}
  {%- set has_written = counts.added or counts.changed or counts.deleted -%}
  {%- set state = {
    'build': invocation_id if plan.create else load.own.build,
    'number': 0 if plan.create else load.own.number + (1 if has_written else 0),
    'shape': t.shape,
    'definition': t.definition,
    'read': load.read,
    'rows': counts.rows,
    'newest': counts.pop('newest'),
  } -%}
  {%- if plan.create and t.touches -%}
    {%- set empty = 'select %s, 0 as _load from %s where false' % (vault_list(t.touches), this) -%}
    {%- do vault_execute('create or replace table %s as %s' % (vault_log(this.identifier, 'touches'), empty)) -%}
  {%- endif -%}
  {%- if plan.seen -%}
    {%- do vault_execute('create or replace table %s as %s' % (vault_log(this.identifier, 'seen'), plan.seen)) -%}
  {%- endif -%}
  {%- if state != load.own or load.is_open -%}
    {%- set row = "select cast('%s' as varchar) as state" % tojson(state) -%}
    {%- do vault_execute('create or replace table %s as %s' % (vault_log(this.identifier, 'state'), row)) -%}
  {%- endif -%}
  {%- for relation in load.work %}{% do vault_execute('drop table if exists ' ~ relation) %}{% endfor -%}
{%- endmacro %}


{% macro vault_before_writing(load) -%}
  {%- if not vault_has_transactions() and not load.is_open -%}
    {%- do vault_execute('drop table if exists ' ~ vault_log(this.identifier, 'state')) -%}
    {%- do load.update(is_open=true) -%}
  {%- endif -%}
{%- endmacro %}
