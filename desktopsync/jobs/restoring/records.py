"""Events and contacts. A service rewrites them, so they are known by what they say."""

import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from desktopsync.connectors.google.contacts.card import read
from desktopsync.connectors.google.contacts.create import mark_of
from desktopsync.core.change import Create
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import File
from desktopsync.jobs.restoring.restorer import RENAMED, Restorer, Skipped
from desktopsync.mirror.names import folded, title_of
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.copy import FileCopy

_LARGEST = 50_000_000
_FOLD = re.compile(rb"\r?\n[ \t]")
_UID = re.compile(rb"^UID:(.*?)\r?$", re.I | re.M)
_SUMMARY = re.compile(rb"^SUMMARY[^\r\n]*", re.I | re.M)
_GIVEN_UID = re.compile(rb"([0-9a-f]{32})-.*@desktopsync")
"""What a new event gets if its calendar has had its UID. It starts with the Create's id."""
_GOOGLES = re.compile(rb"^ORGANIZER.*@group\.v\.calendar\.google\.com\r?$", re.I | re.M)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        if len(data := file.read(_LARGEST + 1)) > _LARGEST:
            raise ItemRejected(f"The file is larger than {_LARGEST // 10**6} MB.")
    return data


class Events(Restorer):
    _copy: FileCopy

    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        like, uid, _ = self._event(f"{self._copy.root}/{item.path}")
        given = _GIVEN_UID.fullmatch(uid)
        place = self._copy.collections[item.collection].id
        return replace(like, place=place, mark=given[1].decode() if given else None)

    def fingerprint(self, path: str) -> Fingerprint:
        like, _, text = self._event(f"{self._origin.root}/{path}")
        if _GOOGLES.search(text) and not self._origin.only:
            raise Skipped("skipped as Google's own, such as holidays")
        like = replace(like, place=self._copy.collections[self._calendar(path)].id)
        return replace(like, mark=like.id)

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        key, directory = self._calendar(restore_item.path), restore_item.path.rpartition("/")[0]
        if folded(self._copy.roots[key]) != folded(directory):
            name = self._copy.collections[key].name
            said = f"This account cannot write to a calendar of that name. The events go to {name}."
            self._note(RENAMED, directory, said)
        return key, Create(
            restore_item.id, self.body(restore_item.path, restore_item.id), File("event.ics")
        )

    def _event(self, path: str) -> tuple[Fingerprint, bytes, bytes]:
        """With its UID and its text."""
        text = _FOLD.sub(b"", _read(path))
        uid = found[1] if (found := _UID.search(text)) else b""
        if self._origin.only or not uid:  # the live event does not stand for its old version
            return Fingerprint(key_of(text)), uid, text
        # Two calendars may have different events under one UID.
        return Fingerprint(key_of(uid, _SUMMARY.findall(text)[:1]), alias=key_of(uid)), uid, text

    def _calendar(self, path: str) -> int:
        """Leave to change events does not cover making a calendar."""
        copy, directory = self._copy, folded(path.rpartition("/")[0])
        for key, root in copy.roots.items():
            if folded(root) == directory and key in copy.selected:
                with suppress(ItemRejected):
                    self.writable.check(copy.collections[key], Create("", self.body(path)))
                    return key
        owner = copy.folder.identity.rpartition(" at ")[0]
        for key in copy.selected:
            if copy.collections[key].id.lower() == owner:
                return key
        raise ItemRejected("The account's main calendar is not chosen for syncing.")


class Contacts(Restorer):
    def held(self, item: Item) -> Fingerprint | None:
        return self._contact(f"{self._copy.root}/{item.path}") if item.name else None

    def fingerprint(self, path: str) -> Fingerprint:
        like = self._contact(f"{self._origin.root}/{path}")
        return replace(like, mark=like.id)

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        file = File(title_of(restore_item.path.rpartition("/")[2]))
        (key,) = self._copy.collections
        return key, Create(restore_item.id, self.body(restore_item.path, restore_item.id), file)

    def _contact(self, path: str) -> Fingerprint:
        cards = read(_read(path))
        said = sorted(
            (field, msgspec.json.encode(entry, order="sorted"))
            for card in cards
            for field, entries in card.fields.items()
            for entry in entries
        )
        if self._origin.only:  # the contact as it is now does not stand for its old version
            return Fingerprint(key_of(said))
        record = cards[0].exact or {}
        mark, alias = mark_of(record).partition("/")[0], str(record.get("resourceName", ""))
        return Fingerprint(key_of(said), mark=mark, alias=alias)
