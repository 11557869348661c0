{# What the change list reads: the published deliveries of one source. #}

{% macro vault_listing(t) -%}
  {%- set listings = vault_parquet('deliveries', t.listing_columns, [t.source]) -%}
  (select * from {{ listings }} as listing)
{%- endmacro %}


{% macro vault_refuse_missing_files(source) -%}
  {%- do exceptions.raise_compiler_error(
    'The typed files of source ' ~ source ~ ' are missing or outdated. Materialise source/' ~ source ~ ' first.'
  ) -%}
{%- endmacro %}


{# Each delivery that is loaded or was before, in the order of time. #}
{% macro vault_deliveries(t, listing, seen=none) -%}
  {%- set sql -%}
    select delivery, cast(delivered_at as varchar), cast(max(last_ldts) as varchar),
        sum(row_count * _is_listed), sum(rejected_count * _is_listed), max(_is_listed), min(_is_listed)
    from (
        select *, 1 as _is_listed from {{ listing }} as listing where definition = '{{ t.read_definition }}'
        {% if seen %}union all select *, 0 from {{ seen }}{% endif %}
    ) as entries
    where delivery is not null
    group by delivery, delivered_at
    order by delivered_at
  {%- endset -%}
  {%- set deliveries = [] -%}
  {%- for id, time, last_ldts, rows, rejected, is_listed, is_unseen in vault_query(sql) -%}
    {%- do deliveries.append({
      'id': id, 'time': time, 'last_ldts': last_ldts or '', 'rows': rows | int, 'has_rejects': rejected > 0,
      'is_gone': not is_listed, 'is_new': is_unseen == 1,
    }) -%}
  {%- endfor -%}
  {{ return(deliveries) }}
{%- endmacro %}


{% macro vault_delivered_rows(t, deliveries) -%}
  {{ vault_parquet('rows/%s/%s' % (t.source, t.read_definition), t.typed_columns, deliveries | map(attribute='id') | list) }}
{%- endmacro %}


{#
  What snapshots say anew, as if they were increments: the rows that differ from the snapshot before, and the keys that
  went. `deliveries` are successive, and `previous` comes before the first. A rejected row says nothing about its key.
#}
{% macro vault_snapshot_differences(t, deliveries, previous=none) -%}
  {%- set chain = ([previous] if previous else []) + deliveries -%}
select
  {%- for name in t.row_columns %}
    {% if name in t.key_columns %}coalesce(later.{{ name }}, earlier.{{ name }}) as {% else %}later.{% endif %}{{ name }},
  {%- endfor %}
    coalesce(later._delivered_at, earlier._next_at) as _ldts,
    coalesce(later._delivered_at, earlier._next_at) as _delivered_at,
    later.{{ t.key }} is null as _is_deleted,
    0 as _part,
    0 as _row
from {{ vault_delivered_rows(t, deliveries) }} as later
full join (
    select delivered.*, succession._next_at
    from {{ vault_delivered_rows(t, chain[:-1]) }} as delivered
    join (
        values ({{ vault_end() }}, {{ vault_end() }})
        {%- for delivery in chain[1:] %},
            ({{ vault_time(chain[loop.index0].time) }}, {{ vault_time(delivery.time) }})
        {%- endfor %}
    ) as succession (_delivered_at, _next_at) on delivered._delivered_at = succession._delivered_at
) as earlier on later.{{ t.key }} = earlier.{{ t.key }} and later._delivered_at = earlier._next_at
where later.{{ t.key }} is null or not later._is_rejected and (
    earlier.{{ t.key }} is null or earlier._is_rejected
  {%- for name in t.compared %}
    or later.{{ name }} is distinct from earlier.{{ name }}
  {%- endfor %}
)
{%- endmacro %}


{# For `dbt source freshness`: when the source's loaded deliveries last changed. #}
{% macro vault_loaded_at(source, listing_columns) -%}
  select coalesce(max(changed_at), {{ vault_beginning() }})
  from {{ vault_listing({'source': source, 'listing_columns': listing_columns}) }} as listing
{%- endmacro %}
