"""Google Contacts: one collection, with a vCard for each person."""
