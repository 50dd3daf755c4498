"""Gmail: one collection, in which labels are tags."""
