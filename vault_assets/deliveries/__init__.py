"""Find, archive, read and judge deliveries. This part knows neither dbt nor Dagster."""
