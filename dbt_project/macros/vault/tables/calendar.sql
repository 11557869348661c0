{# A snapshot set. Each form gives `snapshots`, with the time, the local date, and whether the day ends there. #}
{% macro vault_calendar(t) -%}
with {{ vault_periods(t) if t.every else vault_listed_snapshots(t) if t.at else vault_model_snapshots(t) }}

select
    _at as {{ t.sdts }},
    _date as snapshot_date,
    _is_active as {{ t.is_active }},
    _at = max(_at) over () as is_latest
  {%- for period in t.periods %},
    _closes_day and {{ vault_closes(period, '_day_after') }} as is_end_of_{{ period }}
  {%- endfor %}
from (select *, {{ vault_add('day', 1, '_date') }} as _day_after from snapshots) as days
{%- if vault_known_at() and not t.every %}
where _at <= {{ vault_known_at() }}
{%- endif %}
{%- endmacro %}


{# In a replay, the time at which every calendar ends. #}
{% macro vault_known_at() -%}
  {%- set time = (vault_run() or {}).get('known_at') -%}
  {{ return(time and vault_time(time)) }}
{%- endmacro %}


{% macro vault_closes(period, next) -%}
  date_trunc('{{ period }}', cast({{ next }} as timestamp)) > date_trunc('{{ period }}', cast(_date as timestamp))
{%- endmacro %}


{# A local time in UTC. Engines differ on an hour that a clock change repeats; this takes its first pass. #}
{% macro vault_first_pass(time, zone) -%}
  {%- if zone == 'UTC' -%}
    {{ time }}
  {%- else -%}
    {%- set utc = vault_to_utc(time, zone) -%}
    {%- set before = vault_add('hour', -1, utc) -%}
    case when {{ vault_from_utc(before, zone) }} = {{ time }} then {{ before }} else {{ utc }} end
  {%- endif -%}
{%- endmacro %}


{# The snapshot of a date: its last microsecond, or the set time of day. #}
{% macro vault_time_on(t, date) -%}
  {%- set midnight %}cast({{ date }} as timestamp(6)){% endset -%}
  {%- if t.seconds is none -%}
    {{ vault_add('microsecond', -1, vault_first_pass(vault_add('day', 1, midnight), t.zone)) }}
  {%- else -%}
    {{ vault_first_pass(vault_add('second', t.seconds, midnight), t.zone) }}
  {%- endif -%}
{%- endmacro %}


{# Hours are counted in UTC, so that a day has 23 or 25 when the clocks change; longer periods in local time. #}
{% macro vault_periods(t) -%}
  {%- set is_hourly = t.every == 'hour' -%}
  {%- set now = vault_known_at() or vault_time(run_started_at.strftime('%Y-%m-%d %H:%M:%S')) -%}
  {%- if is_hourly -%}
    {%- set first = vault_first_pass(vault_time(t.start), t.zone) -%}
    {%- set last = vault_add('second', -1, vault_first_pass(vault_add('day', 1, vault_time(t.end)), t.zone)) if t.end else now -%}
  {%- else -%}
    {%- set first %}date_trunc('{{ t.every }}', {{ vault_time(t.start) }}){% endset -%}
    {%- set last = vault_time(t.end) if t.end else vault_from_utc(now, t.zone) -%}
  {%- endif -%}
  {%- if t.end and vault_known_at() -%}
    {%- set last %}least({{ last }}, {{ now if is_hourly else vault_from_utc(now, t.zone) }}){% endset -%}
  {%- endif -%}
  {%- set shortest = {'hour': 1, 'day': 24, 'week': 7 * 24, 'month': 28 * 24}[t.every] * 3600 -%}
bounds as (
    select
        {{ first }} as _first,
        {{ last }} as _last
),

periods as (
    select {{ vault_add(t.every, '_n + 1', '_first') }} as _end
    from bounds
    {{ vault_series(0, 'cast(' ~ vault_seconds_between('_first', '_last') ~ ' / ' ~ shortest ~ ' as integer) + 2') }}
    where {{ vault_add(t.every, '_n', '_first') }} <= _last
        and _last >= {{ '_first' if is_hourly else vault_time(t.start) }}
),

dated as (
    select
      {%- if is_hourly %}
        {{ vault_add('microsecond', -1, '_end') }} as _at,
        cast({{ vault_from_utc(vault_add('second', -1, '_end'), t.zone) }} as date) as _date,
        cast({{ vault_from_utc('_end', t.zone) }} as date) as _next_date,
        {{ vault_from_utc('_end', t.zone) }} as _local_end
      {%- else %}
        {{ vault_time_on(t, vault_add('day', -1, '_end')) }} as _at,
        cast({{ vault_add('day', -1, '_end') }} as date) as _date,
        cast({{ vault_add('day', -1, vault_add(t.every, 1, '_end')) }} as date) as _next_date,
        _end as _local_end
      {%- endif %}
    from periods
),

snapshots as (
    select
        _at,
        _date,
        _next_date > _date as _closes_day,
      {%- for tier in t.keep %}
        {{ 'or ' if not loop.first }}{{ 'true' if tier.period == 'hour' else vault_closes(tier.period, '_next_date') }}
        {%- if tier.amount %}
            and _local_end > {{ vault_add(tier.unit, -tier.amount, 'max(_local_end) over ()') }}{% endif %}
      {%- else %}
        true
      {%- endfor %} as _is_active
    from dated
)
{%- endmacro %}


{% macro vault_listed_snapshots(t) -%}
snapshots as (
    select _at, _date, true as _closes_day, true as _is_active
    from (
        values
      {%- for time, date in t.at %}
            ({{ vault_time(time) }}, date '{{ date }}'){{ ',' if not loop.last }}
      {%- endfor %}
    ) as listed (_at, _date)
)
{%- endmacro %}


{% macro vault_model_snapshots(t) -%}
  {%- set is_date = vault_column_type(ref(t.refs[0]), t.column) == 'date' -%}
listed as (
    select
        {% if is_date %}{{ vault_time_on(t, t.column) }}{% else %}cast({{ t.column }} as timestamp(6)){% endif %} as _at,
        coalesce(cast({{ t.trigger or 'true' }} as boolean), false) as _is_active
    from {{ ref(t.refs[0]) }}
    where {{ t.column }} is not null
),

snapshots as (
    select _at, cast({{ vault_from_utc('_at', t.zone) }} as date) as _date, true as _closes_day, bool_or(_is_active) as _is_active
    from listed
    group by _at
)
{%- endmacro %}
