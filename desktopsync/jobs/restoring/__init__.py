"""Uploads a copy, or one removed file, into an account."""
