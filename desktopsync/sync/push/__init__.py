"""Sends local changes to the service."""
