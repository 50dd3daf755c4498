"""Offline search over the copies of all accounts."""
