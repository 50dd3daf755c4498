"""Google Calendar: a collection for each calendar, and a file for each event or series."""
