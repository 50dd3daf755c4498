"""Contacts, with their groups in the form that the receiving service shows."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from desktopsync.core.codec import Identity
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats import group_cards
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.identity import ORIGIN, contact_identity, origin_of, with_lines, with_uid
from desktopsync.jobs.restoring.record_places import name_of
from desktopsync.jobs.restoring.records import Records, read
from desktopsync.jobs.restoring.restorer import LEFT_OUT, Skipped
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, key_of, partner_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.roots import SUFFIX

AS_LABELS = "skipped as group cards, which became labels"
_LINKED_PHOTO = re.compile(rb"(?im)^(?:\w+\.)?PHOTO(?:;[^:\n]*)?:https?\\?:")
"""As at iCloud."""
_ANY_GROUP = "/groups"
"""There is a hint under this key if the copy has a group card."""
_HAS_GROUP_CARDS = "/group cards"
"""And under this one if the account has."""


class ContactRestorer(Records):
    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """A search finds members without their groups' cards."""
        yield from super().hints()
        if self._origin.searched:
            for path in self._origin.files(self._copy.workspace.top):
                self._copy.context.check_halt()
                with suppress(OSError, ItemRejected):
                    if group := group_cards.group_in(read(self._origin.whole(path))):
                        self._note_members(group)

    def after_pairing(self) -> None:
        if self._codec.keeps_cards:
            self._want_groups()
        elif self._plan.hint(_ANY_GROUP):
            self._name_unlabelled()

    def _name_unlabelled(self) -> None:
        """The members that the account has already, since they are not changed."""
        for item in self._plan.paired():
            self._copy.context.check_halt()
            held = item.partner and self._copy.store.item(*item.partner)
            if item.wanted.overwrites or not held:
                continue
            with suppress(OSError, ItemRejected):
                had = group_cards.categories(read(f"{self._copy.workspace.root}/{held.path}"))
                for name in self._labels(read(self.file(item.wanted))):
                    # Beside a label of its own, Google adds to the name.
                    if not any(label.casefold().startswith(name.casefold()) for label in had):
                        said = msg("It is there already, so it is not added to {name}.", name=name)
                        self._note(LEFT_OUT, item.path, said)

    def _labels(self, card: bytes) -> list[str]:
        """The names of the group cards that have it as a member."""
        references = group_cards.references(card) if self._plan.hint(_ANY_GROUP) else []
        return sorted({name for each in references for name in self._plan.hint(f"/member {each}")})

    def _want_groups(self) -> None:
        """Where groups are cards, the CATEGORIES of the contacts to send become such."""
        workspace = self._copy.workspace
        wants_cards = any(book.group_cards for book in workspace.collections.values())
        if self._origin.own or not (wants_cards or self._plan.hint(_HAS_GROUP_CARDS)):
            return
        members = defaultdict[tuple[int | str, str], list[str]](list)
        directories: dict[int | str, str] = {}
        for item in self._plan.due(float("inf"), sys.maxsize, paired=False):
            self._copy.context.check_halt()
            with suppress(OSError, ItemRejected):
                card = with_uid(read(self.file(item.wanted)))
                for name in group_cards.categories(card):
                    book = self._collection(item.wanted, card)
                    directories.setdefault(book, item.path.rpartition("/")[0])
                    members[book, name].append(group_cards.uid_of(card))
        for (book, name), uids in members.items():
            if self._origin.searched or not self._plan.hint(_group_key("wanted", name)):
                self._want_group(book, directories[book], name, uids)

    def _want_group(self, book: int | str, directory: str, name: str, uids: list[str]) -> None:
        ids = self._plan.hint(_group_key(book, name))
        held = self._copy.store.item(book, ids[0]) if ids and isinstance(book, int) else None
        id = key_of("group", name, self._place(book))
        card = group_cards.empty_group(name, f"{id}@desktopsync")
        if held:
            card = read(f"{self._copy.workspace.root}/{held.path}")
        (file := self.restore.notes / f"{id}.vcf").write_bytes(group_cards.with_members(card, uids))
        path = f"{directory}/{name.replace('/', '-')}.vcf"
        wanted = Wanted(path, str(file), overwrites=bool(held))
        partner = partner_of(held.collection, held.id) if held else None
        self._plan.want(f"{path}\n{id}", wanted, Fingerprint(id), partner=partner)

    def _held(self, item: Item, content: bytes) -> Fingerprint:
        if group := group_cards.group_in(content):
            key = _group_key(item.collection, group.name)
            self._plan.keep_hints([(key, [item.id]), (_HAS_GROUP_CARDS, [item.id])])
        return super()._held(item, content)

    def _standard_identity(self, content: bytes) -> Identity:
        return contact_identity(content)

    def _origin_of(self, content: bytes, identity: Identity) -> str:
        return origin_of(content)

    def _screen(self, wanted: Wanted, content: bytes) -> None:
        if not (group := group_cards.group_in(content)):
            return
        self._plan.keep_hints([(_group_key("wanted", group.name), [wanted.path])])
        if self._codec.keeps_cards:
            return
        if not (group.members and group.name):
            said = msg("It is a group with no members or no name, so it gives no label.")
            raise Skipped(LEFT_OUT, said)
        self._note_members(group)
        raise Skipped(AS_LABELS)

    def _note_members(self, group: group_cards.Group) -> None:
        keys = (f"/member {member}" for member in group.members)
        hints = [(key, [*self._plan.hint(key), group.name]) for key in keys]
        self._plan.keep_hints([*hints, (_ANY_GROUP, [group.name])])

    def _goes_elsewhere(self, directory: str, name: str) -> str:
        if "/" not in directory or directory.endswith(SUFFIX) or name_of(directory) == name:
            return ""
        return msg(
            "This account cannot write to an address book of that name. The contacts go to {name}.",
            name=name,
        )

    def _losses(self, directory: str, content: bytes) -> Iterator[str]:
        if not self._origin.own or directory.endswith(SUFFIX):
            yield from super()._losses(directory, content)
            if self._codec.keeps_cards and _LINKED_PHOTO.search(unfolded(content)):
                yield msg("Its photo is only a link, which may need the old account's login.")

    def _preparer(self, content: bytes) -> Callable[[bytes], bytes]:
        if self._codec.keeps_cards:
            return with_uid
        labels = self._labels(content)
        is_marked = self._origin.own or ORIGIN.encode() in content
        mark = b"" if is_marked else f"{ORIGIN}:{origin_of(content)}\r\n".encode()
        return lambda card: with_lines(group_cards.with_categories(card, labels), mark)


def _group_key(book: int | str, name: str) -> str:
    return f"/group {key_of(book, name.casefold())}"
