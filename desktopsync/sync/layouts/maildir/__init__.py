"""Keeps a copy of mail, as Maildir."""
