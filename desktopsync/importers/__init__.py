"""Reads what other programs have saved. Nothing here writes."""
