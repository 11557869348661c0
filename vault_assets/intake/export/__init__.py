"""The fifth stage: export. The loaded deliveries become the Parquet files that dbt reads."""
