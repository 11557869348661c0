{# Log a value for each of these dbt sources that changes when its rows do: by deletes and late rows too. #}
{% macro vault_probe_sources(ids) -%}
  {%- for id in ids -%}
    {%- set node = graph.sources[id] -%}
    {%- set loaded_at = '(%s)' % node.loaded_at_field -%}
    {%- set sql -%}
      select count(*), cast(max({{ loaded_at }}) as varchar), count(distinct {{ loaded_at }}),
          cast(sum(date_diff('second', {{ vault_beginning() }}, try_cast({{ loaded_at }} as timestamp(6)))) as varchar)
      from {{ source(node.source_name, node.name) }}
    {%- endset -%}
    {%- do log(tojson({'vault_probe': local_md5(vault_query(sql)[0] | join('|'))})) -%}
  {%- endfor -%}
{%- endmacro %}
