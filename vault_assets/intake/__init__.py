"""From a source to the typed rows that dbt loads. It knows neither dbt nor Dagster.

Start at `Intake.take_in` in pipeline.py, which calls the five stages: sources, readers, typing, review and export.
"""
