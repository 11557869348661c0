{# What PITs and bridges share: both hold rows for each key at each active snapshot. #}

{#
  The snapshots that are built are compared with the active ones as sets. Those that expired are deleted. A new one
  takes the rows of untouched keys from the one before it, the base. Touched keys are worked out, from their time on.
  `query` is the table's macro, and `touched` the one that selects its touched keys.
#}
{% macro vault_plan_snapshots(t, load, query, touched) -%}
  {%- set active %}select {{ t.sdts }} from {{ ref(t.calendar) }} where {{ t.is_active }}{% endset -%}
  {%- set built %}select {{ t.sdts }} from {{ vault_log(this, 'seen') }}{% endset -%}
  {%- set rebuild = {'rows': model.compiled_code, 'create': true, 'seen': active} -%}
  {%- if load.is_whole or 'seen' not in load.present %}{{ return(rebuild) }}{% endif -%}

  {%- set first_new, last_new, base, last_kept, first_expired, last_expired = vault_compare_snapshots(t, active, built) -%}
  {%- if first_new and not base %}{{ return(rebuild) }}{% endif -%}

  {%- set plan = {'seen': active if first_new or first_expired else none} -%}
  {%- if first_expired -%}
    {%- set expired -%}
      {{ t.sdts }} between {{ vault_time(first_expired) }} and {{ vault_time(last_expired) }} and {{ t.sdts }} not in ({{ active }})
    {%- endset -%}
    {%- do plan.update(expire=expired) -%}
  {%- endif -%}

  {%- do load.update(new={'base': vault_time(base), 'first': vault_time(first_new), 'last': vault_time(last_new)} if base else none) -%}
  {%- set scope = vault_scope(load, 'touched', touched(t, load)) -%}
  {%- set appended = [vault_carried(t, load.new, active ~ ' except ' ~ built, scope)] if base else [] -%}
  {%- if scope -%}
    {%- set anchor %}select cast(max({{ t.sdts }}) as varchar) from ({{ built }}) as built where {{ t.sdts }} < {{ scope.since }}{% endset -%}
    {%- set anchor = vault_query(anchor)[0][0] -%}
    {%- do scope.update(anchor=anchor and vault_time(anchor)) -%}
    {%- set rewinds = last_kept and last_kept >= scope.since_text -%}
    {%- set resolved = vault_work(load, 'resolved', query(t, scope)) if rewinds and base else vault_nested(query(t, scope)) -%}
    {%- if rewinds -%}
      {%- set is_kept = t.sdts ~ ' in (' ~ active ~ ' intersect ' ~ built ~ ')' -%}
      {%- do plan.update(
        rows='select * from ' ~ resolved ~ ' as resolved where ' ~ is_kept,
        stored=vault_within(this, t.key, t.sdts, scope) ~ ' and ' ~ is_kept,
      ) -%}
    {%- endif -%}
    {%- if base -%}
      {%- do appended.append('select * from ' ~ resolved ~ ' as resolved where ' ~ t.sdts ~ ' not in (' ~ built ~ ')') -%}
    {%- endif -%}
  {%- endif -%}
  {%- if appended -%}
    {%- set append -%}
select * from {{ vault_nested(appended | join('\nunion all\n')) }} as appended{% if first_new != last_new %} order by {{ t.sdts }}{% endif %}
    {%- endset -%}
    {%- do plan.update(append=append, appended_times=(first_new, last_new)) -%}
  {%- endif -%}
  {{ return(plan) }}
{%- endmacro %}


{# The first and last new snapshot, the built one before them, the last that stays, and the first and last to expire. #}
{% macro vault_compare_snapshots(t, active, built) -%}
  {%- set sql -%}
    with snapshots as (
        select coalesce(active.{{ t.sdts }}, built.{{ t.sdts }}) as _at,
            active.{{ t.sdts }} is not null as _is_active, built.{{ t.sdts }} is not null as _is_built
        from ({{ active }}) as active
        full join ({{ built }}) as built on active.{{ t.sdts }} = built.{{ t.sdts }}
    ),
    unbuilt as (select min(_at) as _first, max(_at) as _last from snapshots where not _is_built)
    select
        cast(min(_first) as varchar),
        cast(min(_last) as varchar),
        cast(max(_at) filter (where _is_built and _at < _first) as varchar),
        cast(max(_at) filter (where _is_built and _is_active) as varchar),
        cast(min(_at) filter (where not _is_active) as varchar),
        cast(max(_at) filter (where not _is_active) as varchar)
    from snapshots cross join unbuilt
  {%- endset -%}
  {{ return(vault_query(sql)[0]) }}
{%- endmacro %}


{#
  What has changed in a parent, as `key` and `_since`: its unread touches, and its rows that the new snapshots bring into
  force. A touched key is not carried into any new snapshot, so it is worked out for all of them.
#}
{% macro vault_parent_changes(t, load, parent, key, since=none) -%}
  {%- set selects, new, time = [], load.new, since or t.ldts -%}
  {%- if parent in load.unread -%}
    {%- do selects.append(vault_pairs(key, 'least(' ~ time ~ ', ' ~ new.first ~ ')' if new else time, vault_touches(load, parent))) -%}
  {%- endif -%}
  {%- if new -%}
    {%- set in_force -%}
      {{ vault_pairs(key, new.first, ref(parent), 'parent') }} where {{ t.ldts }} > {{ new.base }} and {{ t.ldts }} <= {{ new.last }}
    {%- endset -%}
    {%- do selects.append(in_force) -%}
  {%- endif -%}
  {{ return(selects) }}
{%- endmacro %}


{# The untouched keys' rows of the base snapshot, at each of the new ones. #}
{% macro vault_carried(t, new, snapshots, scope) -%}
select
  {%- for name in t.columns %}
    {% if name == t.sdts %}snapshots.{{ name }}
    {%- elif name == t.dimension_key %}{{ vault_xor(vault_key_seed(t, 'base.' ~ t.key), 'snapshots._salt', t.hash) }} as {{ name }}
    {%- else %}base.{{ name }}{% endif %}{{ ',' if not loop.last }}
  {%- endfor %}
from {{ this }} as base
cross join (
    select distinct {{ t.sdts }}, {{ vault_salt(t) }} as _salt
    from ({{ snapshots }}) as unbuilt
) as snapshots
where base.{{ t.sdts }} = {{ new.base }}
{%- if scope %}
    and not exists (select 1 from {{ scope.relation }} as scope where scope._scoped = base.{{ t.key }})
{%- endif %}
{%- endmacro %}


{#
  Two steps: `snapshots` numbers the active snapshots, and `due` gives each time that the query `times` selects
  the number of the first snapshot that sees it. Intervals between those numbers expand by an equi-join.
#}
{% macro vault_numbered_snapshots(t, times, scope) -%}
snapshots as (
    select
        {{ t.sdts }},
        {{ vault_salt(t) }} as _salt,
        row_number() over (order by {{ t.sdts }}) as _number
    from {{ ref(t.calendar) }}
    where {{ t.is_active }}{% if scope %} and {{ t.sdts }} >= {{ scope.since }}{% endif %}
),

timeline as (
    select distinct _at, 0 as _is_snapshot
    from {{ vault_nested(times, 1) }} as times (_at)
    union all
    select {{ t.sdts }}, 1 from snapshots
),

due as (
    select _at, cast(_number as integer) as _number
    from (
        select *, 1 + sum(_is_snapshot) over (order by _at, _is_snapshot rows unbounded preceding) as _number
        from timeline
    ) as counted
    where _is_snapshot = 0
)
{%- endmacro %}


{# The dimension key is the parent's key xor a hash of the snapshot, which spares a hash for every row. #}
{% macro vault_salt(t) -%}
  {{ vault_digest("'^^snapshot||' || " ~ (t.pit_type ~ ' || ' if t.pit_type else '') ~ vault_timestamp_text(t.sdts), t.hash) }}
{%- endmacro %}

{% macro vault_key_seed(t, key) -%}
  {%- if not t.is_foreign -%}
    {{ key }}
  {%- elif vault_is_binary(vault_column_type(ref(t.parent), t.parent_key)) -%}
    {{ vault_digest(vault_to_hex(key), t.hash) }}
  {%- else -%}
    {{ vault_digest('cast(' ~ key ~ ' as varchar)', t.hash) }}
  {%- endif -%}
{%- endmacro %}
