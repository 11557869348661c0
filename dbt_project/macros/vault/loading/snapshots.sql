{# What PITs and bridges share: both hold rows for each key at each active snapshot. #}

{#
  The snapshots that are built are compared with the active ones as sets. Those that expired are deleted. A new one
  takes the rows of untouched keys from the one before. Touched keys are worked out, from their time on.
#}
{% macro vault_plan_snapshots(t, load) -%}
  {%- set active = 'select %s from %s where %s' % (t.sdts, ref(t.calendar), t.is_active) -%}
  {%- set rebuild = {'rows': model.compiled_code, 'create': true, 'seen': active} -%}
  {%- if load.is_whole or not load.has_seen %}{{ return(rebuild) }}{% endif -%}

  {%- set seen = 'select %s from %s' % (t.sdts, vault_log(this.identifier, 'seen')) -%}
  {%- set comparison -%}
    select coalesce(active.{{ t.sdts }}, built.{{ t.sdts }}) as _at,
        active.{{ t.sdts }} is not null as _is_active, built.{{ t.sdts }} is not null as _is_built
    from ({{ active }}) as active
    full join ({{ seen }}) as built on active.{{ t.sdts }} = built.{{ t.sdts }}
  {%- endset -%}
  {%- set bounds -%}
    with snapshots as ({{ comparison }}),
    new as (select min(_at) as _first, max(_at) as _last from snapshots where not _is_built)
    select cast(min(_first) as varchar), cast(min(_last) as varchar),
        cast(max(_at) filter (where _is_built and _at < _first) as varchar),
        cast(max(_at) filter (where _is_built and _is_active) as varchar),
        cast(min(_at) filter (where not _is_active) as varchar), cast(max(_at) filter (where not _is_active) as varchar)
    from snapshots cross join new
  {%- endset -%}
  {%- set first_new, last_new, base, last_kept, first_expired, last_expired = vault_query(bounds)[0] -%}
  {%- if first_new and not base %}{{ return(rebuild) }}{% endif -%}

  {%- set plan = {'seen': active if first_new or first_expired else none} -%}
  {%- if first_expired -%}
    {%- set expired = (t.sdts, vault_time(first_expired), vault_time(last_expired), t.sdts, active) -%}
    {%- do plan.update(expire='%s between %s and %s and %s not in (%s)' % expired) -%}
  {%- endif -%}

  {%- do load.update(new={'base': vault_time(base), 'first': vault_time(first_new), 'last': vault_time(last_new)} if base else none) -%}
  {%- set scope = vault_scope(load, 'touched', context['vault_touched_' ~ t.kind](t, load)) -%}
  {%- set appended = [vault_carried(t, load.new, '%s except %s' % (active, seen), scope)] if base else [] -%}
  {%- if scope -%}
    {%- set anchor = vault_query('select cast(max(%s) as varchar) from (%s) as built where %s < %s' % (t.sdts, seen, t.sdts, scope.since)) -%}
    {%- do scope.update(anchor=anchor[0][0] and vault_time(anchor[0][0])) -%}
    {%- set resolved = '(%s)' % context['vault_' ~ t.kind](t, scope) -%}
    {%- if last_kept and last_kept >= scope.since_text -%}
      {%- set resolved = vault_work(load, 'resolved', resolved) if base else resolved -%}
      {%- set is_kept = '%s in (%s intersect %s)' % (t.sdts, active, seen) -%}
      {%- do plan.update(
        rows='select * from %s as resolved where %s' % (resolved, is_kept),
        stored='select * from (%s) as stored where %s' % (vault_within(this, t.key, t.sdts, scope), is_kept),
      ) -%}
    {%- endif -%}
    {%- if base -%}
      {%- do appended.append('select * from %s as resolved where %s not in (%s)' % (resolved, t.sdts, seen)) -%}
    {%- endif -%}
  {%- endif -%}
  {%- if appended -%}
    {%- set order = ' order by ' ~ t.sdts if first_new != last_new else '' -%}
    {%- do plan.update(append='select * from (%s) as appended%s' % (appended | join('\nunion all\n'), order)) -%}
  {%- endif -%}
  {{ return(plan) }}
{%- endmacro %}


{#
  A parent's news, as `columns` and `_since`: its unread touches, and its rows that the new snapshots bring into force.
  Whatever is touched is worked out for every new snapshot, since it is not carried into any.
#}
{% macro vault_news(t, load, parent, columns, since=none) -%}
  {%- set selects, new = [], load.new -%}
  {%- if parent in load.unread -%}
    {%- set time = 'least(%s, %s)' % (since or t.ldts, new.first) if new else since or t.ldts -%}
    {%- do selects.append('select %s, %s as _since from %s as touches' % (columns, time, vault_touches(load, parent))) -%}
  {%- endif -%}
  {%- if new -%}
    {%- set between = '%s > %s and %s <= %s' % (t.ldts, new.base, t.ldts, new.last) -%}
    {%- do selects.append('select %s, %s as _since from %s where %s' % (columns, new.first, ref(parent), between)) -%}
  {%- endif -%}
  {{ return(selects) }}
{%- endmacro %}


{% macro vault_carried(t, new, snapshots, scope) -%}
select
  {%- for name in t.columns %}
    {% if name == t.sdts %}snapshots.{{ name }}
    {%- elif name == t.dimension_key %}{{ vault_xor(vault_key_seed(t, 'base.' ~ t.key), 'snapshots._salt', t.hash) }} as {{ name }}
    {%- else %}base.{{ name }}{% endif %}{{ ',' if not loop.last }}
  {%- endfor %}
from {{ this }} as base
cross join (select {{ t.sdts }}, {{ vault_salt(t) }} as _salt from ({{ snapshots }}) as new) as snapshots
where base.{{ t.sdts }} = {{ new.base }}
{% if scope %}and not exists (select 1 from {{ scope.relation }} as scope where scope._scoped = base.{{ t.key }}){% endif %}
{%- endmacro %}


{#
  Two steps: `snapshots` numbers the active snapshots, and `due` gives each time that the query `times` selects
  the number of the first snapshot that sees it. Intervals between those numbers expand by an equi-join.
#}
{% macro vault_numbered_snapshots(t, times, scope) -%}
snapshots as (
    select {{ t.sdts }}, {{ vault_salt(t) }} as _salt, row_number() over (order by {{ t.sdts }}) as _no
    from {{ ref(t.calendar) }}
    where {{ t.is_active }}{% if scope %} and {{ t.sdts }} >= {{ scope.since }}{% endif %}
),

due as (
    select _at, cast(_no as integer) as _no
    from (
        select _at, _is_snapshot,
            1 + count(nullif(_is_snapshot, 0)) over (order by _at, _is_snapshot rows unbounded preceding) as _no
        from (
            select distinct _at, 0 from ({{ times }}) as times (_at)
            union all
            select {{ t.sdts }}, 1 from snapshots
        ) as timeline (_at, _is_snapshot)
    ) as counted
    where _is_snapshot = 0
)
{%- endmacro %}


{# The dimension key is the parent's key xor a hash of the snapshot, which spares a hash for every row. #}
{% macro vault_salt(t) -%}
  {{ vault_digest("'^^snapshot||' || " ~ (t.pit_type or "''") ~ ' || ' ~ vault_timestamp_text(t.sdts), t.hash) }}
{%- endmacro %}

{% macro vault_key_seed(t, key) -%}
  {%- if not t.is_foreign -%}
    {{ key }}
  {%- elif vault_column_type(ref(t.parent), t.parent_key) in ('blob', 'varbinary') -%}
    {{ vault_digest('to_hex(' ~ key ~ ')', t.hash) }}
  {%- else -%}
    {{ vault_digest('cast(' ~ key ~ ' as varchar)', t.hash) }}
  {%- endif -%}
{%- endmacro %}
