{# A computed satellite: the versions in a user's model, read as a change list, from which any satellite is made. #}
{% macro vault_computed(t) -%}
  {%- set carried = vault_list([t.key] + t.sub_key + t.payload) -%}
  {%- set changes -%}
with versions as {{ vault_nested(vault_versions(t.versions)) }},

{#- Two versions at one time fail a check. Until that is mended, their values decide, so that the table is always the same. #}
standing as (
    select * from versions
    where {{ t.key }} is not null and _from is not null and (_next is null or _from < _next) and (_to is null or _from < _to)
)

select {{ carried }}, _from as {{ t.ldts }}, 'add' as change, 1 as _seq, '' as {{ t.rsrc }} from standing
union all
select {{ carried }}, _to, 'delete', 1, '' from standing where _to < coalesce(_next, {{ vault_end() }})
  {%- endset -%}
  {{ vault_satellite(t, vault_nested(changes)) }}
{%- endmacro %}


{# The model's rows with their hash key, `_from`, `_to` and the `_next` version's beginning. One that never held is left out. #}
{% macro vault_versions(versions) -%}
  {%- set relation = ref(versions.model) -%}
  {%- if not execute %}{{ return('') }}{% endif -%}
  {%- set known, parts = {}, [] -%}
  {%- for column in adapter.get_columns_in_relation(relation) %}{% do known.update({column.name | lower: column}) %}{% endfor -%}
  {%- for part in versions.parts %}{% do parts.append(vault_key_part(part, known)) %}{% endfor -%}
select
    *,
    lead(_from) over (
        partition by {{ vault_list([versions.key] + versions.sub_key) }}
        order by {{ vault_list(['_from', '_to'] + versions.columns | list) }}
    ) as _next
from (
    select
        case when {{ parts | map(attribute='value') | join(' is not null or ') }} is not null
            then {{ vault_hash(parts, versions.hash, 3) }} end as {{ versions.key }},
      {%- for name, type in versions.columns.items() %}
        cast({{ vault_model_column(name.strip('"'), known) }} as {{ vault_type(type) }}) as {{ name }},
      {%- endfor %}
        {{ vault_model_time(versions['from'], known) }} as _from,
        {{ vault_model_time(versions.to, known) }} as _to
    from {{ relation }} as given
) as typed
where _from is null or _to is null or _from <> _to
{%- endmacro %}


{# A column of a user's model, whatever the case of its name. `known` has the model's columns, unless it is ephemeral. #}
{% macro vault_model_column(name, known) -%}
  given."{{ (known[name | lower].name if name | lower in known else name) | replace('"', '""') }}"
{%- endmacro %}


{% macro vault_model_time(name, known) -%}
  {%- set type = known[name | lower].dtype | lower if name and name | lower in known else '' -%}
  {%- set value = vault_model_column(name, known) if name else 'null' -%}
  cast({{ value }}{{ " at time zone 'UTC'" if 'with time zone' in type }} as timestamp(6))
{%- endmacro %}


{# A part of the business key, in the text that a source's column of the same type would give it. #}
{% macro vault_key_part(part, known) -%}
  {%- set value = vault_model_column(part.column, known) -%}
  {%- set type = known[part.column | lower].dtype | lower if part.column | lower in known else 'text' -%}
  {%- if part.type -%}
    {{ return({'value': 'cast(' ~ value ~ ' as ' ~ vault_type(part.sql_type) ~ ')', 'type': part.type}) }}
  {%- elif type.startswith(('decimal', 'numeric')) -%}
    {%- set text = 'cast(' ~ value ~ ' as varchar)' -%}
    {%- set value %}case when strpos({{ text }}, '.') > 0 then rtrim(rtrim({{ text }}, '0'), '.') else {{ text }} end{% endset -%}
  {%- elif type.startswith('timestamp') -%}
    {%- set value = vault_timestamp_text(vault_model_time(part.column, known)) -%}
  {%- elif type == 'date' -%}
    {%- set value = vault_date_text(value) -%}
  {%- else -%}
    {%- set value = "nullif(trim(cast(" ~ value ~ " as varchar)), '')" -%}
  {%- endif -%}
  {{ return({'value': value, 'type': 'text', 'ignore_case': part.ignore_case}) }}
{%- endmacro %}
