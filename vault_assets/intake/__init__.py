"""From a source to the typed rows that dbt loads: find, read, type and review. It knows neither dbt nor Dagster."""
