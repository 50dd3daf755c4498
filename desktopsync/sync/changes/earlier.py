"""What the files say of a time that the state knows nothing of."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from desktopsync.core.change_log import Line, moment
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.rows import split_tags
from desktopsync.state.store import Store
from desktopsync.sync.changes.filing import Filing

_TIME_OF_FILING = re.compile(r" \(\d{4}-\d\d-\d\d \d{6}( \d+)?\)(?=(\.[^./]*)?$)")


class _Labelled(msgspec.Struct):
    file: str
    labels: list[str]


def former_labels(root: str) -> Iterator[tuple[str, list[str]]]:
    """By the stems of the files."""
    path = os.path.join(root, maildir.TOP, maildir.LABELS_FILE)
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for text in file:
            with suppress(ValueError):
                line = msgspec.json.decode(text, type=_Labelled)
                yield line.file, line.labels


def filed_away(log: ChangeLog, content: Content) -> Iterator[tuple[str, str, int, str, str | None]]:
    """(path, sha256, collection, id, version) of what went to Removed/. Mail has one version."""
    version = "" if content is Content.MAIL else None
    for _, _, line in log.forwards():
        if line.kept and (was := line.before):
            yield line.kept, was.sha256, was.collection, was.id, version


def left_in_place(log: ChangeLog) -> set[str]:
    """The files that stayed where they were when their items moved or left the service."""
    paths = set[str]()
    for _, _, line in log.forwards():
        if line.before and line.kept == line.before.path:
            paths.add(line.kept)
        if line.after:
            paths.discard(line.after.path)
    return paths


def removed_earlier(store: Store, filing: Filing, content: Content, now: float) -> Iterator[Line]:
    """A line for each file that lay in Removed/ before the log began, oldest first."""
    rows = store.changes.filed_earlier(f"{REMOVED}/{content.value}")
    for kept, digest, size, title, at, key, id, tags in rows:
        path = _TIME_OF_FILING.sub("", kept.removeprefix(f"{REMOVED}/"))
        flags = maildir.flags(path) if content is Content.MAIL else frozenset()
        before = filing.at(path, key, id, digest, size, split_tags(tags) or flags)
        title = title or path.rpartition("/")[2]
        line = Line(moment(min(at, now)), "deleted", "", "item", title, before, None, kept)
        directory, _, name = path.rpartition("/")
        for item in filter(None, [store.item(key, id), *store.named_like(directory, name)]):
            if item.name and item.version is not None and content is not Content.MAIL:
                after = filing.before(item)
                before = msgspec.structs.replace(before, collection=after.collection, id=after.id)
                line = msgspec.structs.replace(line, kind="replaced", before=before, after=after)
                break
        yield msgspec.structs.replace(line, routine=True)
