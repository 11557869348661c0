{# What the change list reads: the exported deliveries of one source. A snapshot comes as its difference from the last. #}

{% macro vault_listing(t) -%}
  {{ vault_typed_audit('deliveries', t.listing_columns, t.source) }}
{%- endmacro %}


{% macro vault_refuse_missing_files(source) -%}
  {%- do exceptions.raise_compiler_error(
    'The typed files of source ' ~ source ~ ' are missing or outdated. Materialise source/' ~ source ~ ' first.'
  ) -%}
{%- endmacro %}


{# Each delivery that is loaded or was before, in the order of time. #}
{% macro vault_deliveries(t, listing, seen=none) -%}
  {%- set sql -%}
    select delivery, cast(delivered_at as varchar), cast(max(last_ldts) as varchar), max(_is_listed), min(_is_listed)
    from (
        select delivery, delivered_at, last_ldts, 1 as _is_listed from {{ listing }} as listing
        where definition = '{{ t.read_definition }}'
        {% if seen %}union all select delivery, delivered_at, last_ldts, 0 from {{ seen }}{% endif %}
    ) as entries
    where delivery is not null
    group by delivery, delivered_at
    order by delivered_at
  {%- endset -%}
  {%- set deliveries = [] -%}
  {%- for id, time, last_ldts, is_listed, is_unseen in vault_query(sql) -%}
    {%- do deliveries.append({'id': id, 'time': time, 'last_ldts': last_ldts or '', 'is_gone': not is_listed, 'is_new': is_unseen == 1}) -%}
  {%- endfor -%}
  {{ return(deliveries) }}
{%- endmacro %}


{% macro vault_delivered_rows(t, deliveries, is_all=false) -%}
  {{ vault_typed_rows(t, deliveries | map(attribute='id') | list, is_all) }}
{%- endmacro %}


{# A missing or outdated listing must not pass for "no deliveries": that would empty the table. #}
{% macro vault_refuse_stale_listing(t, listing, seen) -%}
  {%- set sql -%}
    select 1 from {{ listing }} where definition <> '{{ t.read_definition }}'
    {%- if seen %}
    union all
    select 1 from (select entry, sha256 from {{ seen }} except select entry, sha256 from {{ listing }}) as lost
    {%- endif %}
    limit 1
  {%- endset -%}
  {%- if vault_query(sql) %}{% do vault_refuse_missing_files(t.source) %}{% endif -%}
{%- endmacro %}


{# Plain dbt cannot take a relation in. It goes on only while the relation is as the last run read it. #}
{% macro vault_refuse_old_read(t, load) -%}
  {%- set read = vault_query('select query, checksum from ' ~ vault_log(this, 'read')) if 'read' in load.present else none -%}
  {%- if not read or vault_query(read[0][0])[0][0] != read[0][1] -%}
    {%- do exceptions.raise_compiler_error(
      t.relation | join('.') ~ ' has rows that the vault has not taken in, which dbt alone cannot do. Run: '
      ~ "dagster asset materialize -m vault_assets --select 'source/" ~ t.source ~ "*'"
    ) -%}
  {%- endif -%}
{%- endmacro %}


{# For `dbt source freshness`: when the source's loaded deliveries last changed. #}
{% macro vault_loaded_at(source, listing_columns) -%}
  select coalesce(max(changed_at), {{ vault_beginning() }})
  from {{ vault_listing({'source': source, 'listing_columns': listing_columns}) }} as listing
{%- endmacro %}
