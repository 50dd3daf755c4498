"""The formats that an import knows. Each file goes to the first that claims it."""

from desktopsync.importers import eml, emlx, gmvault, gyb, imap_backup, maildirs, mbox, records
from desktopsync.importers.outlook import single as outlook_item
from desktopsync.importers.outlook import store as outlook_store

BY_CONTENT = (
    *(outlook_store.FORMAT, outlook_item.FORMAT),
    *(gyb.FORMAT, gmvault.FORMAT, imap_backup.FORMAT, emlx.FORMAT, eml.FORMAT, maildirs.FORMAT),
    mbox.FORMAT,
    records.EVENTS,
    records.CONTACTS,
    eml.UNNAMED,
)
