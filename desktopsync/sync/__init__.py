"""Runs one pass over a source."""
