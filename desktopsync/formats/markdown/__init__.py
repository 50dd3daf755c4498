"""Reading, comparing and merging Markdown by its syntax tree. Nothing here does any I/O."""
