{# Carry a plan out, and count what it did. #}
{% macro vault_write(t, load, plan) -%}
  {%- set counts = {'added': 0, 'changed': 0, 'deleted': 0, 'rewound_days': 0, 'is_rebuilt': false} -%}
  {%- if plan.create -%}
    {%- do vault_before_writing(load) -%}
    {%- do vault_execute(vault_create(t, plan.rows)) -%}
  {%- else -%}
    {%- do counts.update(rows=load.own.rows, newest=load.own.newest) -%}
    {%- if plan.rows %}{% do vault_write_difference(t, load, plan, counts) %}{% endif -%}
    {%- if plan.append -%}
      {%- do vault_before_writing(load) -%}
      {%- do vault_execute('insert into %s\n%s' % (this, plan.append)) -%}
    {%- endif -%}
    {%- if plan.expire -%}
      {%- do vault_before_writing(load) -%}
      {%- set expired = vault_query('select count(*) from %s where %s' % (this, plan.expire))[0][0] | int -%}
      {%- do vault_execute('delete from %s where %s' % (this, plan.expire)) -%}
      {%- do counts.update(deleted=counts.deleted + expired) -%}
    {%- endif -%}
  {%- endif -%}

  {%- if plan.create or plan.append or plan.expire or counts.added or counts.changed or counts.deleted -%}
    {%- set rows = vault_query('select count(*) from ' ~ this)[0][0] | int -%}
    {%- set newest = vault_query('select cast(max(%s) as varchar) from %s' % (t.time, this))[0][0] if t.time else none -%}
    {%- set added = rows if plan.create else rows - load.own.rows + counts.deleted -%}
    {%- do counts.update(rows=rows, newest=newest, added=added, is_rebuilt=not not plan.create) -%}
  {%- endif -%}
  {{ return(counts) }}
{%- endmacro %}


{% macro vault_create(t, rows) -%}
create or replace table {{ this }} {{ vault_table_options(t) }} as
select
  {%- for name, type in t.columns.items() %}
    {{ 'cast(%s as %s) as ' % (name, t.sql_types[type]) if type in t.sql_types }}{{ name }}{{ ',' if not loop.last }}
  {%- endfor %}
from (
{{ rows }}
) as loaded
{% if t.time and not t.comes_in_order %}order by {{ t.time }}{% endif %} {#- so that a scan for recent rows can pass over the old ones #}
{%- endmacro %}


{% macro vault_write_difference(t, load, plan, counts) -%}
  {%- set columns, grain = vault_list(t.columns), vault_list(t.grain) -%}
  {%- set difference -%}
    select {{ columns }}, sum(_sign) as _sign
    from (
        select {{ columns }}, 1 as _sign from ({{ plan.rows }}) as wanted
        union all
        select {{ columns }}, -1 as _sign from ({{ plan.stored }}) as stored
    ) as both_sides
    group by {{ columns }}
    having sum(_sign) <> 0
  {%- endset -%}
  {%- set delta = vault_work(load, 'delta', difference) -%}

  {%- set summary -%}
    select
        count(*) filter (where _least > 0),
        count(*) filter (where _least < 0 and _most > 0),
        count(*) filter (where _most < 0),
        {% if t.time and load.own.newest -%}
        date_diff('second', (select min({{ t.time }}) from {{ delta }}), {{ vault_time(load.own.newest) }})
        {%- else %}0{% endif %}
    from (select {{ grain }}, min(_sign) as _least, max(_sign) as _most from {{ delta }} group by {{ grain }}) as grains
  {%- endset -%}
  {%- set added, changed, deleted, rewound = vault_query(summary)[0] | map('int') -%}
  {%- do counts.update(added=added, changed=changed, deleted=deleted, rewound_days=[rewound / 86400, 0] | max) -%}

  {%- if added or changed or deleted -%}
    {%- do vault_before_writing(load) -%}
    {%- do vault_execute(vault_merge(t, delta) if changed or deleted else vault_insert(t, delta)) -%}
    {%- if t.touches %}{% do vault_log_touches(t, load, delta) %}{% endif -%}
  {%- endif -%}
{%- endmacro %}


{% macro vault_insert(t, delta) -%}
insert into {{ this }}
select {{ vault_list(t.columns) }} from {{ delta }} {% if t.time %}order by {{ t.time }}{% endif %}
{%- endmacro %}


{# One statement, so that no reader sees the old rows gone and the new ones missing. #}
{% macro vault_merge(t, delta) -%}
merge into {{ this }} as stored
using (select *, case when _sign < 0 then {{ t.grain[0] }} end as _removed from {{ delta }}) as delta
on stored.{{ t.grain[0] }} = delta._removed
  {%- for name in t.grain[1:] %}
    and stored.{{ name }} {{ 'is not distinct from' if name in t.nullable_grain else '=' }} delta.{{ name }}
  {%- endfor %}
when matched then delete
when not matched then insert ({{ vault_list(t.columns) }}) values ({{ vault_list(t.columns, 'delta') }})
{%- endmacro %}
