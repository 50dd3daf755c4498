"""Gmail shows each label as a folder. All Mail, Trash and Spam hold every message once."""

import functools
import re
import zlib
from collections.abc import Callable
from urllib.parse import quote_from_bytes, unquote_to_bytes

from msgspec.structs import replace

from desktopsync.connectors.imap.bins import ROLES
from desktopsync.connectors.imap.syntax import QUOTED, quotable, quote, tags, unquote
from desktopsync.core.messages import msg
from desktopsync.core.model import DRAFT, Collection, Tags
from desktopsync.formats.mail.folder_names import decode_name

_ALL = b"\\all"
_STORES = {_ALL: "Archive", b"\\trash": "Trash", b"\\junk": "Spam"}
_TITLES = _STORES | {_ALL: "All Mail"}
_VIEWS = {b"\\drafts", b"\\sent", b"\\flagged", b"\\important"}
_ROUTES = (("DRAFT", "Drafts"), ("INBOX", "Inbox"), ("SENT", "Sent"))
_SYSTEM = {
    b"\\inbox": ("INBOX",),
    b"\\sent": ("SENT",),
    b"\\draft": ("DRAFT", DRAFT),
    b"\\important": ("IMPORTANT",),
    b"\\starred": (),  # it is a flag too
}
_WORDS = {found[0]: word.title() for word, found in _SYSTEM.items() if found} | {"SPAM": b"\\Spam"}
_PREFIX = "label:"
_LABEL = re.compile(rb'%b|[^ "]+' % QUOTED, re.S)


def layout(
    folders: dict[bytes, Collection],
    attributes: dict[bytes, set[bytes]],
    selects: Callable[[str], bool],
) -> dict[bytes, Collection]:
    """The three stores. While All Mail is hidden, the labels' folders stand in for it."""
    hidden = [role for role in _STORES if not any(role in said for said in attributes.values())]
    plain = {name: replace(folder, gathers=False) for name, folder in folders.items()}
    found = (plain if _ALL in hidden else {}) | _stores(attributes)
    missed = [_TITLES[role] for role in hidden if selects(_STORES[role])]
    if missed or _ALL in hidden:  # what leaves a folder may have gone to the hidden one
        found = {name: replace(folder, keeps_absent=True) for name, folder in found.items()}
    chosen = [name for name, folder in found.items() if selects(folder.name)]
    if missed and chosen:
        shortfall = msg(
            "Gmail hides {folders} from IMAP, so mail that is only there is left out. In Gmail's "
            "settings, under Labels, choose Show in IMAP.",
            folders=" and ".join(missed),
        )
        found[chosen[0]] = replace(found[chosen[0]], shortfall=shortfall)
    return found


def _stores(attributes: dict[bytes, set[bytes]]) -> dict[bytes, Collection]:
    """From every folder's attributes, as the names follow the account's language."""
    names = {found[0]: found[0] for found in _SYSTEM.values() if found}
    roles: dict[bytes, bytes] = {}
    for name, said in attributes.items():
        if role := said & _STORES.keys():
            roles[name] = min(role)
        elif name != b"INBOX" and not said & _VIEWS:
            names[_tag(name)] = decode_name(name)
    return {
        name: Collection(
            name.decode("latin-1"),
            (_STORES[role],),
            routes=_ROUTES if role == _ALL else (),
            tag_names=names,
            bin=ROLES.get(role, ""),
        )
        for name, role in roles.items()
    }


def naming(folder: Collection) -> int:
    """Changes when a label is renamed, which need not count as a change to its messages."""
    return zlib.crc32(" ".join(sorted(folder.tag_names)).encode())


@functools.lru_cache(maxsize=256)
def labelled(flags: bytes, labels: bytes) -> Tags:
    names = map(unquote, _LABEL.findall(labels))
    return tags(flags).union(*(_SYSTEM.get(name.lower(), [_tag(name)]) for name in names))


def word(tag: str) -> bytes | None:
    """A tag as X-GM-LABELS takes it. None if it is no label."""
    if tag.startswith(_PREFIX) and quotable(name := unquote_to_bytes(tag.removeprefix(_PREFIX))):
        return quote(name)
    return _WORDS.get(tag)


def _tag(name: bytes) -> str:
    return f"{_PREFIX}{quote_from_bytes(name)}"
