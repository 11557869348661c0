"""All that Python does differently for each kind of warehouse."""
