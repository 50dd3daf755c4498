"""Adding accounts and signing in to them."""
