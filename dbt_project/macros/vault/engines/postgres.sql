{% macro postgres__vault_type(type) -%}
  {{ {'double': 'double precision', 'varbinary': 'bytea'}.get(type, type) }}
{%- endmacro %}

{% macro postgres__vault_to_hex(bytes) %}upper(encode({{ bytes }}, 'hex')){% endmacro %}

{% macro postgres__vault_from_hex(text) %}decode({{ text }}, 'hex'){% endmacro %}

{# The database's own locale may know only ASCII, and ICU turns some characters into two. #}
{% macro postgres__vault_upper(text) -%}
  case when octet_length({{ text }}) = length({{ text }}) then upper({{ text }} collate "C") else (
        select string_agg(case
            when _letter = 'ẞ' then 'ß'
            when length(upper(_letter)) = 1 then upper(_letter)
            when length(initcap(_letter)) = 1 then initcap(_letter)
            else _letter
        end, '' order by _place)
        from unnest(string_to_array({{ text }}, null) collate "und-x-icu") with ordinality as letters (_letter, _place)
    ) collate "C" end
{%- endmacro %}

{% macro postgres__vault_date_text(value) %}to_char(cast({{ value }} as timestamp), 'YYYY-MM-DD'){% endmacro %}

{% macro postgres__vault_seconds_between(first, last) %}cast(extract(epoch from {{ last }} - {{ first }}) as bigint){% endmacro %}

{% macro postgres__vault_longest_name() %}{{ return(63) }}{% endmacro %}

{# The typed rows are copied into the schema <schema>_files; see vault_assets/engines/postgres.py. #}
{% macro postgres__vault_typed_rows(t, ids, is_all) -%}
  {%- if not ids %}{{ return(vault_no_rows(t.typed_columns)) }}{% endif -%}
  {%- set schema, listed = adapter.quote(target.schema ~ '_files'), "'" ~ ids | join("', '") ~ "'" -%}
  {%- set copied = vault_query('select count(*) from ' ~ schema ~ '.copied where source = ' ~ vault_text(t.source) ~ ' and delivery in (' ~ listed ~ ')') -%}
  {%- if copied[0][0] < ids | length %}{% do vault_refuse_missing_files(t.source) %}{% endif -%}
  (select * from {{ adapter.quote(this.schema ~ '_files') if t.is_private else schema }}.rows_{{ local_md5(t.source ~ '/' ~ t.read_definition) }} where _delivery in ({{ listed }}))
{%- endmacro %}

{% macro postgres__vault_typed_audit(folder, columns, source) -%}
  {%- set relation = adapter.quote(target.schema ~ '_files') ~ '.' ~ folder -%}
  {%- if folder.startswith('rejects-') -%}
    {%- set relation = adapter.quote(this.schema ~ '_files') ~ '.rejects_' ~ local_md5(folder.partition('-')[2]) -%}
  {%- endif -%}
  {%- if not vault_query('select to_regclass(' ~ vault_text(relation) ~ ')')[0][0] %}{{ return(vault_no_rows(columns)) }}{% endif -%}
  {% if source %}(select * from {{ relation }} where source = {{ vault_text(source) }}){% else %}{{ relation }}{% endif %}
{%- endmacro %}

{#
  Text sorts by its bytes, as on the other engines. A table whose columns stay is emptied instead of dropped, so that
  the views on it stay too. Loads and marts find rows by key and time; a PIT's rows lie in the order of their snapshots.
#}
{% macro postgres__vault_replace_table(relation, query, t) -%}
  {%- if not t %}{{ return(['drop table if exists ' ~ relation, 'create table ' ~ relation ~ ' as\n' ~ query]) }}{% endif -%}
  {%- set columns = [] -%}
  {%- for name, type in t.columns.items() %}{% do columns.append(name ~ (' collate "C" as ' ~ name if type == 'text' else '')) %}{% endfor -%}
  {%- set query = 'select ' ~ columns | join(', ') ~ ' from ' ~ vault_nested(query) ~ ' as ordered' -%}
  {%- if t.keeps_columns -%}
    {%- set statements = ['truncate ' ~ relation] -%}
  {%- else -%}
    {%- set statements = ['drop table if exists ' ~ relation ~ ' cascade'] -%}
  {%- endif -%}
  {%- set indexes = {} if t.is_by_snapshot else {vault_list(t.grain[:2]): 'btree'} -%}
  {%- for key in t.indexed or [] %}{% do indexes.update({key: 'btree'}) %}{% endfor -%}
  {%- if t.time %}{% do indexes.update({t.time: 'brin'}) %}{% endif -%}
  {%- set creates = [] -%}
  {%- for keys, method in indexes.items() -%}
    {%- set name = 'index_' ~ local_md5(relation.identifier ~ keys) -%}
    {%- do statements.append('drop index if exists ' ~ relation.without_identifier() ~ '.' ~ name) -%}
    {%- do creates.append('create index ' ~ name ~ ' on ' ~ relation ~ ' using ' ~ method ~ ' (' ~ keys ~ ')' ~ (' with (autosummarize = on)' if method == 'brin' else '')) -%}
  {%- endfor -%}
  {%- do statements.append(('insert into ' ~ relation ~ '\n' if t.keeps_columns else 'create table ' ~ relation ~ ' as\n') ~ query) -%}
  {{ return(statements + creates + ['analyze ' ~ relation]) }}
{%- endmacro %}

{% macro postgres__vault_work_table(name, query) -%}
  {%- set relation, statements = default__vault_work_table(name, query) -%}
  {{ return((relation, statements + ['analyze ' ~ relation])) }}
{%- endmacro %}

{% macro postgres__vault_refresh_statistics(relation, time) -%}
  {%- do vault_execute('analyze ' ~ relation ~ ' (' ~ time ~ ')') -%}
{%- endmacro %}

{# Compiling a query's expressions costs a day's load more than half of its time, and gains a first build nothing. #}
{% macro postgres__vault_configure() -%}
  {%- do vault_query('set local jit = off') -%}
{%- endmacro %}

{% macro postgres__vault_take_turns() -%}
  {%- do vault_query("select cast(pg_advisory_xact_lock(hashtext('vault log schema')) as text)") -%}
{%- endmacro %}
