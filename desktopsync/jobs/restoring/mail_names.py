"""What mail folders and labels are called, and what to call them where that cannot be."""

import re
from collections.abc import Iterable, Iterator

from desktopsync.formats.mail.folder_names import encode_name
from desktopsync.jobs.restoring.restorer import SUFFIX
from desktopsync.mirror.names import folded

Names = tuple[str, ...]

INBOX, SENT, DRAFTS, TRASH, SPAM, ARCHIVE = "Inbox", "Sent", "Drafts", "Trash", "Spam", "Archive"
_USUAL = {
    INBOX: "inbox",
    SENT: "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte"
    "|envoyés|messages envoyés|éléments envoyés|enviados|elementos enviados|posta inviata"
    "|отправленные|送信済み|送信済みメール|已发送|已发送邮件|已发邮件",
    DRAFTS: "drafts|draft|entwürfe|brouillons|borradores|rascunhos|bozze|черновики"
    "|下書き|草稿|草稿箱",
    TRASH: "trash|bin|deleted|deleted items|deleted messages|papierkorb|gelöschte elemente"
    "|corbeille|papelera|lixeira|cestino|корзина|ゴミ箱|已删除|已删除邮件",
    SPAM: "spam|junk|junk email|junk e-mail|bulk|bulk mail|спам|迷惑メール|垃圾邮件",
    ARCHIVE: "archive|archives|archiv|all mail|alle nachrichten|归档|所有邮件",
}
_ROLES = {name: role for role, names in _USUAL.items() for name in names.split("|")}
_WRAPPERS = (), ("inbox",), ("[gmail]",), ("[google mail]",)
_RESERVED = re.compile(
    "muted|starred|important|unread|read|chats?|snoozed|scheduled|outbox|category_.*|\\^.*"
    "|posteingang|wichtig|markiert|boîte de réception|recibidos|destacados|importantes?"
    "|входящие|受信トレイ|重要|收件箱|已加星标"
)
_LONGEST = 200  # Gmail takes 225 characters, and many servers a name of 255 bytes
_NO_KEYWORD = re.compile(r"[^!#$&'+-\[^-z|}~]")


def role_of(path: Names) -> str | None:
    *above, name = map(folded, path)
    return _ROLES.get(name) if tuple(above) in _WRAPPERS else None


def roles_among(folders: Iterable[Names]) -> dict[Names, str]:
    """One folder for each: beside Trash, a folder called Deleted is the person's own."""
    found = [(list(_ROLES).index(folded(f[-1])), f, role) for f in folders if (role := role_of(f))]
    best = {role: folder for _, folder, role in sorted(found, reverse=True)}
    return {folder: role for role, folder in best.items()}


def spellings(path: Names, delimiter: str, *, label: bool) -> Iterator[Names]:
    """The best first. A server may refuse a name for reasons that it alone knows."""
    plain, dotless = _without(delimiter, path), _without(f"{delimiter}./", path)
    if label and (role_of(plain) or _RESERVED.fullmatch(folded("/".join(plain)))):
        plain = dotless = (*plain[:-1], plain[-1] + SUFFIX)
    flat = " - ".join(dotless)
    short = re.sub(r"[^\w -]", "-", flat)[:40].strip()
    others = [(*plain[:-1], plain[-1] + SUFFIX)] if label else [dotless, (flat,)]
    fitting = (name for name in (plain, *others) if len("/".join(name)) <= _LONGEST)
    yield from dict.fromkeys([*fitting, (short + SUFFIX,)])


def keyword(label: str) -> str:
    """Other scripts are written as in folders' names, which is how Thunderbird does it."""
    return _NO_KEYWORD.sub("_", label if label.isascii() else encode_name(label).decode())[:50]


def _without(marks: str, path: Names) -> Names:
    return tuple(re.sub(f"[\0-\37{re.escape(marks)}]", "-", name).strip() or "-" for name in path)
