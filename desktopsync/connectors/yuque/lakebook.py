"""Reads a book that Yuque has exported. Nothing is unpacked to the disk."""

import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from desktopsync.connectors.yuque.render import render
from desktopsync.connectors.yuque.settings import USUAL_HOST
from desktopsync.connectors.yuque.source import YuqueSource
from desktopsync.core.codec import Importer
from desktopsync.core.errors import BadInput, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Exported, Fetched
from desktopsync.core.source import Sink

_META = "$meta.json"
_MOST_FILES, _LARGEST_FILE, _LARGEST_WHOLE = 50_000, 100_000_000, 10_000_000_000
_LARGEST_CONTENTS, _DEEPEST = 10_000_000, 20
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)

Line = tuple[tuple[str, ...], Any]
"""The titles above a document in the table of contents, and its id there."""


def exported(path: str, host: str) -> Iterator[Exported]:
    meta = next((content for name, content in _files(path) if name == _META), None)
    if meta is None:
        raise _not_a_book(path)
    contents = _contents(meta)
    for name, content in _files(path):
        if name != _META:
            yield _page(name, content, contents, host)


def _page(name: str, content: bytes | None, contents: dict[str, Line], host: str) -> Exported:
    slug = name.removesuffix(".json")
    if content is None:
        return Exported(slug, (name,), skipped="larger than 100 MB")
    above, listed_id = contents.get(slug, ((), None))
    try:
        doc = msgspec.json.decode(content)["doc"]
        data = doc | {"id": doc.get("id") or listed_id or 0, "slug": slug}
        if lake := doc.get("body_asl"):  # here, `body` is HTML
            data |= {"format": "lake", "body_lake": lake}
        elif data.get("type") in (None, "Doc"):
            data["format"] = "html"
        markdown = render(data, host).markdown.encode()
        titles = (*above, str(doc.get("title") or slug))
        return Exported(str(data["id"] or slug), titles, markdown, msgspec.json.encode(data))
    except ItemRejected:
        return Exported(slug, (name,), skipped="past a limit of size or nesting")
    except _UNREADABLE:
        return Exported(slug, (name,), skipped="no document")


def _contents(meta: bytes) -> dict[str, Line]:
    """By slug. Without one that can be read, every page lies at the top."""
    found: dict[str, Line] = {}
    try:
        text = msgspec.json.decode(msgspec.json.decode(meta)["meta"])["book"]["tocYml"]
        above: list[str] = []
        for node in YAML(typ="safe").load(text) if len(text) <= _LARGEST_CONTENTS else ():
            if isinstance(title := node.get("title"), str | int | float):
                del above[min(int(node.get("level") or 0), _DEEPEST) :]
                found[str(node.get("url"))] = tuple(above), node.get("doc_id")
                above.append(str(title))
    except (*_UNREADABLE, YAMLError):
        return {}
    return found


def _files(path: str) -> Iterator[tuple[str, bytes | None]]:
    """The content is None if it is too large."""
    size = 0
    try:
        with tarfile.open(path, "r|*") as archive:
            for number, member in enumerate(archive):
                if number >= _MOST_FILES or (size := size + member.size) > _LARGEST_WHOLE:
                    raise BadInput(
                        msg(
                            "{path} holds more than {most_files:,} files or 10 GB.",
                            path=path,
                            most_files=_MOST_FILES,
                        ),
                        remedy=msg("Import the file of one book, as Yuque exported it."),
                    )
                if member.isfile() and (file := archive.extractfile(member)):
                    content = file.read() if member.size <= _LARGEST_FILE else None
                    yield posixpath.basename(member.name), content
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise _not_a_book(path) from error


def _not_a_book(path: str) -> BadInput:
    return BadInput(
        msg("{path} is no .lakebook file, or is damaged or cannot be read.", path=path),
        remedy=msg("Export the book again in Yuque, under its settings."),
    )


class Lakebook(Importer):
    def __init__(self, source: YuqueSource) -> None:
        self._source = source

    def exported(self, path: str) -> Iterator[Exported]:
        return exported(path, self._source.host if self._source.has_server else USUAL_HOST)

    def from_export(self, entry: Entry, raw: bytes, sink: Sink) -> Fetched | None:
        return self._source.bodies.from_export(entry, raw, sink)
