"""Which files of an account are searched, and how to tell that they have changed."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from stat import S_ISDIR

import msgspec

from desktopsync.core.hits import Kind
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import directory_token
from desktopsync.mirror.folder import NAMES_FILE, PRIVATE, REMOVED, is_note
from desktopsync.mirror.names import as_text, is_temporary
from desktopsync.mirror.summary_file import is_generated

TOPS = frozenset(content.value for content in Content)

_HIDDEN = {PRIVATE, ".git", ".yuque"}
_DERIVED = f"{Content.FILES.value}/{NAMES_FILE}"
_KINDS: dict[tuple[str, str], Kind] = {
    (Content.EVENTS.value, ".ics"): "event",
    (Content.CONTACTS.value, ".vcf"): "contact",
    (Content.PAGES.value, ".md"): "page",
}
_FLAGS = re.compile("[:;!].*")
_INODE_BITS = (1 << 63) - 1

Refused = Callable[[OSError], object]


class FoundFile(msgspec.Struct, gc=False):
    """A file. `directory` starts at the account's folder."""

    directory: str
    name: str
    inode: int
    stamp: str
    """Changes with its content. A message keeps it through any rename."""
    modified_at: float
    size: int


def top_of(path: str) -> str:
    return path.removeprefix(f"{REMOVED}/").partition("/")[0]


def is_removed(path: str) -> bool:
    return path.startswith(f"{REMOVED}/")


def kind_of(directory: str, name: str) -> Kind:
    if (top := top_of(directory)) == maildir.TOP:
        return "mail"
    return _KINDS.get((top, os.path.splitext(name)[1].lower()), "file")


def stem_of(name: str) -> str:
    return _FLAGS.sub("", name)


def directories(
    root: str, top: str, refused: Refused = lambda error: None
) -> Iterator[tuple[str, str | None]]:
    """Each with a token that changes with its files, or None if it has to be listed anyway.

    `refused` hears of those that are passed over because they cannot be read.
    """

    def failed(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            refused(error)

    for start in (top, f"{REMOVED}/{top}"):
        if not _is_directory(f"{root}/{start}", failed):
            continue
        if top != maildir.TOP:
            yield from _tree(root, start, failed)
            continue
        for folder in _mail_folders(root, start, failed):
            for part in maildir.PARTS[:2]:
                if _is_directory(path := f"{root}/{folder}/{part}", failed):
                    yield f"{folder}/{part}", directory_token([path])


def inodes(root: str, directory: str) -> dict[str, int]:
    """Of the files in it, by name. This takes no look at any of them."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{root}/{directory}") as each:
        return {e.name: e.inode() & _INODE_BITS for e in each if e.is_file(follow_symlinks=False)}
    return {}


def entry(root: str, directory: str, name: str, inode: int) -> FoundFile | None:
    """None if it has gone, or is not to be searched."""
    is_mail = top_of(directory) == maildir.TOP
    ours = maildir.parse(f"cur/{name}") if is_mail and name[-1] != "~" else None
    if not ours and (is_temporary(name) or (is_mail and name[0] == ".")):
        return None
    if (path := f"{directory}/{name}") == _DERIVED or is_note(path) or is_generated(root, path):
        return None
    if name in _HIDDEN or as_text(name) != name:
        return None
    try:
        stat = os.lstat(f"{root}/{directory}/{name}")
    except FileNotFoundError:
        return None
    mark = ours.digest_start.hex() if ours else stem_of(name) if is_mail else stat.st_ctime_ns
    when = ours.arrived_at if ours else stat.st_mtime
    stamp = f"{mark}.{stat.st_size}.{stat.st_mtime_ns}"
    return FoundFile(directory, name, inode, stamp, when, stat.st_size)


def is_closed(root: str, directory: str) -> bool:
    """It may well be there, but cannot be read just now."""
    try:
        os.scandir(f"{root}/{directory}").close()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _is_directory(path: str, failed: Refused) -> bool:
    try:
        return S_ISDIR(os.lstat(path).st_mode)
    except OSError as error:
        failed(error)
        return False


def _mail_folders(root: str, start: str, failed: Refused) -> Iterator[str]:
    """Unlike a sync, it passes over one that cannot be read."""
    for path, children, _ in os.walk(top := f"{root}/{start}", onerror=failed):
        parts = () if path == top else maildir.PARTS
        children[:] = [c for c in children if c[0] != "." and c not in parts and as_text(c) == c]
        if parts:
            yield path[len(root) + 1 :].replace(os.sep, "/")


def _tree(root: str, start: str, failed: Refused) -> Iterator[tuple[str, str | None]]:
    """Documents are edited in place, which their directory's time does not show."""
    todo = [start]
    while todo:
        directory, files = todo.pop(), []
        try:
            with os.scandir(f"{root}/{directory}") as all:
                for each in all:
                    if not each.is_dir(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            it = each.stat(follow_symlinks=False)
                            files.append((each.name, it.st_size, it.st_mtime_ns, it.st_ctime_ns))
                    elif each.name not in _HIDDEN and as_text(each.name) == each.name:
                        todo.append(f"{directory}/{each.name}")
        except (FileNotFoundError, PermissionError) as error:
            failed(error)
        if files:
            yield directory, hashlib.sha256(ascii(files).encode()).hexdigest()[:32]
