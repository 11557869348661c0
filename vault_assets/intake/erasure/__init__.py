"""Remove a person's rows from archived files, and from later ones before they are archived."""
