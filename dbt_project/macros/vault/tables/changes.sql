{# The change list: each delivered row, compared with its key's row before it. Only the rows that remain are hashed. #}
{% macro vault_changes(t, observed=none, scope=none) -%}
  {%- if not observed -%}
    {%- set deliveries = vault_deliveries(t, vault_listing(t)) -%}
    {%- set observed = '(%s)' % vault_snapshot_differences(t, deliveries) if t.is_snapshot else vault_delivered_rows(t, deliveries) -%}
  {%- endif -%}
  {%- set order -%}
    _ldts, {% for name in t.sequence %}{{ name }} nulls first, {% endfor %}_delivered_at, _part, _row
  {%- endset -%}
  {%- set marks = ['_ldts'] + t.sequence + ['_delivered_at', '_part', '_row'] -%}
with observed as (
    select {{ vault_list(t.row_columns + marks + t.keep_flags.values() | list) }}, _is_deleted, true as _is_new
    from {{ observed }} as delivered
  {%- if scope %}
    union all
    select {{ vault_list(t.row_columns) }}, {{ t.ldts }}, {{ 'null, ' * t.sequence | length }}{{ t.ldts }}, 0, _seq,
        {{ 'false, ' * t.keep_flags | length }}change = 'delete', false
    from {{ vault_replay(this, t.key, t.ldts, scope) }} as stored
    where {{ t.ldts }} < _since
  {%- endif %}
),
{% if t.keep_flags %}
{{ vault_kept_values(t, marks, order) }},
{% endif %}
paired as (
    select *,
      {%- for name in t.compared %}
        lag({{ name }}) over per_key as {{ vault_prefixed('_previous_', name) }},
      {%- endfor %}
        lag(_is_deleted, 1, true) over per_key as _was_absent
    from {{ 'completed' if t.keep_flags else 'observed' }}
    window per_key as (partition by {{ t.key }} order by {{ order }})
),

changed as (
    select
      {%- for name in t.row_columns %}
        {% if name in t.compared %}case when _is_deleted then {{ vault_prefixed('_previous_', name) }} else {{ name }} end as {% endif %}{{ name }},
      {%- endfor %}
        case when _is_deleted then 'delete' when _was_absent then 'add' else 'change' end as change,
        {{ vault_list(marks) }}
    from paired
    where _is_new and (
        _is_deleted <> _was_absent
      {%- for name in t.compared if not t.is_events %}
        or not _is_deleted and {{ name }} is distinct from {{ vault_prefixed('_previous_', name) }}
      {%- endfor %}
    )
)

select
    {{ vault_list(t.row_columns) }},
    change,
    _ldts as {{ t.ldts }},
    '{{ t.source }}' as {{ t.rsrc }},
  {%- for name, key in t.hash_keys.items() %}
    case when {{ key.is_present }} then {{ vault_hash(key.parts, t.hash) }} end as {{ name }},
  {%- endfor %}
    {% if t.is_snapshot or t.is_events %}1{% else %}row_number() over (partition by {{ t.key }}, _ldts order by {{ order }}){% endif %} as _seq,
    _delivered_at
from changed
{%- endmacro %}


{#
  `keep_when`. A key's rows fall into runs for each column: a row with a value, or a deletion, begins one, and the rows
  that keep the value follow. Each row takes the first value of its run.
#}
{% macro vault_kept_values(t, marks, order) -%}
runs as (
    select *
      {%- for name, is_kept in t.keep_flags.items() %},
        count(case when _is_deleted or not {{ is_kept }} then 1 end) over so_far as {{ vault_prefixed('_run_of_', name) }}
      {%- endfor %}
    from observed
    window so_far as (partition by {{ t.key }} order by {{ order }} rows unbounded preceding)
),

completed as (
    select
      {%- for name in t.row_columns %}
        {% if name in t.keep_flags -%}
        first_value(case when not _is_deleted then {{ name }} end) over (
            partition by {{ t.key }}, {{ vault_prefixed('_run_of_', name) }} order by {{ order }}
        ) as {% endif %}{{ name }},
      {%- endfor %}
        {{ vault_list(marks) }}, _is_deleted, _is_new
    from runs
)
{%- endmacro %}


{% macro vault_plan_changes(t, load) -%}
  {%- set listing = vault_work(load, 'listing', vault_listing(t)) -%}
  {%- set seen = vault_log(this.identifier, 'seen') if load.has_seen else none -%}
  {%- do vault_refuse_stale_listing(t, listing, seen) -%}
  {%- set is_whole = load.is_whole or not seen -%}
  {%- set deliveries = vault_deliveries(t, listing, none if is_whole else seen) -%}
  {%- if is_whole -%}
    {%- set plan = vault_plan_whole(t, load) -%}
    {%- if t.is_snapshot and deliveries -%}
      {%- do plan.update(rows=vault_changes(t, vault_compare_snapshots(t, load, deliveries))) -%}
    {%- endif -%}
  {%- elif deliveries | selectattr('is_new') | list or deliveries | selectattr('is_gone') | list -%}
    {%- set plan = (vault_plan_snapshot_changes if t.is_snapshot else vault_plan_increments)(t, load, deliveries) -%}
  {%- else -%}
    {{ return({}) }}
  {%- endif -%}
  {%- do vault_before_writing(load) -%}
  {{ return(dict(plan, seen='select * from ' ~ listing)) }}
{%- endmacro %}


{# A missing or outdated listing must not pass for "no deliveries": that would empty the table. #}
{% macro vault_refuse_stale_listing(t, listing, seen) -%}
  {%- set sql -%}
    select 1 from {{ listing }} where definition <> '{{ t.read_definition }}'
    {% if seen %}union all select 1 from (select entry, sha256 from {{ seen }} except select entry, sha256 from {{ listing }}) as lost{% endif %}
    limit 1
  {%- endset -%}
  {%- if vault_query(sql) %}{% do vault_refuse_missing_files(t.source) %}{% endif -%}
{%- endmacro %}


{# Increments: replay the keys of new deliveries, and the keys that gone ones had changed. #}
{% macro vault_plan_increments(t, load, deliveries) -%}
  {%- set selects = ['select %s, _ldts from %s as new' % (t.key, vault_delivered_rows(t, deliveries | selectattr('is_new') | list))] -%}
  {%- set gone = [] -%}
  {%- for delivery in deliveries if delivery.is_gone %}{% do gone.append(vault_time(delivery.time)) %}{% endfor -%}
  {%- if gone -%}
    {%- do selects.append('select %s, %s from %s where _delivered_at in (%s)' % (t.key, t.ldts, this, gone | join(', '))) -%}
  {%- endif -%}
  {%- set scope = vault_scope(load, 'touched', selects) -%}
  {%- if not scope %}{{ return({}) }}{% endif -%}
  {%- set reaching = deliveries | rejectattr('is_gone') | selectattr('last_ldts', '>=', scope.since_text) | list -%}
  {%- set observed = '(%s)' % vault_within(vault_delivered_rows(t, reaching), t.key, '_ldts', scope) -%}
  {{ return({'rows': vault_changes(t, observed, scope), 'stored': vault_within(this, t.key, t.ldts, scope)}) }}
{%- endmacro %}


{#
  Snapshots: compare again from the first that came or went, up to the next that is unchanged and has no rejected row.
  That one fixes the state of every key, so the changes after it stand.
#}
{% macro vault_plan_snapshot_changes(t, load, deliveries) -%}
  {%- set times = [] -%}
  {%- for delivery in deliveries if delivery.is_new or delivery.is_gone %}{% do times.append(delivery.time) %}{% endfor -%}
  {%- set loaded = deliveries | rejectattr('is_gone') | list -%}
  {%- set anchors = loaded | selectattr('time', '>', times[-1]) | rejectattr('has_rejects') | list -%}
  {%- set since, until = times[0], anchors[0].time if anchors else '9999-12-31 00:00:00' -%}
  {%- set previous = loaded | selectattr('time', '<', since) | list -%}
  {%- set affected = loaded | selectattr('time', '>=', since) | selectattr('time', '<=', until) | list -%}

  {%- set observed = vault_compare_snapshots(t, load, affected, previous[-1] if previous else none) -%}
  {%- set scope = vault_scope(load, 'touched', ['select %s, %s from %s' % (t.key, vault_time(since), observed)]) -%}
  {{ return({
    'rows': vault_changes(t, observed, scope),
    'stored': 'select * from %s where %s between %s and %s' % (this, t.ldts, vault_time(since), vault_time(until)),
  }) }}
{%- endmacro %}


{# A work table of the snapshots' differences, filled in batches so that memory follows one snapshot's size. #}
{% macro vault_compare_snapshots(t, load, deliveries, previous=none) -%}
  {%- set largest = deliveries | map(attribute='rows') | max | default(0) -%}
  {%- set size = [[2000000 // (largest or 1), 1] | max, 500] | min -%}
  {%- set observed = vault_work(load, 'observed', vault_snapshot_differences(t, deliveries[:size], previous)) -%}
  {%- for start in range(size, deliveries | length, size) -%}
    {%- do log('%s: compared %d of %d snapshots' % (this.identifier, start, deliveries | length), info=true) -%}
    {%- set differences = vault_snapshot_differences(t, deliveries[start:start + size], deliveries[start - 1]) -%}
    {%- do vault_execute('insert into %s\n%s' % (observed, differences)) -%}
  {%- endfor -%}
  {{ return(observed) }}
{%- endmacro %}
