{# The change list: each delivered row, compared with its key's row before it. Only the rows that remain are hashed. #}
{% macro vault_changes(t, delivered=none, scope=none) -%}
  {%- set deliveries = none if delivered else vault_deliveries(t, vault_listing(t)) -%}
  {%- set delivered = delivered or vault_delivered_rows(t, deliveries, is_all=true) -%}
  {%- set order -%}
    _ldts, {% for name in t.sequence %}{{ name }} nulls first, {% endfor %}_delivered_at, _part, _row
  {%- endset -%}
  {%- set marks = ['_ldts'] + t.sequence + ['_delivered_at', '_part', '_row'] + (['_rsrc'] if t.has_record_source else []) -%}
with observed as (
    select
        {{ vault_lines(t.row_columns + t.keep_flags.values() | list) }},
        {{ vault_list(marks) }}, _is_deleted, true as _is_new
    from {{ delivered | indent(4) }} as delivered
  {%- if scope %}
    union all
    select
        {{ vault_lines(t.row_columns + ['false'] * t.keep_flags | length) }},
        {{ t.ldts }}, {{ 'null, ' * t.sequence | length }}{{ t.ldts }}, 0, _seq, {{ 'null, ' if t.has_record_source }}change = 'delete', false
    from {{ vault_replay(this, t.key, t.ldts, scope) | indent(4) }} as stored
    where {{ t.ldts }} < _since
  {%- endif %}
),
{% if t.is_snapshot and not t.has_history and deliveries and deliveries | length == 1 %}
changed as (
    select *, 'add' as change from observed -- one snapshot, with one row for each key
)
{%- else %}
  {%- if t.keep_flags %}
{{ vault_kept_values(t, marks, order) }},
  {% endif %}
{{ vault_changed_rows(t, marks, order) }}
{%- endif %}

select
    {{ vault_lines(t.row_columns, depth=1) }},
    change,
    _ldts as {{ t.ldts }},
    {% if t.has_record_source %}coalesce(_rsrc, '{{ t.source }}'){% else %}'{{ t.source }}'{% endif %} as {{ t.rsrc }},
  {%- for name, key in t.hash_keys.items() %}
    case when {{ key.is_present }} then {{ vault_hash(key.parts, t.hash) }} end as {{ name }},
  {%- endfor %}
  {%- if t.is_snapshot or t.is_events %}
    1 as _seq,
  {%- else %}
    row_number() over (partition by {{ t.key }}, _ldts order by {{ order }}) as _seq,
  {%- endif %}
    _delivered_at
from changed
{%- endmacro %}


{# A deletion repeats the last values. An event is added once, and never changes. #}
{% macro vault_changed_rows(t, marks, order) -%}
paired as (
    select
        *,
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
{%- endmacro %}


{#
  `keep_when`. A key's rows fall into runs for each column: a row with a value, or a deletion, begins one, and the rows
  that keep the value follow. Each row takes the first value of its run.
#}
{% macro vault_kept_values(t, marks, order) -%}
runs as (
    select
        *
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


{# Replay the keys of new deliveries, and the keys that gone ones had changed. #}
{% macro vault_plan_changes(t, load) -%}
  {%- if t.relation and not vault_run() %}{% do vault_refuse_old_read(t, load) %}{% endif -%}
  {%- set listing = vault_work(load, 'listing', 'select * from ' ~ vault_listing(t) ~ ' as listing') -%}
  {%- set seen = vault_log(this, 'seen') if 'seen' in load.present else none -%}
  {%- do vault_refuse_stale_listing(t, listing, seen) -%}
  {%- set plan = {'seen': 'select * from ' ~ listing} -%}
  {%- if load.is_whole or not seen -%}
    {%- do vault_before_writing(load) -%}
    {%- set is_one_time = t.is_snapshot and not t.has_history and vault_deliveries(t, listing) | length == 1 -%}
    {{ return(dict(plan, **vault_plan_whole(t, load, model.compiled_code if is_one_time else none))) }}
  {%- endif -%}

  {%- set deliveries = vault_deliveries(t, listing, seen) -%}
  {%- set new, gone = deliveries | selectattr('is_new') | list, deliveries | selectattr('is_gone') | list -%}
  {%- if not (new or gone) %}{{ return({}) }}{% endif -%}
  {%- do vault_before_writing(load) -%}
  {%- set selects = [vault_pairs(t.key, '_ldts', vault_delivered_rows(t, new), 'delivered')] -%}
  {%- if gone -%}
    {%- set changed_by_gone -%}
{{ vault_pairs(t.key, t.ldts, this, 'stored') }}
where _delivered_at in (
    select delivered_at from {{ seen }} as seen
    where delivery is not null and not exists (select 1 from {{ listing }} as listed where listed.delivery = seen.delivery)
)
    {%- endset -%}
    {%- do selects.append(changed_by_gone) -%}
  {%- endif -%}
  {%- set scope = vault_scope(load, 'touched', selects) -%}
  {%- if not scope %}{{ return(plan) }}{% endif -%}
  {%- set reaching = deliveries | rejectattr('is_gone') | selectattr('last_ldts', '>=', scope.since_text) | list -%}
  {%- set delivered = vault_nested(vault_within(vault_delivered_rows(t, reaching), t.key, '_ldts', scope)) -%}
  {{ return(dict(plan, rows=vault_changes(t, delivered, scope), stored=vault_stored(t, load, scope))) }}
{%- endmacro %}
