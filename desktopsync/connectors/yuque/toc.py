"""Rearranges a table of contents node by node. Yuque's bulk write would drop what it leaves out."""

from collections.abc import Iterator
from typing import Any

from desktopsync.connectors.yuque.api import Api, read
from desktopsync.connectors.yuque.changes import table_of_contents
from desktopsync.connectors.yuque.replies import Node
from desktopsync.core.chapters import Chapter, Placing, Rearrangement
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg


class TocEdit:
    def __init__(self, api: Api, book: str, wanted: Rearrangement) -> None:
        self._api, self._book, self._wanted = api, book, wanted
        self._nodes = {node.uuid: node for node in table_of_contents(api, book)}
        self._made: dict[str, str] = {}
        """The uuids of new lines, by the ids that were made up for them."""

    def run(self) -> Iterator[None]:
        for uuid, title in self._wanted.titles.items():
            if (node := self._nodes.get(uuid)) and not node.doc and node.title != title:
                self._write("editNode", "sibling", {"node_uuid": uuid, "title": title})
                if (node := self._nodes.get(uuid)) and node.title != title:
                    raise _not_done(title)
                yield
        for placing in self._wanted.placings:
            if self._place(placing):
                yield

    def _place(self, placing: Placing) -> bool:
        """What has left Yuque meanwhile is neither moved nor moved into."""
        chapter = placing.chapter
        parent, uuid = self._uuid(chapter.parent), self._find(chapter)
        is_gone = not uuid and chapter.id in self._wanted.known
        if is_gone or (parent and parent not in self._nodes):
            return False
        family = self._children(parent)
        behind = next((id for id in map(self._uuid, placing.behind) if id in family), "")
        if uuid and self._position(uuid) == (parent, behind):
            return False
        what: dict[str, Any]
        if uuid:
            what = {"node_uuid": uuid}
        elif chapter.page:
            what = {"type": "DOC", "doc_ids": [int(chapter.page)]}
        else:
            what = {"type": "TITLE", "title": chapter.title}
        if behind:
            self._write("appendNode", "sibling", what | {"target_uuid": behind})
        else:
            self._write("prependNode", "child", what | ({"target_uuid": parent} if parent else {}))
        if self._position(self._find(chapter)) != (parent, behind):
            raise _not_done(chapter.title)
        return True

    def _find(self, chapter: Chapter) -> str:
        """A new line may be there already, if a reply was lost."""
        if (uuid := self._uuid(chapter.id)) in self._nodes:
            return uuid
        taken = {*self._wanted.known, *self._made.values()}
        for node in self._nodes.values():
            if chapter.page:
                fits = node.doc == chapter.page
            else:
                alike = ("TITLE", chapter.title, self._uuid(chapter.parent))
                fits = (node.type, node.title, node.parent_uuid or "") == alike
                fits &= node.uuid not in taken and chapter.id not in taken
            if fits:
                self._made[chapter.id] = node.uuid
                return node.uuid
        return ""

    def _uuid(self, id: str) -> str:
        return self._made.get(id, id)

    def _children(self, parent: str) -> list[str]:
        return [node.uuid for node in self._nodes.values() if (node.parent_uuid or "") == parent]

    def _position(self, uuid: str) -> tuple[str, str] | None:
        """Its parent, and the sibling before it."""
        if not (node := self._nodes.get(uuid)):
            return None
        family = ["", *self._children(parent := node.parent_uuid or "")]
        return parent, family[family.index(uuid) - 1]

    def _write(self, action: str, mode: str, fields: dict[str, Any]) -> None:
        fields = fields | {"action": action, "action_mode": mode}
        reply = self._api.call("PUT", f"/repos/{self._book}/toc", fields)
        self._nodes = {node.uuid: node for node in read(reply.data, list[Node])}


def _not_done(title: str) -> ItemRejected:
    return ItemRejected(
        msg("Yuque did not put {title} where the table of contents has it.", title=title),
        remedy=msg("Undo the edit, and make it in a browser."),
    )
