{#
  A satellite. Source rows fall into groups: by parent, or by driving key. At each instant at which a group changes,
  one live row wins (one per sub-key, if multi-active). A satellite row is written when the winner's parent or values
  differ from the instant before, and a deletion when a parent stops winning.
#}
{% macro vault_satellite(t, changes=none, groups=none) -%}
  {%- set changes = changes or ref(t.changes) -%}
  {%- set payload = t.sub_key + t.payload -%}
  {%- set rsrc %}{% if t.has_record_source %}coalesce(compared._rsrc, '{{ t.source }}'){% else %}'{{ t.source }}'{% endif %}{% endset -%}
with {{ vault_last_rows(t, changes) if t.is_direct else vault_winning_rows(t, changes, groups) }},

hashed as (
    select
        *,
        {{ vault_hash(t.hashed, t.hash, 2) }} as _row_hash
    from winners
),
{% if t.sub_key %}
states as (
    select
        _group, _at, _parent,{{ ' min(_rsrc) as _rsrc,' if t.has_record_source }}
        {{ vault_digest(vault_join_sorted(vault_key_text('_row_hash', t.hash)), t.hash) }} as hashdiff
    from hashed
    group by _group, _at, _parent
),
{% else %}
states as (
    select *, _row_hash as hashdiff from hashed
),
{% endif %}
compared as (
    select
        *,
        lag(_parent) over per_group as _previous_parent,
        lag(hashdiff) over per_group as _previous_hashdiff
    from states
    window per_group as (partition by _group order by _at)
)

select
    case when is_deleted then _previous_parent else compared._parent end as {{ t.key }},
    compared._at as {{ t.ldts }},
    {{ rsrc }} as {{ t.rsrc }},
    case when is_deleted then {{ vault_ghost_key(t.hash) }} else compared.hashdiff end as hashdiff,
    is_deleted
  {%- for name in payload %},
    case when not is_deleted then {{ 'hashed' if t.sub_key else 'compared' }}.{{ name }} end as {{ name }}
  {%- endfor %}
from compared
cross join (values (false), (true)) as kinds (is_deleted)
{%- if t.sub_key %}
left join hashed on hashed._group = compared._group and hashed._at = case when not is_deleted then compared._at end
{%- endif %}
where case
    when is_deleted then _previous_parent is not null and _previous_parent is distinct from compared._parent
    else compared._parent is not null
        and (compared._parent is distinct from _previous_parent or compared.hashdiff <> _previous_hashdiff)
end

union all

{{ vault_ghost_row(t) }}
{%- endmacro %}


{# The winners where no older row can win again: the parent is the source's key, or rows are events and never end. #}
{% macro vault_last_rows(t, changes) -%}
winners as (
    select
        {{ t.key_in_source }} as _group,
        {{ t.ldts }} as _at,
        case when change <> 'delete' then {{ t.key_in_source }} end as _parent
      {%- for name in ([t.rsrc ~ ' as _rsrc'] if t.has_record_source else []) + t.payload %},
        {{ name }}
      {%- endfor %}
  {%- if t.is_snapshot %}
    from {{ changes | string | indent(4) }} as changes
    where {{ t.key_in_source }} is not null
  {%- else %}
    from (
        select *, row_number() over (
            partition by {{ t.key_in_source }}, {{ t.ldts }} order by _seq desc, {{ t.source_key | join(' desc nulls last, ') }} desc nulls last
        ) as _rank
        from {{ changes | string | indent(8) }} as changes
    ) as ranked
    where _rank <= 1 and {{ t.key_in_source }} is not null
  {%- endif %}
)
{%- endmacro %}


{# The winners among a group's live rows: the most recently changed, then the greatest source key. #}
{% macro vault_winning_rows(t, changes, groups) -%}
  {%- set carried = (t.source_key + t.sub_key + t.payload) | unique | list -%}
versions as (
    select
        {{ vault_group(t) }} as _group,
        {{ t.key_in_source }} as _parent,
        {{ vault_lines(carried) }},
        {{ t.rsrc }} as _rsrc,
        change as _change,
        {{ t.ldts }} as _from,
        lead({{ t.ldts }}, 1, {{ vault_end() }}) over (partition by {{ t.row_key }} order by {{ t.ldts }}, _seq) as _until
    from {{ changes | string | indent(4) }} as changes
),

live as (
    select * from versions
    where _change <> 'delete' and _from < _until and _group is not null
  {%- if groups %}
        and _group in (select _scoped from {{ groups.relation }})
  {%- endif %}
),

instants as (
    select _group, _at, max(_begins) = 1 as _has_beginning
    from (
        select _group, _from, 1 from live
        union all
        select _group, _until, 0 from live where _until < {{ vault_end() }}
    ) as edges (_group, _at, _begins)
    group by _group, _at
),
{% if groups %}
{#- Of the instants before the scope only the last matters, as the state to compare with. #}
needed as (
    select instants.* from instants
    join {{ groups.relation }} as scope on scope._scoped = instants._group
    where instants._at >= scope._since
    union all
    select _scoped, {{ vault_add('microsecond', -1, '_since') }}, false from {{ groups.relation }}
),
{% endif %}
{%- set instants = 'needed' if groups else 'instants' %}
{%- if not t.sub_key %}
newest as (
    select _group, _at, _at as _from from {{ instants }} where _has_beginning
    union all
    select instants._group, instants._at, max(live._from)
    from {{ instants }} as instants
    left join live on live._group = instants._group and live._from <= instants._at and instants._at < live._until
    where not instants._has_beginning
    group by instants._group, instants._at
),
{% endif %}
winners as (
    select * from (
        select
            instants._group, instants._at, live._parent, live._rsrc,
            {{ vault_lines(carried, 'live', 3) }},
            row_number() over (
                partition by instants._group, instants._at{% for name in t.sub_key %}, live.{{ name }}{% endfor %}
                order by live._from desc{% for name in t.source_key %}, live.{{ name }} desc nulls last{% endfor %}
            ) as _rank
        from {{ instants if t.sub_key else 'newest' }} as instants
        left join live on live._group = instants._group and instants._at < live._until
            and live._from {{ '<= instants._at' if t.sub_key else '= instants._from' }}
    ) as ranked
    where _rank <= 1
)
{%- endmacro %}


{% macro vault_group(t) -%}
  {%- if t.driving_key | length > 1 -%}
    {% for key in t.driving_key %}{{ vault_key_text(key, t.hash) }}{{ ' || ' if not loop.last }}{% endfor %}
  {%- else -%}
    {{ t.driving_key[0] if t.driving_key else t.key_in_source }}
  {%- endif -%}
{%- endmacro %}


{# The shortcut for changes of which each is known to give one row. #}
{% macro vault_row_for_each(t, changes) -%}
select
    {{ t.key_in_source }} as {{ t.key }},
    {{ t.ldts }},
    {{ t.rsrc }},
    case when change = 'delete' then {{ vault_ghost_key(t.hash) }} else {{ vault_hash(t.hashed, t.hash) }} end as hashdiff,
    change = 'delete' as is_deleted
  {%- for name in t.payload %},
    case when change <> 'delete' then {{ name }} end as {{ name }}
  {%- endfor %}
from {{ changes }} as changes
where {{ t.key_in_source }} is not null
{%- endmacro %}


{% macro vault_plan_satellite(t, load) -%}
  {%- set changes = ref(t.changes) -%}
  {%- if load.is_whole -%}
    {%- set is_simple = t.has_row_key and vault_has_only_adds(t.changes) -%}
    {{ return(vault_plan_with_ghost(t, load, vault_row_for_each(t, changes)) if is_simple else vault_plan_whole(t, load)) }}
  {%- endif -%}
  {%- set last = t.has_row_key and vault_last_changes(t, load, t.changes) -%}
  {%- if last and (last.only_adds or t.sees_every_change) %}{{ return({'rows': vault_row_for_each(t, last.rows)}) }}{% endif -%}
  {%- if t.is_direct -%}
    {%- set scope = vault_touched(load, t.changes, t.key_in_source, t.ldts) -%}
    {%- set rows = vault_satellite(t, vault_replay(changes, t.key_in_source, t.ldts, scope)) -%}
  {%- else -%}
    {%- set touched = vault_touched(load, t.changes, t.row_key, t.ldts) -%}
    {%- if not touched %}{{ return({}) }}{% endif -%}
    {%- set touches, group = vault_touches(load, t.changes), vault_group(t) -%}
    {#- A touched row changes its own group, and the group that it left. -#}
    {%- set groups = vault_scope(load, 'groups', [
      vault_pairs(group, t.ldts, touches),
      vault_pairs(group, '_since', vault_replay(changes, t.row_key, t.ldts, touched), 'changes'),
    ]) -%}
    {%- if not groups %}{{ return({}) }}{% endif -%}
    {%- set in_groups %} join {{ groups.relation }} as scope on scope._scoped = {{ group }}{% endset -%}
    {%- set members = vault_scope(load, 'members', [vault_pairs(t.row_key, '_since', changes, 'changes') ~ in_groups]) -%}
    {%- set scope = groups if not t.driving_key else vault_scope(load, 'parents', [
      vault_pairs(t.key_in_source, '_since', changes, 'changes') ~ in_groups,
      vault_pairs(t.key_in_source, '_since', touches) ~ in_groups,
    ]) -%}
    {%- set rows = vault_satellite(t, vault_replay(changes, t.row_key, t.ldts, members or touched), groups) -%}
  {%- endif -%}
  {%- if not scope %}{{ return({}) }}{% endif -%}
  {{ return({'rows': vault_within(vault_nested(rows), t.key, t.ldts, scope), 'stored': vault_stored(t, load, scope)}) }}
{%- endmacro %}
