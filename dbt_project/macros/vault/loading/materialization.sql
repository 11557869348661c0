{#
  Rewind and replay: the one way in which every vault table is loaded.

  A table's plan names a scope: the keys that its parents' logs say were touched, each from its earliest touched time.
  The rows that belong in that scope are compared with those stored in it, and only the difference is written and
  logged. In time order the scope holds no stored rows, so the load is an insert. A late, corrected or withdrawn
  delivery is the same case with an earlier time; a rebuilt parent or a changed definition, with no scope at all.

  A plan is a mapping with any of:
    rows     the rows that belong in the scope         stored   the rows that the table has in it
    append   rows that are known to be new             expire   a condition for rows that go
    create   replace the table with `rows`             seen     a query whose result the next plan compares with
#}
{% materialization vault, default %}
  {%- set t = config.get('meta').vault -%}
  {%- set relation = this.incorporate(type='table') -%}
  {%- set existing = load_cached_relation(this) -%}
  {%- if existing and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif -%}

  {%- set load = vault_open_load(t, existing and existing.is_table) -%}
  {{ run_hooks(pre_hooks) }}
  {%- set plan = context['vault_plan_' ~ t.kind](t, load) -%}
  {%- set counts = vault_write(t, load, plan) -%}
  {%- do vault_close_load(t, load, plan, counts) -%}
  {{ run_hooks(post_hooks) }}
  {%- do apply_grants(relation, config.get('grants'), should_revoke=false) -%}
  {%- do adapter.commit() -%}

  {%- set message = 'ADDED %d, CHANGED %d, DELETED %d' % (counts.added, counts.changed, counts.deleted) -%}
  {%- do store_raw_result('main', message=message, code='LOAD', rows_affected=counts.added + counts.changed) -%}
  {%- do log(tojson({'vault_counts': counts})) -%}
  {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{# The plan of a table that is worked out in full. #}
{% macro vault_plan_whole(t, load) -%}
  {{ return({'rows': model.compiled_code, 'stored': 'select * from ' ~ this, 'create': load.is_new}) }}
{%- endmacro %}
