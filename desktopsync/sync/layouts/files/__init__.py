"""Keeps a copy of files in folders: calendars, contacts and documents."""
