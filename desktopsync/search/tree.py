"""The accounts with their folders, labels, calendars and books, and how much each holds."""

from collections import defaultdict
from collections.abc import Iterable

from desktopsync.core.hits import LibraryFolder, Role
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.formats.mail import folder_roles
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import folded, title_of
from desktopsync.search.database import IndexedAccount
from desktopsync.search.labels import GMAIL_PLACES, LABELS, place_of
from desktopsync.search.query import escaped
from desktopsync.search.snapshot import Snapshot

_COUNTS = "SELECT label, count(*) FROM labels WHERE label >= '/0' AND label < '/:' GROUP BY label"
_FIRST = folder_roles.INBOX, folder_roles.DRAFTS, folder_roles.SENT, folder_roles.ARCHIVE
_LAST = folder_roles.SPAM, folder_roles.TRASH
_DEEPEST = 30
_GMAILS_NAMES = {
    "IMPORTANT": msg("Important"),
    "CHAT": msg("Chats"),
    "CATEGORY_PERSONAL": msg("Primary"),
    "CATEGORY_SOCIAL": msg("Social"),
    "CATEGORY_PROMOTIONS": msg("Promotions"),
    "CATEGORY_UPDATES": msg("Updates"),
    "CATEGORY_FORUMS": msg("Forums"),
}
_STANDARD_NAMES = {
    str(name): name
    for name in (
        *(msg("Inbox"), msg("Drafts"), msg("Archive"), msg("All Mail")),
        *(msg("Sent"), msg("Sent Mail"), msg("Sent Items"), msg("Sent Messages")),
        *(msg("Spam"), msg("Junk"), msg("Trash"), msg("Deleted Items")),
    )
} | {"INBOX": msg("Inbox")}
"""Servers name these in English whatever their user's language."""


def accounts(index: Snapshot, shown: Iterable[IndexedAccount]) -> list[LibraryFolder]:
    counts: dict[IndexedAccount | None, dict[str, int]] = defaultdict(dict)
    sql = "SELECT account, path FROM directories WHERE path GLOB 'Mail/*'"
    for id, directory in index.db.execute(sql):  # so that empty folders are there too
        counts[index.accounts[id]][directory.rpartition("/")[0]] = 0
    for key, count in index.kept("counts", lambda: index.db.execute(_COUNTS).fetchall()):
        id, place = place_of(str(key))
        counts[index.accounts[id]][place] = int(count or 0)
    return [account(each, counts[each]) for each in shown]


def account(owner: IndexedAccount, counts: dict[str, int]) -> LibraryFolder:
    name = escaped(owner.name).replace("/", "%2F")
    below: dict[str, set[str]] = defaultdict(set)
    for place in counts:
        top, _, rest = place.partition("/")
        if top == LABELS and rest in GMAIL_PLACES:  # those are its folders
            continue
        parts = place.split("/", _DEEPEST)
        for end in range(1, len(parts)):
            below["/".join(parts[:end])].add("/".join(parts[: end + 1]))

    def node(place: str, title: str, role: Role) -> LibraryFolder:
        query = f'folder:"{name}/{escaped(place)}"'
        return LibraryFolder(title, role, query, counts.get(place, 0), children(place, role))

    def children(parent: str, role: Role) -> list[LibraryFolder]:
        titles = {place: _title(place[len(parent) + 1 :], role) for place in below[parent]}
        order = sorted(titles, key=lambda place: (_rank(place), folded(titles[place]), place))
        return [node(place, titles[place], role) for place in order]

    def whole(place: str, title: str, role: Role) -> list[LibraryFolder]:
        return [node(place, title, role)] if place in counts else []

    nodes = [
        *children(Content.MAIL.value, "folder"),
        *children(LABELS, "label"),
        *children(Content.EVENTS.value, "calendar"),
        *whole(Content.CONTACTS.value, msg("Contacts"), "contacts"),
        *whole(Content.FILES.value, msg("Drive"), "drive"),
        *children(Content.PAGES.value, "book"),
        *whole(REMOVED, msg("Deleted"), "deleted"),
    ]
    total = sum(
        n for p, n in counts.items() if "/" not in p or p.startswith(f"{Content.MAIL.value}/")
    )
    return LibraryFolder(owner.name, "account", f'folder:"{name}/"', total, nodes)


def _title(name: str, role: Role) -> str:
    if role == "label":
        return _GMAILS_NAMES.get(name, name)
    title = title_of(name)
    return _STANDARD_NAMES.get(title, title) if role == "folder" else title


def _rank(place: str) -> int:
    """As mail programs order their folders."""
    top, *path = place.split("/")
    role = folder_roles.role_of(tuple(map(title_of, path))) if top == Content.MAIL.value else None
    order = *_FIRST, None, *_LAST
    return order.index(role)
