"""Writes the log of changes, for every layout."""
