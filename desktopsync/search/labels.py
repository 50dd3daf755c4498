"""What `label:`, `in:`, `is:` and `folder:` find a file by.

That is its folders, its flags and its line in labels.jsonl. Names become keys of plain words. The
other keys have punctuation, so no name is ever taken for one.
"""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import combinations
from urllib.parse import unquote

import msgspec

from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.formats.mail import folder_roles
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import title_of
from desktopsync.search.walk import is_removed, stem_of, top_of
from desktopsync.search.words import label_key

STARRED, UNREAD, DELETED = "is:starred", "is:unread", "in:removed"
LABELS = "Labels"
"""Stands beside the directories at the top of a copy, in the places of its tree."""
GMAIL_PLACES = {
    "INBOX": "inbox",
    "SENT": "sent",
    "DRAFT": "drafts",
    "TRASH": "trash",
    "SPAM": "spam",
}
DEEPEST_PLACE = 8
"""Of the folders of documents that the tree shows."""

_BINS = folder_roles.TRASH, folder_roles.SPAM


class _Line(msgspec.Struct, gc=False):
    file: str
    labels: tuple[str, ...]


class MessageLabels:
    def __init__(self, account: int, root: str) -> None:
        self._account = account
        self._path = f"{root}/{maildir.TOP}/{maildir.LABELS_FILE}"
        self.stamp = stamp_of(os.stat(self._path)) if os.path.isfile(self._path) else None

    def of(self, directory: str, name: str) -> str:
        """One key on each line."""
        if top_of(directory) != maildir.TOP:
            return _keys(self._account, directory, (), ())
        flags = maildir.flags(name)
        marks = (STARRED,) * (FLAGGED in flags) + (UNREAD,) * (SEEN not in flags)
        return _keys(self._account, directory, self._listed.get(stem_of(name), ()), marks)

    @cached_property
    def _listed(self) -> dict[str, tuple[str, ...]]:
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        lines = label_lines(self._path) if self.stamp else ()
        return {stem: shared.setdefault(labels, labels) for stem, labels in lines}


def label_lines(path: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each stem with its labels. A line spoilt in an edit is passed over; the sync reports it."""
    decode = msgspec.json.Decoder(_Line).decode
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for text in file:
            try:
                line = decode(text.removeprefix(codecs.BOM_UTF8))
            except (ValueError, RecursionError):
                continue
            yield line.file, line.labels


def place_key(account: int, place: str) -> str:
    """Of exactly one node of an account's tree."""
    return f"/{account}/" + place.replace("%", "%25").replace("\n", "%0A").replace("\0", "%00")


def place_of(key: str) -> tuple[int, str]:
    _, account, place = key.split("/", 2)
    return int(account), unquote(place)


def folder_of(directory: str) -> tuple[str, ...]:
    """By the names that the person gave."""
    top, *folders = directory.removeprefix(f"{REMOVED}/").split("/")
    return tuple(map(title_of, folders[:-1] if top == maildir.TOP else folders))


@lru_cache(4096)
def _keys(account: int, directory: str, listed: tuple[str, ...], marks: tuple[str, ...]) -> str:
    """`A/B/C` is also found as any run of its parts, such as `A`, `B` and `B/C`."""
    folder, names = folder_of(directory), set[str]()
    for path in [folder, *(label.split("/") for label in listed)]:
        names.update("/".join(path[a:b]) for a, b in combinations(range(len(path) + 1), 2))
    keys = {label_key(name).replace("\n", " ") for name in names if name} | {*marks}
    places = [f"{LABELS}/{label}" for label in listed]
    if is_removed(directory):
        places = [REMOVED]
        keys.add(DELETED)
    elif top_of(directory) == maildir.TOP:
        places.append(directory.rpartition("/")[0])
        keys.update(f"in:{role}" for role in _roles(folder, listed))
    else:
        parts = directory.split("/")[:DEEPEST_PLACE]
        places += ["/".join(parts[: end + 1]) for end in range(len(parts))]
    return "\n".join(sorted(keys | {place_key(account, place) for place in places}))


def _roles(folder: tuple[str, ...], listed: tuple[str, ...]) -> set[str]:
    """A folder that was thrown away lies inside the trash."""
    above = (folder_roles.role_of(folder[:end]) for end in range(1, len(folder)))
    roles = [folder_roles.role_of(folder), *(role for role in above if role in _BINS)]
    labelled = (GMAIL_PLACES.get(label.upper()) for label in listed)
    return {role.lower() for role in (*roles, *labelled) if role}
