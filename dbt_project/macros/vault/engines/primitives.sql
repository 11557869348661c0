{# All that differs between engines. Each engine has a file beside this one. #}

{# The hash of a text, in the type that hash keys are stored as. #}
{% macro vault_digest(text, hash) %}{{ return(adapter.dispatch('vault_digest')(text, hash)) }}{% endmacro %}

{# Two hashes, combined bit by bit. #}
{% macro vault_xor(a, b, hash) %}{{ return(adapter.dispatch('vault_xor')(a, b, hash)) }}{% endmacro %}

{# A hash in lower-case hex. #}
{% macro vault_key_text(key, hash) %}{{ return(adapter.dispatch('vault_key_text')(key, hash)) }}{% endmacro %}

{# A text's bytes in hex. #}
{% macro vault_utf8_hex(text) %}{{ return(adapter.dispatch('vault_utf8_hex')(text)) }}{% endmacro %}

{# A double's IEEE 754 bits in hex. #}
{% macro vault_double_bits(value) %}{{ return(adapter.dispatch('vault_double_bits')(value)) }}{% endmacro %}

{% macro vault_is_nan(value) %}{{ return(adapter.dispatch('vault_is_nan')(value)) }}{% endmacro %}

{# 2026-01-05 07:00:00.000000 #}
{% macro vault_timestamp_text(value) %}{{ return(adapter.dispatch('vault_timestamp_text')(value)) }}{% endmacro %}

{# An aggregate: the texts in order, with nothing between them. #}
{% macro vault_join_sorted(text) %}{{ return(adapter.dispatch('vault_join_sorted')(text)) }}{% endmacro %}

{# A window function: the last value that is not NULL, of a column whose values only rise. #}
{% macro vault_last_known(value) %}{{ return(adapter.dispatch('vault_last_known')(value)) }}{% endmacro %}

{# A join that gives each row the numbers `_n` from `first` up to, but without, `stop`. #}
{% macro vault_series(first, stop) %}{{ return(adapter.dispatch('vault_series')(first, stop)) }}{% endmacro %}

{% macro vault_add(unit, amount, time) %}{{ return(adapter.dispatch('vault_add')(unit, amount, time)) }}{% endmacro %}

{% macro vault_to_utc(time, zone) %}{{ return(adapter.dispatch('vault_to_utc')(time, zone)) }}{% endmacro %}

{% macro vault_from_utc(time, zone) %}{{ return(adapter.dispatch('vault_from_utc')(time, zone)) }}{% endmacro %}

{# Published Parquet files as a relation: the named ones, or all in the folder. #}
{% macro vault_parquet(folder, columns, names=none) %}{{ return(adapter.dispatch('vault_parquet')(folder, columns, names)) }}{% endmacro %}

{# The name and the `create` statement of a table that lives for one load. #}
{% macro vault_work_table(name) %}{{ return(adapter.dispatch('vault_work_table')(name)) }}{% endmacro %}

{# How a vault table is laid out. #}
{% macro vault_table_options(t) %}{{ return(adapter.dispatch('vault_table_options')(t)) }}{% endmacro %}

{% macro vault_has_transactions() %}{{ return(adapter.dispatch('vault_has_transactions')()) }}{% endmacro %}
