"""Arranges the copy on the disk: as Maildir, as files, or in Git."""
