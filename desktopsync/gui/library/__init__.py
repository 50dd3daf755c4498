"""The Library page: browsing and searching the copies."""
