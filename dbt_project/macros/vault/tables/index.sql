{# A user's model keeps no log. This copy of its keys and times does, so a PIT treats it like any other parent. #}
{% macro vault_index(t) -%}
select distinct {{ t.model_key }} as hk, cast({{ t.model_ldts }} as timestamp(6)) as {{ t.ldts }}
from {{ ref(t.refs[0]) }}
where {{ t.model_key }} is not null and {{ t.model_ldts }} is not null
{%- endmacro %}


{% macro vault_plan_index(t, load) -%}
  {%- set is_retyped = not load.is_new and vault_column_type(this, 'hk') != vault_column_type(ref(t.refs[0]), t.model_key) -%}
  {{ return(dict(vault_plan_whole(t, load), create=load.is_new or is_retyped)) }}
{%- endmacro %}
