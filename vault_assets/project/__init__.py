"""The dbt project of a vault: its manifest, and the graph of its nodes."""
