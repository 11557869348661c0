# DBT_TARGET chooses the engine.
vault:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      # Dagster's DbtProjectComponent runs dbt in a copy of this folder. VaultComponent says where the original is.
      path: "{{ env_var('VAULT_PROJECT_DIR') if '.local_defs_state' in flags.PROFILES_DIR | string else flags.PROFILES_DIR }}/data/warehouse.duckdb"
      threads: 1 # DuckDB spreads each query over all cores
      config_options:
        autoinstall_known_extensions: false
        memory_limit: "{{ env_var('VAULT_MEMORY_LIMIT', '80%') }}"
      settings:
        timezone: UTC
        checkpoint_threshold: 128MB # a run of small loads is then checkpointed once, at its end
        write_buffer_row_group_count: 1 # large loads hold less in memory
      retries:
        connect_attempts: 8 # waits about four minutes for a reader to close the file
    postgres:
      type: postgres
      host: "{{ env_var('PGHOST', '127.0.0.1') }}"
      port: "{{ env_var('PGPORT', '5432') | int }}"
      user: "{{ env_var('PGUSER', 'vault') }}"
      password: "{{ env_var('PGPASSWORD', '') }}" # without one, ~/.pgpass applies
      dbname: "{{ env_var('PGDATABASE', env_var('PGUSER', 'vault')) }}"
      schema: "{{ env_var('VAULT_SCHEMA', 'vault') }}"
      threads: 4
    trino:
      type: trino
      host: "{{ env_var('TRINO_HOST', '127.0.0.1') }}"
      port: "{{ env_var('TRINO_PORT', '8080') | int }}"
      method: "{{ env_var('TRINO_METHOD', 'none') }}" # ldap for a password
      user: "{{ env_var('TRINO_USER', 'vault') }}"
      password: "{{ env_var('DBT_ENV_SECRET_TRINO_PASSWORD', '') }}"
      database: "{{ env_var('TRINO_CATALOG', 'iceberg') }}"
      schema: "{{ env_var('TRINO_SCHEMA', 'vault') }}"
      cert: true # dbt-trino would not check the server's certificate
      timezone: UTC
      threads: 4
      retries: 1
