"""Apple Mail's folders, V10/ACCOUNT/NAME.mbox/GUID/Data/.../Messages, and its exports."""

import re
from contextlib import suppress

from desktopsync.formats.mail.saved_mail import header_of
from desktopsync.importers import archives
from desktopsync.importers.entries import Entry

_MAILBOX = re.compile(r"(.+?)(?:\.partial)?\.(?:imap)?mbox", re.I | re.S)
_GUID = re.compile(r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.I)
_VERSION = re.compile(r"V(\d{1,3})")
_OLD_ACCOUNT = re.compile(r"(?:IMAP|POP|EWS|AosIMAP|Mac)-(.+)")
_SENDER = re.compile(rb"^From:[^@]{0,300}?([\w.+-]{1,64}@[\w.-]{1,200})", re.M | re.I)


def mailbox_name(folder: Entry | None) -> str | None:
    return found[1] if folder and (found := _MAILBOX.fullmatch(folder.name)) else None


def is_packaging(folder: Entry) -> bool:
    """Whether it is one of the levels between a mailbox and its messages."""
    name = folder.name
    if name == "Messages":
        return any(one.endswith(".emlx") for one in folder.children)
    if not (name == "Data" or name.isdecimal() or _GUID.fullmatch(name)) or not folder.parent:
        return False
    return bool(mailbox_name(folder.parent)) or is_packaging(folder.parent)


def is_bookkeeping(entry: Entry) -> bool:
    name = entry.name
    if name.endswith(".partial.emlx"):
        return bool(entry.sibling(name.removesuffix("partial.emlx") + "emlx"))
    if name == "Attachments":  # they are read with their messages
        return bool((messages := entry.sibling("Messages")) and is_packaging(messages))
    if name == "MailData":
        return bool(entry.parent and _VERSION.fullmatch(entry.parent.name))
    if name == "PersistenceInfo.plist":
        return True
    if name in ("table_of_contents", "Info.plist"):
        return bool(mailbox_name(entry.parent))
    return name.endswith(".emlxpart")


def _accounts(store: Entry) -> list[Entry]:
    folders = (one for one in store.children.values() if one.is_folder)
    return [one for one in folders if any(map(mailbox_name, one.children.values()))]


def is_store(folder: Entry) -> bool:
    return bool(_VERSION.fullmatch(folder.name) and folder.fact(_accounts))


def is_outdated(store: Entry) -> bool:
    """An upgrade of macOS copies the mail into a folder with a higher number."""
    others = store.parent.children.values() if store.parent else ()
    return any(is_store(one) and int(one.name[1:]) > int(store.name[1:]) for one in others)


def account_names(account: Entry) -> tuple[str, ...]:
    """Its folder has only a number, so it is named after the address that it sends from."""
    if account.parent and len(account.parent.fact(_accounts)) == 1:
        return ()
    if not _GUID.fullmatch(account.name):
        old = _OLD_ACCOUNT.fullmatch(account.name)
        return (old[1] if old else {"Mailboxes": "On My Mac"}.get(account.name, account.name),)
    waiting = [(account, False)]
    while waiting:
        entry, is_sent = waiting.pop()
        if is_sent and entry.name.endswith(".emlx"):
            with suppress(*archives.DAMAGE):
                if sender := _SENDER.search(header_of(entry.start)):
                    return (sender[1].decode().lower(),)
        for _, one in sorted(entry.children.items(), reverse=True):
            if is_sent or mailbox_name(one):
                waiting.append((one, is_sent or one.name.startswith("Sent")))
    return (f"Account {account.name[:8]}",)
