"""The model as dbt files."""
