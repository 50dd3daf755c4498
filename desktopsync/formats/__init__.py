"""Reads and writes iCalendar, vCard, Markdown and mail."""
