"""Where deliveries come from. Each kind finds what is new, and enters it in the archive."""
