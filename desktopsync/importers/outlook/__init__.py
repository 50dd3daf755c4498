"""Outlook's .pst, .ost and .msg files: one conversion from MAPI properties, and two readers."""
