"""A book's table of contents: a tree, which Yuque gives as a flat list."""

import json
from collections.abc import Iterator

from msgspec import Struct

from desktopsync.demo.yuque.wire import Json, refusal


class Node(Struct, eq=False):
    uuid: str = ""
    type: str = "TITLE"
    title: str = ""
    url: str = ""
    doc: Json | None = None
    visible: int = 1
    open_window: int = 1
    parent: "Node | None" = None
    children: "list[Node]" = []


class Toc:
    def __init__(self) -> None:
        self.nodes = {"": Node()}

    def find(self, uuid: str | None) -> Node:
        """The root, for no uuid."""
        if node := self.nodes.get(uuid or ""):
            return node
        raise refusal(404, "toc node not found")

    def place(self, node: Node, target: Node, child: bool = True, first: bool = False) -> None:
        """Adds or moves `node`, under `target` or beside it."""
        above: Node | None = target
        while above:
            if above is node:
                raise refusal(400, "cannot move a node into itself")
            above = above.parent
        if node.parent:
            node.parent.children.remove(node)
        if child or not target.parent:
            node.parent, index = target, 0 if first else len(target.children)
        else:
            node.parent, index = target.parent, target.parent.children.index(target) + (not first)
        node.parent.children.insert(index, node)
        self.nodes[node.uuid] = node

    def remove(self, node: Node, subtree: bool = False) -> None:
        for child in node.children.copy():
            if subtree:
                self.remove(child, subtree)
            else:
                self.place(child, node, child=False, first=True)
        assert node.parent
        node.parent.children.remove(node)
        del self.nodes[node.uuid]

    def flat(self, parent: Node | None = None, level: int = 0) -> Iterator[Json]:
        parent = parent or self.nodes[""]
        uuids = ["", *(node.uuid for node in parent.children), ""]
        for index, node in enumerate(parent.children):
            doc = node.doc or {"id": "", "title": node.title, "slug": node.url}
            yield {
                "uuid": node.uuid,
                "type": node.type,
                "title": doc["title"],
                "url": doc["slug"],
                "slug": doc["slug"] or "#",
                "id": doc["id"],
                "doc_id": doc["id"],
                "level": level,
                "depth": level + 1,
                "open_window": node.open_window,
                "visible": node.visible,
                "prev_uuid": uuids[index] or parent.uuid,
                "sibling_uuid": uuids[index + 2],
                "child_uuid": node.children[0].uuid if node.children else "",
                "parent_uuid": parent.uuid,
                "_serializer": "v2.toc_item",
            }
            if node.children:
                yield from self.flat(node, level + 1)


def as_yaml(nodes: list[Json], version: int, updated_at: str) -> str:
    lines = [
        "- type: META",
        f"  count: {len(nodes)}",
        f"  last_updated_at: {updated_at}",
        f"  version_id: {version}",
    ]
    for node in nodes:
        lines.append(f"- type: {node['type']}")
        lines += [
            f"  {name}: {json.dumps(value, ensure_ascii=False)}"
            for name, value in node.items()
            if name not in ("type", "slug", "depth", "_serializer")
        ]
    return "\n".join(lines) + "\n"
