{# Carry a plan out, and count what it did. `earliest` and `newest` bound the times of the rows that it added. #}
{% macro vault_write(t, load, plan) -%}
  {%- set counts = {'added': 0, 'changed': 0, 'deleted': 0, 'rewound_days': 0, 'is_rebuilt': false, 'earliest': none} -%}
  {%- if plan.create -%}
    {%- do vault_before_writing(load) -%}
    {%- set keeps_columns = load.keeps_columns and 'any' not in t.columns.values() -%}
    {%- do vault_create(this, vault_typed(t, plan.rows, t.comes_in_order or plan.is_in_order), dict(t, keeps_columns=keeps_columns)) -%}
    {%- if plan.ghost %}{% do vault_execute('insert into ' ~ this ~ '\n' ~ vault_typed(t, plan.ghost, true)) %}{% endif -%}
    {%- set newest = 'cast(max(' ~ t.time ~ ') as varchar)' if t.time else 'null' -%}
    {%- set rows, newest = vault_query('select count(*), ' ~ newest ~ ' from ' ~ this)[0] -%}
    {{ return(dict(counts, rows=rows | int, added=rows | int, newest=newest, is_rebuilt=true)) }}
  {%- endif -%}

  {%- do counts.update(rows=load.own.rows, newest=load.own.newest) -%}
  {%- if plan.rows %}{% do vault_write_difference(t, load, plan, counts) %}{% endif -%}
  {%- if plan.append -%}
    {%- do vault_before_writing(load) -%}
    {%- set added = vault_execute('insert into ' ~ this ~ '\n' ~ plan.append) -%}
    {%- do counts.update(added=counts.added + added, rows=counts.rows + added) -%}
    {%- do vault_widen(counts, *plan.appended_times) -%}
  {%- endif -%}
  {%- if plan.expire -%}
    {%- do vault_before_writing(load) -%}
    {%- set expired = vault_query('select count(*) from ' ~ this ~ ' where ' ~ plan.expire)[0][0] | int -%}
    {%- do vault_execute('delete from ' ~ this ~ ' where ' ~ plan.expire) -%}
    {%- do counts.update(deleted=counts.deleted + expired, rows=counts.rows - expired) -%}
  {%- endif -%}
  {%- if (t.time or t.written_at) and (counts.added or counts.changed) -%}
    {%- do vault_refresh_statistics(this, t.time or t.written_at) -%}
  {%- endif -%}
  {{ return(counts) }}
{%- endmacro %}


{% macro vault_widen(counts, earliest, newest) -%}
  {%- do counts.update(
    earliest=[counts.earliest, earliest] | select | min | default(none),
    newest=[counts.newest, newest] | select | max | default(none),
  ) -%}
{%- endmacro %}


{# The rows in the table's types. They go in the order of time, so that a scan for recent rows can pass over the old. #}
{% macro vault_typed(t, rows, is_in_order) -%}
select
  {%- for name, type in t.columns.items() %}
    {% if type in t.sql_types %}cast({{ name }} as {{ vault_type(t.sql_types[type]) }}) as {% endif %}{{ name }}{{ ',' if not loop.last }}
  {%- endfor %}
from {{ vault_nested(rows) }} as loaded
{%- if t.time and not is_in_order %}
order by {{ t.time }}
{%- endif %}
{%- endmacro %}


{% macro vault_write_difference(t, load, plan, counts) -%}
  {%- set columns, grain, time = vault_list(t.columns), vault_list(t.grain), t.time or t.written_at -%}
  {%- set difference -%}
  {%- if not plan.stored -%}
select *, 1 as _sign from {{ vault_nested(vault_typed(t, plan.rows, true)) }} as wanted
  {%- else -%}
select {{ columns }}, sum(_sign) as _sign
from (
    select {{ columns }}, 1 as _sign
    from {{ vault_nested(plan.rows, 1) }} as wanted
    union all
    select {{ columns }}, -1 as _sign
    from {{ vault_nested(plan.stored, 1) }} as stored
) as both_sides
group by {{ columns }}
having sum(_sign) <> 0
  {%- endif -%}
  {%- endset -%}
  {%- set delta = vault_work(load, 'delta', difference) -%}

  {%- set summary -%}
    select
        count(*) filter (where _least > 0),
        count(*) filter (where _least < 0 and _most > 0),
        count(*) filter (where _most < 0),
        sum(_net),
        {{ vault_seconds_between('min(_earliest)', vault_time(load.own.newest)) if t.time and load.own.newest else 0 }},
        cast(min(_earliest_added) as varchar),
        cast(max(_newest) as varchar)
    from (
        select min(_sign) as _least, max(_sign) as _most, sum(_sign) as _net,
            min({{ time or vault_beginning() }}) as _earliest, max({{ time or vault_beginning() }}) as _newest,
            min(case when _sign > 0 then {{ time or vault_beginning() }} end) as _earliest_added
        from {{ delta }}
        group by {{ grain }}
    ) as grains
  {%- endset -%}
  {%- set found = vault_query(summary)[0] -%}
  {%- set added, changed, deleted, net, rewound = found[:5] | map('int') -%}
  {%- do counts.update(added=added, changed=changed, deleted=deleted, rows=counts.rows + net, rewound_days=[rewound / 86400, 0] | max) -%}
  {%- do vault_widen(counts, found[5], found[6] if t.time else none) -%}

  {%- if added or changed or deleted -%}
    {%- do vault_before_writing(load) -%}
    {%- do vault_execute(vault_merge(t, delta) if changed or deleted else vault_insert(t, delta)) -%}
    {%- if t.touches %}{% do vault_log_touches(t, load, delta) %}{% endif -%}
    {%- if t.kind == 'changes' %}{% do load.update(tail=vault_tail(t, load, delta, counts)) %}{% endif -%}
  {%- endif -%}
{%- endmacro %}


{% macro vault_insert(t, delta) -%}
insert into {{ this }}
select {{ vault_list(t.columns) }} from {{ delta }}{% if t.time %} order by {{ t.time }}{% endif %}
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
