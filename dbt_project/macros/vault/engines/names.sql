{# An engine that cuts long names would make some of them equal. vault_assets/engines/postgres.py has the same rule. #}
{% macro vault_short_name(name) -%}
  {%- set longest = vault_longest_name() -%}
  {%- if not longest or name.encode() | length <= longest %}{{ return(name) }}{% endif -%}
  {{ return(name.encode()[:longest - 9].decode(errors='ignore') ~ '_' ~ local_md5(name | lower)[:8]) }}
{%- endmacro %}


{# The SQL with each long name shortened. Text in single quotes is passed over. #}
{% macro vault_with_short_names(sql) -%}
  {%- if not vault_longest_name() %}{{ return(sql) }}{% endif -%}
  {%- set parts = [] -%}
  {%- for part in modules.re.split("('[^']*'|\\w{16,})", sql) -%}
    {%- do parts.append(vault_short_name(part) if loop.index is even and part[0] != "'" and part.encode() | length > vault_longest_name() else part) -%}
  {%- endfor -%}
  {{ return(parts | join) }}
{%- endmacro %}
