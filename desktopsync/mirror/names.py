"""Turns the names that services use into names that are safe on every disk."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote

_LONGEST_NAME = 120  # bytes; disks allow 255
_LONGEST_FILE_NAME = 215  # leaves room for a mark, and for a time in Removed/
_LONGEST_EXTENSION = 16
_LONGEST_PATH = 600
_UNSAFE = re.compile(
    r"""[<>:"/\\|?*\x00-\x1f\x7f-\x9f\ud800-\udfff]  # refused by some disk, or a control code
    | ^\  | [. ]\Z                                   # `..`, or dropped by Windows
    | %(?=[0-9A-F]{2})                               # would read as one of these escapes
    | ^(?=(?:con|prn|aux|nul|(?:com|lpt)[0-9¹²³])\ *(?:\.|\Z)).  # a device on Windows
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TEMPORARY = re.compile(
    r"""~\$.* | \.~.* | \.\#.* | \#.*\# | .*~ | 4913  # Office, LibreOffice, Emacs, Vim
    | .*\.(?:tmp|temp|sw[a-px]|kate-swp|part|partial|crdownload|download|___jb_\w+___)
    | \.goutputstream-.* | .*\.sb-[0-9a-f]{8}-\w{6} | \.nfs[0-9a-f]+ | \.fuse_hidden.*
    | \._.* | \.ds_store | \.directory | \.trash.* | thumbs\.db | desktop\.ini | icon\r
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def is_temporary(name: str) -> bool:
    """Whether an editor, a browser or the system made this file for its own use."""
    return bool(_TEMPORARY.fullmatch(name))


def title_of(name: str) -> str:
    """What a name on the disk stands for."""
    title = unquote(name)
    return unicodedata.normalize(
        "NFC", title if name in (_escaped(title), safe_name(title)) else name
    )


def as_text(name: str) -> str:
    """A disk may hold names that are no text."""
    return name.encode(errors="replace").decode()


def safe_name(name: str, reserved: Collection[str] = ()) -> str:
    """For a mail folder or an account: never hidden, and none of `reserved`."""
    safe = _escaped(name)
    if safe.casefold() in reserved or safe.startswith("."):
        safe = _escape(safe[0]) + safe[1:]
    return _shortened(safe, _LONGEST_NAME)


def file_name(title: str, *, folder: bool) -> str:
    start, extension = _split(title, folder)
    return start + extension


def marked_name(title: str, id: str, *, folder: bool) -> str:
    """For one of several with the same title. The mark is always the same for the same id."""
    start, extension = _split(title, folder)
    return f"{start} ({hashlib.sha256(id.encode()).hexdigest()[:8]}){extension}"


def folded(name: str) -> str:
    """Equal for names that some disk takes for one."""
    return unicodedata.normalize("NFC", name.casefold())


def _split(title: str, folder: bool) -> tuple[str, str]:
    safe = _escaped(title)
    start, extension = os.path.splitext(safe)
    if folder or len(extension.encode()) > _LONGEST_EXTENSION:
        start, extension = safe, ""
    return _shortened(start, _LONGEST_FILE_NAME - len(extension.encode())), extension


def _escaped(name: str) -> str:
    """What cannot stand in a path component is written %XX."""
    return _UNSAFE.sub(lambda match: _escape(match[0]), unicodedata.normalize("NFC", name)) or "%"


def _shortened(name: str, most_bytes: int) -> str:
    if len(encoded := name.encode()) <= most_bytes:
        return name
    start = encoded[: most_bytes - 9].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(encoded).hexdigest()[:8]}"


def _escape(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


class FolderNames:
    """Gives each remote folder a directory of its own, even where letter case is ignored.

    `reserved` names are escaped inside a folder's directory. The path `taken` is never given out.
    """

    def __init__(
        self, top: str, reserved: Collection[str], taken: str, known: dict[tuple[str, ...], str]
    ):
        self.known = dict(known)
        self._top, self._reserved = top, reserved
        self._taken = {directory.casefold() for directory in (taken, *known.values())}

    def directory(self, path: tuple[str, ...]) -> str:
        if path in self.known:
            return self.known[path]
        parent = self._top
        for depth, name in enumerate(path, 1):
            if len(parent.encode()) > _LONGEST_PATH:
                return self._assign(path, parent, "/".join(path[depth - 1 :]))
            parent = self.known.get(path[:depth]) or self._assign(path[:depth], parent, name)
        return parent

    def _assign(self, path: tuple[str, ...], parent: str, name: str) -> str:
        reserved = () if parent == self._top else self._reserved
        directory = first = f"{parent}/{safe_name(name, reserved)}"
        number = 1
        while directory.casefold() in self._taken:
            number += 1
            directory = f"{first} ({number})"
        self._taken.add(directory.casefold())
        self.known[path] = directory
        return directory
