"""Thunderbird's profiles: which of their folders hold mail, and the names in prefs.js."""

import json
import re
from contextlib import suppress

from desktopsync.importers import archives
from desktopsync.importers.entries import Entry

STORES = "Mail", "ImapMail"
_LARGEST_PREFS = 20_000_000
_PREF = re.compile(
    r'^[ \t]*user_pref\("(mail(?:news\.tags|\.server)\.[^"\n]+)",[ \t]*(".*")\);', re.M
)
_BOOKKEEPING = {
    *("msgFilterRules.dat", "popstate.dat", "rules.dat", "filterlog.html", "junklog.html"),
    *("feeds.json", "feeditems.json", "feeds.rdf", "feeditems.rdf"),
}


def is_profile(folder: Entry) -> bool:
    if folder.find("ImapMail") or folder.find("Mail", "Local Folders"):
        return True
    return bool(folder.find("prefs.js") and folder.find("Mail"))


def is_bookkeeping(entry: Entry) -> bool:
    name = entry.name
    if name in _BOOKKEEPING or name.endswith((".msf", ".mozmsgs")):  # copies for desktop search
        return True
    if name in ("profiles.ini", "installs.ini", "Crash Reports", "Pending Pings", "Profile Groups"):
        return bool(entry.sibling("profiles.ini"))
    return not (entry.is_folder or entry.size) and bool(entry.sibling(f"{name}.msf"))


def _prefs(folder: Entry) -> dict[str, str]:
    """Of the profile that it is or lies in."""
    if not (file := folder.find("prefs.js")):
        return folder.parent.fact(_prefs) if folder.parent else {}
    prefs = {}
    with suppress(*archives.DAMAGE), file.open() as stream:
        for name, value in _PREF.findall(
            stream.read(_LARGEST_PREFS).decode("utf-8-sig", "replace")
        ):
            with suppress(ValueError):
                prefs[name] = json.loads(value).encode(errors="replace").decode()
    return prefs


def _tags(folder: Entry) -> dict[str, str]:
    tags = {}
    for name, value in folder.fact(_prefs).items():
        if value and (found := re.fullmatch(r"mailnews\.tags\.(.+)\.tag", name)):
            tags[found[1]] = value
    return tags


def tag_names(entry: Entry) -> dict[str, str]:
    """By the keys that the messages in a file carry."""
    return entry.parent.fact(_tags) if entry.parent else {}


def account_name(account: Entry) -> str:
    """Its folder is named after the server, and the window shows the person's name for it."""
    prefs = account.fact(_prefs)
    path = f"[ProfD]{account.parent.name if account.parent else ''}/{account.name}"
    for name, value in prefs.items():
        if value == path and name.endswith(".directory-rel"):
            return prefs.get(name.removesuffix("directory-rel") + "name") or account.name
    return account.name
