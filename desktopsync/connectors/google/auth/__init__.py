"""Signing in to Google."""
