"""The formats that an import knows. Each file goes to the first that claims it."""

from desktopsync.importers import eml, emlx, gmvault, gyb, imap_backup, maildirs, mbox, records

BY_CONTENT = (
    *(gyb.FORMAT, gmvault.FORMAT, imap_backup.FORMAT, emlx.FORMAT, eml.FORMAT, maildirs.FORMAT),
    mbox.FORMAT,
    records.EVENTS,
    records.CONTACTS,
    eml.UNNAMED,
)
