"""Long work on one source that is no sync. It runs as a task, in slices, and resumes like one."""
