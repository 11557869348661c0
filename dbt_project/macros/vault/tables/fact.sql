{#
  A fact: each live row of a source, with the version that each of its members had at the fact's time.
  A version holds until the next begins, and the first also before that, so every known member has one at any time.
#}
{% macro vault_fact(t, scope=none, only_adds=false) -%}
  {%- set changes = vault_nested(vault_within(ref(t.changes), t.key, none, scope)) if scope else ref(t.changes) -%}
  {%- set time = 'facts.' ~ (t.at or ('_added_at' if not only_adds else t.ldts)) -%}
  {%- set earliest, latest = vault_time('0001-01-01 00:00:00'), vault_time('9999-12-31 23:59:59') -%}
  {%- set dated -%}
(
    select *, max(case when change = 'add' then {{ t.ldts }} end) over (partition by {{ t.key }}) as _added_at
    from {{ changes | string | indent(4) }} as changes
)
  {%- endset -%}
with facts as {{ vault_nested('select * from ' ~ (changes if only_adds else vault_live_rows(changes if t.at else dated, t.key, t.ldts)) ~ ' as live') }}
{%- for role in t.roles %},

{{ role.name }}_versions as (
    select
        {{ role.member }} as _member,
        {{ role.member }}_v as _version,
        case when row_number() over per_member = 1 then {{ earliest }} else valid_from end as _since,
        lead(valid_from, 1, {{ latest }}) over per_member as _until
    from {{ ref(role.dimension) }}
  {%- if scope %}
    where {{ role.member }} in (select hk_{{ role.name }} from facts)
  {%- endif %}
    window per_member as (partition by {{ role.member }} order by valid_from)
)
{%- endfor %}

select
  {%- for name in t.columns %}
    {% if t.roles | selectattr('name', '==', name[3:-2]) | list and name.startswith('hk_') -%}
      coalesce({{ name[3:-2] }}_versions._version, {{ vault_ghost_key(t.hash) }}) as {{ name }}
    {%- elif name == t.ldts and not t.at %}{{ time }} as {{ name }}
    {%- else %}facts.{{ name }}{% endif %}{{ ',' if not loop.last }}
  {%- endfor %}
from facts
{%- set moment = 'least(coalesce(cast(' ~ time ~ ' as timestamp(6)), ' ~ earliest ~ '), ' ~ vault_end() ~ ')' %}
{%- for role in t.roles %}
left join {{ role.name }}_versions on {{ role.name }}_versions._member = facts.hk_{{ role.name }}
    and {{ role.name }}_versions._since <= {{ moment }}
    and {{ role.name }}_versions._until > {{ moment }}
{%- endfor %}
{%- endmacro %}


{# The source's touched rows are worked out again, and those whose member has gained or lost a version by their time. #}
{% macro vault_plan_fact(t, load) -%}
  {%- if load.is_whole -%}
    {{ return(vault_plan_whole(t, load, vault_fact(t, only_adds=true) if vault_has_only_adds(t.changes) else none)) }}
  {%- endif -%}
  {%- set selects = [vault_pairs(t.key, t.ldts, vault_touches(load, t.changes))] if t.changes in load.unread else [] -%}
  {%- for role in t.roles if role.dimension in load.unread -%}
    {%- set members = vault_scope(load, role.name ~ '_members', [vault_moved_versions(load, role)]) -%}
    {%- if members -%}
      {%- set time = 'coalesce(cast(changes.' ~ (t.at or t.ldts) ~ ' as timestamp(6)), ' ~ vault_time('0001-01-01 00:00:00') ~ ')' -%}
      {%- set concerned -%}
{{ vault_pairs('changes.' ~ t.key, 'changes.' ~ t.ldts, ref(t.changes), 'changes') }}
join {{ members.relation }} as members on members._scoped = changes.hk_{{ role.name }}
where {{ time }} >= members._since
      {%- endset -%}
      {%- do selects.append(concerned) -%}
    {%- endif -%}
  {%- endfor -%}
  {%- set scope = vault_scope(load, 'touched', selects) -%}
  {{ return({'rows': vault_fact(t, scope), 'stored': vault_within(this, t.key, none, scope)} if scope else {}) }}
{%- endmacro %}


{#
  The members and times at which a version came or went. One whose values or end changed is logged twice by its load,
  and keeps its key. If no version is left before that time, the facts of all earlier times are concerned too.
#}
{% macro vault_moved_versions(load, role) -%}
select
    moved.{{ role.member }},
    case when min(versions.valid_from) < min(moved.valid_from) then min(moved.valid_from) else {{ vault_time('0001-01-01 00:00:00') }} end
from (
    select {{ role.member }}, valid_from from {{ vault_touches(load, role.dimension) }} as touches
    group by {{ role.member }}, valid_from, _load
    having count(*) = 1
) as moved
left join {{ ref(role.dimension) }} as versions on versions.{{ role.member }} = moved.{{ role.member }}
group by moved.{{ role.member }}
{%- endmacro %}
