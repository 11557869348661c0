"""The model as dbt files, and running dbt."""
