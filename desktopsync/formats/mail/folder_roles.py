"""What mail servers and programs call the inbox, the trash and the other special folders."""

import unicodedata
from collections.abc import Iterable

Names = tuple[str, ...]

INBOX = "Inbox"
SENT = "Sent"
DRAFTS = "Drafts"
TRASH = "Trash"
SPAM = "Spam"
ARCHIVE = "Archive"
_USUAL = {
    INBOX: "inbox",
    SENT: "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte"
    "|envoyés|messages envoyés|éléments envoyés|enviados|elementos enviados|posta inviata"
    "|отправленные|送信済み|送信済みメール|已发送|已发送邮件|已发邮件|寄件備份"
    "|寄件匣|보낸편지함|보낸 편지함"
    "|itens enviados|inviata|verzonden|verzonden items|verzonden berichten|wysłane|skickat|sendt"
    "|odeslaná pošta|odeslané",
    DRAFTS: "drafts|draft|entwürfe|brouillons|borradores|rascunhos|bozze|черновики"
    "|下書き|草稿|草稿箱|임시보관함|임시 보관함|concepten|wersje robocze|kopie robocze|utkast"
    "|koncepty",
    TRASH: "trash|bin|deleted|deleted items|deleted messages|papierkorb|gelöschte elemente"
    "|corbeille|papelera|lixeira|cestino|корзина|ゴミ箱|已删除|已删除邮件|垃圾桶|刪除的郵件"
    "|휴지통|지운 편지함|gelöschte objekte|éléments supprimés|elementos eliminados|itens excluídos"
    "|posta eliminata|prullenbak|verwijderde items|kosz|papperskorg|удаленные|削除済みアイテム"
    "|koš",
    SPAM: "spam|junk|junk email|junk e-mail|bulk|bulk mail|спам|迷惑メール|垃圾邮件"
    "|垃圾郵件|스팸함|junk-e-mail|spamverdacht|courrier indésirable|correo no deseado"
    "|posta indesiderata|lixo eletrônico|ongewenste e-mail|skräppost",
    ARCHIVE: "archive|archives|archiv|all mail|alle nachrichten|归档|所有邮件",
}
_ROLES = {name: role for role, names in _USUAL.items() for name in names.split("|")}
_WRAPPERS = (), ("inbox",), ("[gmail]",), ("[google mail]",)


def role_of(path: Names) -> str | None:
    *above, name = map(_folded, path)
    return _ROLES.get(name) if tuple(above) in _WRAPPERS else None


def roles_among(folders: Iterable[Names]) -> dict[Names, str]:
    """One folder for each: beside Trash, a folder called Deleted is the person's own."""
    order = list(_ROLES)
    found = [(order.index(_folded(f[-1])), f, role) for f in folders if (role := role_of(f))]
    best = {role: folder for _, folder, role in sorted(found, reverse=True)}
    return {folder: role for role, folder in best.items()}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())
