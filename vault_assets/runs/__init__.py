"""dbt's manifest, the plan of what is due, and carrying it out."""
