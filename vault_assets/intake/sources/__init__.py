"""The first stage: collect. Each kind of source finds what is new, and enters it in the archive."""
