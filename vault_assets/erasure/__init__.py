"""Erase a person: from the archived files, from later ones before they are archived, and from the warehouse.

command.py starts it, carriers.py says where a source has the key, search.py finds the rows, fates.py says what is
left of each, rewriting.py writes and checks the new copy, source.py puts it in place, and purge.py ends it.
"""
