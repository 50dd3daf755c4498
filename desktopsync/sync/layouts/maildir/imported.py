"""Pairs imported mail with the service's, so that it is not downloaded."""

import hashlib
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from desktopsync.core.errors import Transient
from desktopsync.core.model import Claim, Failed, Fetched
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail import letter
from desktopsync.formats.mail.damage import Body, check_body
from desktopsync.formats.mail.letter import Letter
from desktopsync.mirror import maildir
from desktopsync.state.rows import IMPORTED, Item
from desktopsync.sync.layouts.maildir.recognise import heads_of
from desktopsync.sync.layouts.samples import samples

if TYPE_CHECKING:
    from desktopsync.sync.layouts.maildir.copy import MailCopy

_BATCH = 2000
_ID = re.compile(r"g([0-9a-f]+)-[0-9a-f]+(-x)?")
_Pairs = list[tuple[Item, Item, float]]


def id_for(found: Letter, digest: bytes, directory: str) -> str:
    """It is in the file's name, so it carries all that pairing needs through a loss of state."""
    own = hashlib.sha256(digest + directory.encode()).hexdigest()[:16]
    return f"g{found.gmail_id}-{own[:8]}{'-x' * found.doubtful}" if found.gmail_id else own


def pair(source: Source, copy: "MailCopy", keys: list[int]) -> bool:
    """False if it had to give way. Nothing is asked about twice."""
    store, context = copy.store, copy.context
    if source.identifies:
        rounds = _by_id(source, copy, keys)
    elif source.renumbers:
        rounds = _by_header(source, copy, keys)
    else:
        return True
    for compared, pairs in rounds:
        bodies = {twin: check_body(_content(copy, twin)) for _, twin, _ in pairs}
        # A signature covers the body. Only pairing by header has compared the rest.
        proof = Body.SIGNED if not source.identifies else None
        unproved = {twin for twin, body in bodies.items() if body is not proof}
        done = copy.inherit([p for p in pairs if bodies[p[1]] is not Body.DAMAGED], unproved)
        store.outgoing.set(compared, compared=1)
        context.report(Phase.PROCESSING, done=done)
        context.check_halt()
        if context.should_yield():
            return False
    return True


def confirm(source: Source, copy: "MailCopy", keys: list[int]) -> bool:
    """Download a few of the messages that imports stand in for. False if none is due."""
    now, size = copy.context.clock.now(), confirming_size(source)
    items = next(filter(None, (copy.store.doubts.unproved(key, now, size) for key in keys)), None)
    if not items:
        return False
    with samples(copy, source, items) as found:
        fetched = {item: outcome for item, outcome in found if isinstance(outcome, Fetched)}
        differing = [item for item in fetched if fetched[item].body.digest != item.digest]
        copy.mark_confirmed([item for item in fetched if item not in differing])
        copy.set_aside(differing)
        afresh = [(copy.store.item(item.collection, item.id), item) for item in differing]
        copy.receive(source, [(now, fetched[was]) for now, was in afresh if now and not now.name])
    errors = {item: outcome.error for item, outcome in found if isinstance(outcome, Failed)}
    for item in items:
        if (left := copy.store.item(item.collection, item.id)) and left.name == item.name:
            copy.postpone(left, errors.get(item, Transient("It could not be confirmed.")))
    return True


def confirming_size(source: Source) -> int:
    return min(max(source.fetch_size, 20), 200)


def superseded(copy: "MailCopy", fetched: Fetched) -> Item | None:
    """An import of this very message that differs from it, as in its line ends."""
    if fetched.body.size > letter.LARGEST_MESSAGE:
        return None
    imports, content = copy.store.imports, Path(fetched.body.path).read_bytes()
    if own := letter.message_id(letter.header_of(content)):
        for item in imports.starting(f"g{fetched.entry.id.lstrip('0')}-"):
            if letter.message_id(_head(copy, item)[0]) == own:
                return item
    saved = content.replace(b"\r\n", b"\n")
    forms = {letter.restored(saved, added)[0] for added in (letter.BY_SYNCERS, letter.BY_ANY)}
    digests = (hashlib.sha256(form).digest() for form in forms - {content})
    return next((item for digest in digests for item in imports.with_content(digest)), None)


def index_downloads(copy: "MailCopy") -> None:
    """For `is_downloaded`. Each header is read only once."""
    for items in copy.store.imports.without_heads(_BATCH):
        copy.context.check_halt()
        heads = ((item, _head(copy, item)[0]) for item in items)
        copy.store.imports.add_heads([(i.collection, i.id, _print(h)) for i, h in heads if h])


def is_downloaded(copy: "MailCopy", found: Letter) -> bool:
    """Whether the copy has the service's version of this message, which may differ from it."""
    imports, header = copy.store.imports, letter.header_of(found.content[: letter.LONGEST_HEADER])
    if found.gmail_id and (own := letter.message_id(header)):
        for item in imports.downloaded(found.gmail_id):
            intact = hashlib.sha256(content := _content(copy, item)).digest() == item.digest
            if intact and letter.message_id(letter.header_of(content)) == own:
                return True
    return any(
        letter.normal(_content(copy, item)) == letter.normal(found.content)
        for item in imports.with_head(_print(header))
    )


def _by_id(
    source: Source, copy: "MailCopy", keys: list[int]
) -> Iterator[tuple[list[Item], _Pairs]]:
    store = copy.store

    def wanted(id: str) -> Item | None:
        found = (store.item(key, form) for key in keys for form in (id, id.zfill(16)))
        return next((i for i in found if i and i.version is not None and not i.name), None)

    if any(at.paging or not at.cursor for at in store.remote.positions().values()):
        return  # the listing has failed, so an id that it lacks may yet come
    for items in store.imports.uncompared(_BATCH):
        if not _has_backlog(copy, keys):
            return
        # With no id each takes a search, which does not pay for the sake of a few downloads.
        searching = store.local.count_of(IMPORTED) <= 10 * store.remaining(keys, math.inf).items
        claims, idle = {}, []
        for item in items:
            named = _ID.fullmatch(item.id)
            listed = wanted(named[1]) if named else None
            header, size = _head(copy, item) if listed or (searching and not named) else (b"", 0)
            exact = not named or bool(named[2])
            claim = Claim(listed.id if listed else "", letter.message_id(header), size, exact)
            if (claim.id or claim.message_id) and claim not in claims:
                claims[claim] = item
            else:
                idle.append(item)
        yield idle, []
        for answers in source.identify(list(claims)):
            pairs = {
                listed.id: (listed, claims[claim], _arrival(claims[claim]))
                for claim, id in answers.items()
                if id and (listed := wanted(id))
            }
            yield [claims[claim] for claim in answers], list(pairs.values())


def _by_header(
    source: Source, copy: "MailCopy", keys: list[int]
) -> Iterator[tuple[list[Item], _Pairs]]:
    imports = copy.store.imports
    if not _has_backlog(copy, keys):
        return
    for items in imports.uncompared(_BATCH):
        marks = [(mark, item.id) for item in items if (mark := _mark(*_head(copy, item)))]
        with copy.store.transaction():
            imports.mark(marks)
        yield items, []
    for key in keys:
        for items in imports.uncompared_backlog(key, 500):
            by_id, pairs = {item.id: item for item in items}, {}
            for head in heads_of(source, copy.collections[key], items):
                item, mark = by_id[head.id], _mark(head.header, head.size)
                twins = [i for i in imports.marked(mark) if i.id not in pairs] if mark else []
                if twins:
                    home = copy.home(item)
                    twin = max(twins, key=lambda twin: twin.directory == home)
                    pairs[twin.id] = item, twin, head.arrived_at
            yield items, list(pairs.values())


def _has_backlog(copy: "MailCopy", keys: list[int]) -> bool:
    """New arrivals do not wait for pairing."""
    return any(any(copy.store.imports.uncompared_backlog(key, 1)) for key in keys)


def _head(copy: "MailCopy", item: Item) -> tuple[bytes, int]:
    """Its header and its size."""
    with suppress(OSError), open(f"{copy.root}/{item.path}", "rb") as file:
        return letter.header_of(file.read(letter.LONGEST_HEADER)), os.fstat(file.fileno()).st_size
    return b"", 0


def _content(copy: "MailCopy", item: Item) -> bytes:
    with suppress(OSError):
        return Path(copy.root, item.path).read_bytes()
    return b""


def _print(header: bytes) -> bytes:
    return hashlib.sha256(letter.normal(header)).digest()[:8]


def _mark(header: bytes, size: int) -> bytes | None:
    """With no time in it: few programs keep the server's."""
    return hashlib.sha256(b"%d %b" % (size, header)).digest() if letter.message_id(header) else None


def _arrival(item: Item) -> float:
    return parsed.arrived_at if (parsed := maildir.parse(item.name or "")) else 0
