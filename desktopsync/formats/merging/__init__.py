"""Compares and merges events and contacts property by property, whoever stores them."""
