"""Rows of text to rows of the declared types."""
