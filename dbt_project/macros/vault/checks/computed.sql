{# The versions that have no beginning, that end before they begin, or that hold at the same time as the next. #}
{% test vault_versions(model, versions) -%}
  {%- set sql -%}
select {{ versions.key }}, _from
from {{ vault_nested(vault_versions(versions)) }} as versions
where _from is null or _to < _from or _next = _from or _next < _to and _to < {{ vault_end() }}
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}


{% test vault_known_keys(model, versions, parent) -%}
  {%- set sql -%}
select distinct {{ versions.key }}
from {{ vault_nested(vault_versions(versions)) }} as versions
where not exists (select 1 from {{ ref(parent) }} as parent where parent.{{ versions.key }} = versions.{{ versions.key }})
  {%- endset -%}
  {{ vault_with_short_names(sql) }}
{%- endtest %}
