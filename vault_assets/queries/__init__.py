"""Answers for people: tables, timelines and status."""
