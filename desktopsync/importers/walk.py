"""All the mail at a path, in an order that can be taken up again at any message."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from desktopsync.core.messages import msg
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import Skip
from desktopsync.importers import archives, eml, maildirs, mbox
from desktopsync.importers.steps import Place, Steps
from desktopsync.mirror import maildir
from desktopsync.mirror.names import as_text

WHAT_TO_GIVE = msg(
    "Give a Google Takeout archive (zip or tgz), an mbox file, a Maildir, or a folder of them."
)
_USUAL_SIZE = 50_000
_BOOKKEEPING = ".", "dovecot-", "dovecot.", "maildirfolder", "maildirsize"


def walk(origin: str, after: Place, besides: Path) -> Steps:
    """From `after` on, leaving out the directory `besides`."""
    sources = sorted(_sources(origin, besides), key=lambda source: os.fsencode(source[0]))
    whole = sum(weight for _, weight in sources) or 1
    done = 0
    for path, weight in sources:
        if (key := os.fsencode(path)) >= after.source:
            start = after if key == after.source else Place(key)
            try:
                for place, share, found in _reader(path)(path, _folder(origin, path), start):
                    yield place, (done + share * weight) / whole, found
            except archives.DAMAGE as error:
                why = msg("{reason}.", reason=archives.reason(error))
                yield None, done / whole, Skip(saved_mail.UNREADABLE, path, why)
        done += weight


def _reader(path: str) -> Callable[[str, tuple[str, ...], Place], Steps]:
    if os.path.isdir(path):
        return maildirs.steps
    return eml.steps if path.lower().endswith(".eml") else mbox.steps


def _sources(origin: str, besides: Path) -> Iterator[tuple[str, int]]:
    """Maildirs and files, with a guess at their sizes."""
    if not os.path.isdir(origin):
        yield origin, _size(origin)
        return
    refused: list[OSError] = []
    for path, directories, files in os.walk(origin, onerror=refused.append):
        if Path(path).resolve() == besides:
            directories.clear()
            continue
        if parts := {"cur", "new"}.intersection(directories):
            directories[:] = set(directories).difference(maildir.PARTS)
            yield path, _USUAL_SIZE * sum(_count(f"{path}/{part}") for part in parts)
        others = (f"{path}/{name}" for name in files if not name.startswith(_BOOKKEEPING))
        yield from ((file, _size(file)) for file in others)
    yield from ((error.filename, 0) for error in refused)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _count(path: str) -> int:
    return len(os.listdir(path)) if os.access(path, os.R_OK) else 0


def _folder(origin: str, path: str) -> tuple[str, ...]:
    names: list[str] = []
    for name in Path(as_text(os.path.relpath(path, origin))).parts:
        names += name.split(".") if name[0] == "." else [name.removesuffix(".sbd")]  # Maildir++
    return tuple(filter(None, names))
