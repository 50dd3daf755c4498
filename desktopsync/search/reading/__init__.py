"""Makes one item ready to be read. It runs in the limited worker processes."""
