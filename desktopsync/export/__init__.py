"""Writes items of the copies into files that other programs read."""
