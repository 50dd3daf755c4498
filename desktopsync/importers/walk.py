"""All that is saved at a path, in an order that can be taken up again at any item."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.saved_mail import Skip
from desktopsync.formats.saved_items import SavedContact
from desktopsync.importers import archives, drive, formats, gunzip, listing, maildirs
from desktopsync.importers.archives import Packed, Room
from desktopsync.importers.entries import Entry, OnDisk, on_disk
from desktopsync.importers.listing import Listed
from desktopsync.importers.steps import (
    DONE,
    NOT_TAKEN,
    Format,
    Found,
    Place,
    Reading,
    Steps,
)
from desktopsync.importers.takeout_parts import is_covered
from desktopsync.importers.unsupported import NESTED, Unsupported, refuse

WHAT_TO_GIVE = msg(
    "Give a Google Takeout, a mail program's folder or export, or a file of mail, events or"
    " contacts. It may be in a zip or tgz archive."
)
_LARGEST_LISTED = 50_000_000
"""A tgz has to be unpacked to be listed."""
_TAKEOUT = Content.MAIL, Content.EVENTS, Content.CONTACTS, Content.FILES


def walk(
    origin: str,
    after: Place,
    besides: Path | None,
    content: Content = Content.MAIL,
    tasks: Collection[Content] = (Content.MAIL,),
    private: Path | None = None,
    parts: Sequence[str] = (),
) -> Steps:
    """What it holds of one `content`, from `after` on, leaving out the directory `besides`.

    An import has a task for each of `tasks`. The first of them also gets what is for none.
    A packed file that has to be on a disk to be read goes in the copy's `private` directory.
    """
    scratch = str(private / "import.tmp") if private else None
    walker = _Walker(content, {content, *tasks}, scratch)
    files = sorted(listing.listed(on_disk(origin), besides), key=_key)
    whole = sum(file.entry.size for file in files) or 1
    done = 0
    for file in files:
        entry = file.entry
        if (key := _key(file)) >= after.source:
            start = Place(key, f"{entry.size}.{entry.modified_at}")
            if (after.source, after.stamp) == (key, start.stamp):
                start = after
            for place, share, found in walker.steps(file, start, Room(entry.size)):
                covered = parts and is_covered(found, origin, parts)
                yield place, (done + share * entry.size) / whole, None if covered else found
        done += entry.size


def contents(origin: str, besides: Path | None = None) -> set[Content]:
    """What it seems to hold. That is quick to learn, and an import may then find less."""
    found: set[Content] = set()
    for file in listing.listed(on_disk(origin), besides):
        found.update(_contents(file, Room(file.entry.size)))
    return found


def _contents(file: Listed, room: Room, is_inside: bool = False) -> Iterator[Content]:
    name, folder = file.entry.name, file.entry.parent
    if not file.in_drive and (name.endswith((".eml", ".emlx")) or maildirs.is_part(folder)):
        yield Content.MAIL  # they may be too many to open
        return
    with suppress(*archives.DAMAGE), ExitStack() as closing:
        closing.callback(file.entry.release)
        entry, format = (file.entry, None) if file.skip else _identify(file, room, closing)
        if format:
            holds = format.holds if isinstance(entry, OnDisk) else None
            yield from holds(entry, None) if holds else format.contents
        elif file.skip or is_inside or not archives.is_archive(entry):
            return
        elif entry is not file.entry and entry.size > _LARGEST_LISTED:
            yield from _TAKEOUT
        else:
            top, work = archives.opened(entry, room, closing)
            for _ in work:
                pass
            for member in listing.unpacked(top, file):
                yield from _contents(member, room, True)


def _key(file: Listed) -> bytes:
    """Reading a message in a mail program moves it from `new` to `cur`, but not in this order."""
    folder = file.entry.parent
    if folder and folder.name == "new" and maildirs.is_part(folder):
        return os.fsencode(f"{folder.where[:-3]}cur{os.sep}{file.entry.name}")
    return os.fsencode(file.entry.where)


def _identify(file: Listed, room: Room, closing: ExitStack) -> tuple[Entry, Format | None]:
    """The file, or what it holds if it is gzipped, and its format."""
    entry = file.entry
    if entry.is_folder:
        entry.open()  # says why it could not be listed
    if file.in_drive:
        return entry, drive.FORMAT
    refuse(entry)
    if entry.start.startswith(gunzip.MAGIC):
        refuse(entry := archives.gunzipped(entry, room, closing))
    return entry, next((one for one in formats.BY_CONTENT if one.claims(entry)), None)


def _skip(error: BaseException, where: str) -> Skip:
    if isinstance(error, Unsupported):
        return Skip(saved_mail.UNSUPPORTED, where, error.args[0])
    return Skip(saved_mail.UNREADABLE, where, msg("{reason}.", reason=archives.reason(error)))


class _Walker:
    def __init__(self, content: Content, tasks: set[Content], scratch: str | None) -> None:
        self._content = content
        self._tasks = tasks
        self._scratch = scratch
        self._takes_rest = content == next(one for one in Content if one in tasks)

    def steps(self, file: Listed, start: Place, room: Room) -> Steps:
        """Of a file on the disk or in an archive."""
        is_inside = isinstance(file.entry, Packed)
        if start.offset == DONE and not start.name and (is_inside or not start.member):
            return
        skip = file.skip
        try:
            with ExitStack() as closing:
                closing.callback(file.entry.release)
                if not skip:
                    entry, format = _identify(file, room, closing)
                    if format:
                        yield from self._read(entry, format, file.folder, start)
                    elif not archives.is_archive(entry):
                        is_empty = not entry.start.strip() and len(entry.start) >= entry.size
                        skip = Skip(
                            saved_mail.EMPTY if is_empty else saved_mail.NOT_MAIL, entry.where
                        )
                    elif not is_inside:
                        top, work = archives.opened(entry, room, closing)
                        yield from ((None, 0, None) for _ in work)
                        yield from self._members(listing.unpacked(top, file), start, room)
                    elif entry.name.lower().endswith((".zip", ".tgz", ".tar")):
                        raise Unsupported(NESTED)
                    else:
                        skip = Skip(saved_mail.NOT_MAIL, entry.where)
        except archives.DAMAGE as error:
            skip = _skip(error, file.entry.where)
        if skip and self._takes_rest:
            member = start.member if is_inside else 0
            yield Place(start.source, start.stamp, member, DONE), 1, skip

    def _members(self, listed: Iterator[Listed], after: Place, room: Room) -> Steps:
        files = sorted(listed, key=lambda file: getattr(file.entry, "number", 0))
        whole = sum(file.entry.size for file in files) or 1
        done = 0
        for number, file in enumerate(files, 1):
            size = file.entry.size
            if number >= after.member:
                start = (
                    after if number == after.member else Place(after.source, after.stamp, number)
                )
                for place, share, found in self.steps(file, start, room):
                    yield place, (done + share * size) / whole, found
                if number % 100 == 0:
                    yield None, (done + size) / whole, None
            done += size

    def _read(self, entry: Entry, format: Format, folder: tuple[str, ...], start: Place) -> Steps:
        contents = [
            one
            for one in format.contents
            if one == self._content or (self._takes_rest and one not in self._tasks)
        ]
        names = [one.value.encode() for one in contents]
        first = names.index(start.name) if start.name in names else 0
        for content, name in zip(contents[first:], names[first:], strict=True):
            if (offset := start.offset if name == start.name else 0) == DONE:
                continue
            at = Reading(content, offset, folder, listing.own_folder(entry, folder), self._scratch)
            has_begun = bool(offset)
            try:
                if isinstance(entry, Packed) and (
                    content in self._tasks or content != Content.FILES
                ):
                    yield from ((None, 0, None) for _ in entry.check())
                for end, share, found in format.read(entry, at):
                    has_begun = has_begun or bool(found)
                    place = (
                        None
                        if end is None
                        else Place(start.source, start.stamp, start.member, end, name)
                    )
                    if isinstance(found, SavedContact):
                        found = replace(found, saved_at=entry.modified_at)
                    yield place, share, self._taken(found, content)
            except archives.DAMAGE as error:
                # A file that cannot be opened fails alike for each content, and counts once.
                if has_begun or content == format.contents[0]:
                    place = Place(start.source, start.stamp, start.member, DONE, name)
                    yield place, 1, _skip(error, entry.where)

    def _taken(self, found: Found, content: Content) -> Found:
        if found is None or isinstance(found, Skip):
            return found
        if content not in self._tasks:
            why = msg("Import it into a new archive, which takes everything.")
            return Skip(NOT_TAKEN, found.where, why)
        return found
