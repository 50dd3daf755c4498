"""Mail as Maildir. A file's name says which item it is, so lost state can be rebuilt from it."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

import msgspec

from desktopsync.core.model import ANSWERED, DELETED, DRAFT, FLAGGED, FORWARDED, SEEN, Tags
from desktopsync.mirror.disk import directory_token
from desktopsync.mirror.names import FolderNames, as_text, is_temporary

TOP = "Mail"
LABELS_FILE = "labels.jsonl"
PARTS = ("new", "cur", "tmp")

_FLAGS = {"D": DRAFT, "F": FLAGGED, "P": FORWARDED, "R": ANSWERED, "S": SEEN, "T": DELETED}
FLAG_TAGS = frozenset(_FLAGS.values())
_MARK = ".desktopsync"
UNCONFIRMED = "-unconfirmed"
"""Ends the stem of an imported file that stands in for the service's, and may differ from it."""
_NAME = re.compile(
    r"(?:new|cur)/(?P<stem>(?P<time>\d+)\.(?P<collection>[0-9a-f]{12})-(?P<id>[\w%-]+)"
    r"\.(?P<digest>[0-9a-f]{16})\.desktopsync[^:;!]*)(?:[:;!].*)?",
    re.ASCII | re.DOTALL,
)
_LETTERS = re.compile(r"[:;!]2,([A-Za-z]*)\Z")
_HEADER = re.compile(rb"[!-9;-~]+[ \t]*:")
_ADDED = re.compile(  # by mail programs, as they file a message
    rb"(?:content-length|lines|status|x-status|x-keywords|x-tuid|x-uid|x-mozilla-\w+):", re.I
)
_UNSAFE_IN_ID = re.compile(r"[^a-z0-9_-]")  # capitals too, as some disks ignore case


class FileName(msgspec.Struct, frozen=True, gc=False):
    stem: str
    """What stays the same when a mail program changes the flags."""
    arrived_at: int
    collection: int
    id: str
    digest_start: bytes


def collection_key(identity: str, collection_id: str) -> int:
    """It covers the owner too, so that no file is ever taken for another account's."""
    text = f"{identity}\0{collection_id}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(text).digest()[:6])


def stem(arrived_at: int, collection: int, id: str, digest: bytes) -> str:
    safe_id = _UNSAFE_IN_ID.sub(lambda match: "%" + match[0].encode().hex("%"), id)
    return f"{arrived_at}.{collection:012x}-{safe_id}.{digest[:8].hex()}{_MARK}"


def file_name(stem: str, tags: Tags, separator: str, old: str | None = None) -> str:
    """With its `new/` or `cur/`. Letters that a mail program added to the `old` name stay."""
    letters = _letters(tags)
    if old:
        letters = "".join(sorted({*letters, *(set(_letters_in(old)) - _FLAGS.keys())}))
    if letters or (old and old.startswith("cur/")):
        return f"cur/{stem}{separator}2,{letters}"
    return f"new/{stem}"


def beside(name: str) -> str:
    """Another name for the same message, with the same flags."""
    mark = _MARK + UNCONFIRMED * is_unconfirmed(name)
    return name.replace(mark, f"{mark}+", 1) if mark in name else name.replace("/", "/+", 1)


def is_unconfirmed(name: str | None) -> bool:
    return _MARK + UNCONFIRMED in (name or "")


def parse(name: str) -> FileName | None:
    """None for a file that is not ours."""
    if not (match := _NAME.fullmatch(name)):
        return None
    return FileName(
        match["stem"],
        int(match["time"]),
        int(match["collection"], 16),
        unquote(match["id"]),
        bytes.fromhex(match["digest"]),
    )


def flags(name: str) -> Tags:
    return _flags(_letters_in(name))


def plain_digest(path: str) -> bytes | None:
    """As if with a server's line ends, and no mail program's headers. None if it is no mail."""
    digest, in_header = hashlib.sha256(), True
    with suppress(OSError), open(path, "rb") as file:
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        if not _HEADER.match(file.peek(1000)):
            return None
        while in_header and (line := file.readline(1 << 20)):
            in_header = bool(line.strip(b"\r\n"))
            if not _ADDED.match(line):
                digest.update(_crlf(line))
        while lines := file.read(1 << 20) + file.readline(1 << 20):
            digest.update(_crlf(lines))
        return digest.digest()
    return None


def labels(tags: Tags) -> Tags:
    """The tags that a file name cannot hold."""
    return tags - FLAG_TAGS


def label_line(id: str, directory: str, name: str, names: Iterable[str]) -> bytes:
    parsed = parse(name)
    line = {
        "id": id,
        "folder": directory.removeprefix(f"{TOP}/"),
        "file": parsed.stem if parsed else name,
        "labels": sorted(names),
    }
    return msgspec.json.encode(line) + b"\n"


def folder_names(known: dict[tuple[str, ...], str]) -> FolderNames:
    return FolderNames(TOP, PARTS, f"{TOP}/{LABELS_FILE}", known)


def directories(root: str, top: str = TOP) -> Iterator[str]:
    """Every Maildir under `top`, from `root`. Hidden ones are other programs' trash and backups."""
    todo = [f"{top}/{name}" for name in _subdirectories(f"{root}/{top}")]
    while todo:
        children = _subdirectories(f"{root}/{(directory := todo.pop())}")
        if "cur" in children or "new" in children:
            yield directory
        todo += [f"{directory}/{name}" for name in children if name not in PARTS]


def _subdirectories(path: str) -> list[str]:
    try:
        with os.scandir(path) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except FileNotFoundError:
        return []
    return [name for name in names if as_text(name) == name and name[0] != "."]


def token(path: str) -> str | None:
    return directory_token([f"{path}/{part}" for part in PARTS[:2]])


def names(path: str) -> Iterator[str]:
    """The files that look like ours. Mail programs move them out of new/, so it comes first."""
    for part in PARTS[:2]:
        with suppress(FileNotFoundError), os.scandir(f"{path}/{part}") as entries:
            yield from (f"{part}/{e.name}" for e in entries if _MARK in e.name and e.name.isascii())


def all_names(path: str) -> Iterator[str]:
    """The files of any program."""
    for part in PARTS[:2]:
        with suppress(FileNotFoundError), os.scandir(f"{path}/{part}") as entries:
            for entry in entries:
                name = entry.name
                if (name.isascii() and _MARK in name and name[-1] != "~") or not (
                    name.startswith(".") or is_temporary(name) or entry.is_dir()
                ):
                    yield f"{part}/{name if name.isascii() else as_text(name)}"


def remove_if_empty(path: str) -> None:
    with suppress(OSError):
        if not any(
            os.listdir(f"{path}/{part}") for part in PARTS if os.path.isdir(f"{path}/{part}")
        ):
            for part in PARTS:
                with suppress(FileNotFoundError):
                    os.rmdir(f"{path}/{part}")
            os.rmdir(path)


@lru_cache(1024)
def _letters(tags: Tags) -> str:
    return "".join(letter for letter, tag in _FLAGS.items() if tag in tags)


def _letters_in(name: str) -> str:
    return match[1] if (match := _LETTERS.search(name)) else ""


@lru_cache(1024)
def _flags(letters: str) -> Tags:
    return frozenset(_FLAGS[letter] for letter in letters if letter in _FLAGS)


def _crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
