"""Folders' roles, by SPECIAL-USE. The trash and the spam are also known by their usual names."""

from typing import Literal

from msgspec.structs import replace

from desktopsync.core.model import Collection

ROLES: dict[bytes, Literal["trash", "spam"]] = {b"\\trash": "trash", b"\\junk": "spam"}
OVERVIEWS = (b"\\all", b"\\flagged", b"\\important")
"""The roles of folders that show other folders' mail, the widest first."""
_USUAL = {
    "trash": (
        *("trash", "deleted items", "deleted messages", "deleted", "bin", "papierkorb"),
        *("gelöschte elemente", "corbeille", "papelera", "cestino", "корзина", "ゴミ箱"),
        *("已删除", "已删除邮件"),
    ),
    "spam": ("junk", "spam", "junk email", "junk e-mail", "bulk", "bulk mail", "спам", "垃圾邮件"),
}


def marked(
    folders: dict[bytes, Collection], attributes: dict[bytes, set[bytes]]
) -> dict[bytes, Collection]:
    # Some servers keep every folder under INBOX.
    outermost = {
        folder.path[-1].lower(): name
        for name, folder in folders.items()
        if folder.path[:-1] in ((), ("INBOX",))
    }
    found = dict(folders)
    for name, said in attributes.items():
        if name != b"INBOX" and not said.isdisjoint(OVERVIEWS):
            found[name] = replace(folders[name], gathers=True)
    for role, bin in ROLES.items():
        declared = [name for name, said in attributes.items() if role in said]
        for name in declared or [outermost[t] for t in _USUAL[bin] if t in outermost][:1]:
            found[name] = replace(folders[name], bin=bin)
    return found
