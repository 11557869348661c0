{#
  Rewind and replay: the one way in which every vault table is loaded.

  A table's plan names a scope: the keys that its parents' logs say were touched, each from its earliest touched time.
  The rows that belong in that scope are compared with those stored in it, and only the difference is written and
  logged. In time order the scope holds no stored rows, so the load is an insert. A late, corrected or withdrawn
  delivery is the same case with an earlier time; a rebuilt parent or a changed definition, with no scope at all.

  A plan is a mapping with any of:
    rows     the rows that belong in the scope         stored   the rows that the table has in it, if it has any
    append   rows that are known to be new             expire   a condition for rows that go
    create   replace the table with `rows`             seen     a query whose result the next plan compares with
    ghost    a row to add to a new table               is_in_order   whether `rows` come in the order of time
#}
{% materialization vault, default %}
  {%- set t = config.get('meta').vault -%}
  {%- set relation = this.incorporate(type='view' if t.is_view else 'table') -%}
  {%- set existing = load_cached_relation(this) -%}
  {%- if existing and existing.type != relation.type %}{% do adapter.drop_relation(existing) %}{% endif -%}

  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {%- set load = vault_open_load(t, existing and existing.type == relation.type) -%}
  {{ run_hooks(pre_hooks) }}
  {%- if t.is_view -%}
    {%- do vault_keep_view(load) -%}
    {%- do store_raw_result('main', message='OK', code='VIEW', rows_affected=0) -%}
  {%- else -%}
    {%- do vault_configure() -%}
    {%- set plan = vault_kind(t).plan(t, load) -%}
    {%- set counts = vault_write(t, load, plan) -%}
    {%- do vault_close_load(t, load, plan, counts) -%}
    {%- set message %}ADDED {{ counts.added }}, CHANGED {{ counts.changed }}, DELETED {{ counts.deleted }}{% endset -%}
    {%- do store_raw_result('main', message=message, code='LOAD', rows_affected=counts.added + counts.changed) -%}
    {%- do log(tojson({'vault_counts': counts})) -%}
  {%- endif -%}
  {{ run_hooks(post_hooks) }}
  {%- do apply_grants(relation, config.get('grants'), should_revoke=true) -%}
  {%- if config.get('grants') -%}
    {%- set logs = {'state': vault_log(this, 'state'), 'touches': vault_log(this, 'touches'), 'seen': vault_log(this, 'seen')} -%}
    {%- for name in vault_present(logs) -%}
      {%- do apply_grants(logs[name].incorporate(type='table'), config.get('grants'), should_revoke=true) -%}
    {%- endfor -%}
  {%- endif -%}
  {%- do persist_docs(relation, model) -%}
  {%- do adapter.commit() -%}
  {{ run_hooks(post_hooks, inside_transaction=false) }}

  {%- do write((vault_statements() or ['-- Nothing was to be done']) | join(';\n\n') ~ ';\n') -%}
  {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{# The plan of a table that is worked out in full. `rows` may be a shortcut to the model's rows, in the order of time. #}
{% macro vault_plan_whole(t, load, rows=none) -%}
  {{ return({'rows': rows or model.compiled_code, 'stored': 'select * from ' ~ this, 'create': load.is_new, 'is_in_order': rows is not none}) }}
{%- endmacro %}


{# The same, for a shortcut that lacks the ghost row. DuckDB would write a union with that row on one core. #}
{% macro vault_plan_with_ghost(t, load, rows) -%}
  {%- if load.is_new %}{{ return(dict(vault_plan_whole(t, load, rows), ghost=vault_ghost_row(t))) }}{% endif -%}
  {{ return(vault_plan_whole(t, load, rows ~ '\nunion all\n' ~ vault_ghost_row(t))) }}
{%- endmacro %}


{# A view is made only when its query changes, so that a load neither waits for its readers nor holds them up. #}
{% macro vault_keep_view(load) -%}
  {%- set state = {'shape': config.get('meta').vault.shape, 'query': local_md5(model.compiled_code)} -%}
  {%- if load.is_new or load.own != state -%}
    {%- do vault_before_writing(load) -%}
    {%- do vault_execute('drop view if exists ' ~ this ~ (' cascade' if vault_has_transactions() else '')) -%}
    {%- do vault_execute('create view ' ~ this ~ ' as\n' ~ model.compiled_code) -%}
    {%- do vault_write_state(state) -%}
  {%- endif -%}
{%- endmacro %}
