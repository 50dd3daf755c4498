"""The folders and items of a .pst or .ost file, read by libpff."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pypff

from desktopsync.importers.outlook.properties import (
    ATTACH_DATA,
    CHUNK,
    DISPLAY_NAME,
    RTF,
    Attachment,
    Item,
    Properties,
    Value,
    name_map,
)
from desktopsync.importers.outlook.pst_nodes import Node, Nodes

_TOP, _TRASH, _COUNT, _HIDDEN, _FOLDER_CLASS = 0x35E0, 0x35E3, 0x3602, 0x10F4, 0x3613
_SEARCH_FOLDER, _ITEM = 3, 4
_DEEPEST, _SAMPLE = 100, 20
_CACHES = "ipf.configuration", "ipf.contact.recipientcache", "ipf.contact.galcontacts"


class Folder:
    def __init__(self, path: tuple[str, ...], handle: Any) -> None:
        self.path, self.handle = path, handle
        self.count = self.stated_count = 0
        self.is_whole = True
        """False if its items or its folders cannot be listed."""


class PstFile:
    def __init__(self, path: str) -> None:
        self.nodes = Nodes(path)
        self._file = pypff.file()
        self._file.open_file_object(self.nodes.file)
        streams = _properties(self._file.name_to_id_map)
        self.names = name_map(*map(streams.data, (2, 3, 4)))
        seen: set[int] = set()
        self.folders = [each for top in self._tops() for each in _folders(top, (), seen)]
        self._shown = {folder.handle.identifier for folder in self.folders}
        trash = self._special(_TRASH)
        self._trash = next((f.path for f in self.folders if f.handle.identifier == trash), ())

    def hidden_mail(self) -> Iterator[Folder]:
        """The folders that Outlook does not show, if they hold mail and not just its settings."""
        for folder in _folders(self._file.root_folder, (), set(), hidden=True):
            if folder.handle.identifier not in self._shown:
                with suppress(OSError):
                    items = map(partial(self.item, folder), range(min(folder.count, _SAMPLE)))
                    if any(item.is_a("ipm.note") for item in items):
                        yield folder

    def orphan_count(self) -> int:
        """Of the items whose folder is gone."""
        orphans = map(self._file.get_orphan_item, range(self._file.number_of_orphan_items))
        return sum(orphan.identifier & 0x1F == _ITEM for orphan in orphans)

    def is_trash(self, folder: Folder) -> bool:
        return bool(self._trash) and folder.path[: len(self._trash)] == self._trash

    def item(self, folder: Folder, index: int) -> Item:
        self.nodes.file.is_damaged = False
        handle = folder.handle.get_sub_message(index)
        return _Item(handle, self, 0, partial(self.nodes.node, handle.identifier))

    def _special(self, key: int) -> int:
        return int.from_bytes(_properties(self._file.message_store).data(key)[20:], "little")

    def _tops(self) -> list[Any]:
        """What Outlook shows lies below one folder, whose name is translated."""
        root = self._file.root_folder
        id = self._special(_TOP)
        upper = [folder for folder in root.sub_folders if not _is_search(folder)]
        if tops := [folder for folder in upper if folder.identifier == id]:
            return tops
        lower = [each for folder in upper for each in folder.sub_folders]  # as in an .ost
        return [f for f in lower if f.identifier == id or f.name == "IPM_SUBTREE"] or [root]


def _is_search(handle: Any) -> bool:
    return bool(handle.identifier & 0x1F == _SEARCH_FOLDER)


def _folders(
    handle: Any, path: tuple[str, ...], seen: set[int], hidden: bool = False
) -> Iterator[Folder]:
    folder, children = Folder(path, handle), 0
    try:
        folder.stated_count = _properties(handle).number(_COUNT)
        folder.count = handle.number_of_sub_messages
    except OSError:
        folder.is_whole = False
    try:
        children = handle.number_of_sub_folders
    except OSError:
        folder.is_whole = False
    yield folder
    for index in range(children):
        try:
            child = handle.get_sub_folder(index)
            about = _properties(child)
            name, kind = about.text(DISPLAY_NAME), about.text(_FOLDER_CLASS).lower()
            if child.identifier in seen or len(path) >= _DEEPEST:
                raise OSError
        except OSError:
            folder.is_whole = False
            continue
        seen.add(child.identifier)
        is_shown = not (about.number(_HIDDEN) or kind.startswith(_CACHES))
        if (hidden or is_shown) and not _is_search(child):
            yield from _folders(child, (*path, name or "_"), seen, hidden)


def _values(row: Any) -> dict[int, Value]:
    return {entry.entry_type: entry for entry in map(row.get_entry, range(row.number_of_entries))}


def _properties(handle: Any) -> Properties:
    return Properties(_values(handle.get_record_set(0)) if handle else {}, {}, 0)


class _Item(Item):
    def __init__(self, handle: Any, file: PstFile, page: int, node: Callable[[], Node]) -> None:
        super().__init__(_values(handle.get_record_set(0)), file.names, page)
        self._handle, self.file, self.node = handle, file, node

    def recipients(self) -> list[Properties]:
        table = getattr(self._handle, "recipients", None)
        rows = table.record_sets if table else ()
        return [Properties(_values(row), self.names, self.code_page) for row in rows]

    def attachment_count(self) -> int:
        count: int = getattr(self._handle, "number_of_attachments", 0)  # some classes lack it
        if not count and self.number(0x0E07) & 0x10:
            raise OSError("it says that it has attachments")
        return count

    def attachment(self, index: int) -> Attachment:
        return _Attachment(self._handle.get_attachment(index), self)

    def is_damaged(self) -> bool:
        return self.file.nodes.file.is_damaged

    def rtf(self) -> bytes:
        if (data := self.data(RTF))[8:12] == b"MELA":  # not compressed, which libpff refuses
            return data[16:]
        return (self._handle.rtf_body or b"") if data else b""


class _Attachment(Attachment):
    def __init__(self, handle: Any, owner: _Item) -> None:
        super().__init__(_values(handle.get_record_set(0)), owner.names, owner.code_page)
        self._handle, self._owner = handle, owner

    def size(self) -> int:
        return int(self._handle.size or 0) if self.value(ATTACH_DATA) else 0

    def chunks(self) -> Iterator[bytes]:
        for left in range(self.size(), 0, -CHUNK):
            if len(data := self._handle.read_buffer(size := min(left, CHUNK))) < size:
                raise OSError("cut short")
            yield data

    def message(self) -> Item:
        file = self._owner.file
        attachment = file.nodes.child(self._owner.node(), self._handle.identifier)
        node = file.nodes.child(attachment, int.from_bytes(self.data(ATTACH_DATA)[:4], "little"))
        alone = pypff.file()
        alone.open_file_object(file.nodes.view(node))
        return _Item(alone.root_folder.get_sub_item(0), file, self.code_page, lambda: node)
