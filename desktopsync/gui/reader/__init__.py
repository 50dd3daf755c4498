"""The pane in which one item is read."""
