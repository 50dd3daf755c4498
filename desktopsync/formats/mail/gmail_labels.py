"""Gmail's labels as Google Takeout spells them, which is in the language of the account."""

import re
from collections.abc import Iterable
from functools import lru_cache

from desktopsync.core.messages import msg
from desktopsync.core.model import DRAFT, FLAGGED, FORWARDED, SEEN, Tags
from desktopsync.formats.mail.headers import decoded_words
from desktopsync.formats.mail.saved_mail import IN_DOUBT, Remark

_MEANINGS = (
    *("INBOX", "SENT", "DRAFT", "SPAM", "TRASH", "STARRED", "IMPORTANT", "UNREAD"),
    *("OPENED", "ARCHIVED"),  # these two only say that another label is absent
)
_SPELLINGS = (
    "inbox,sent,drafts|draft,spam,trash|bin,starred,important,unread,opened,archived",
    "posteingang,gesendet,entwürfe|entwurf,spam,papierkorb,markiert,wichtig,ungelesen,geöffnet,"
    "archiviert",
    "boîte de réception,envoyé|envoyés|messages envoyés,brouillons|brouillon,spam,corbeille,"
    "favoris|suivis|messages suivis,important|importants,non lus|non lu,ouvert|ouverts,"
    "archivé|archivés|messages archivés",
    "recibidos,enviado|enviados,borradores|borrador,spam,papelera,destacado|destacados,"
    "importante|importantes,no leído|no leídos,abierto|abiertos,archivado|archivados",
    "posta in arrivo,inviati|posta inviata,bozze,spam,cestino,speciali,importante|importanti,"
    "da leggere|non letti,aperto|aperti,archiviato|archiviati",
    "caixa de entrada,enviado|enviados,rascunhos,spam,lixeira|lixo,com estrela,importante,"
    "não lida|não lidas,aberto|aberta|abertas,arquivado|arquivada|arquivadas",
    "inbox|postvak in,verzonden,concepten,spam,prullenbak,met ster,belangrijk,ongelezen,geopend,"
    "gearchiveerd",
    "входящие,отправленные,черновики,спам,корзина,помеченные,важные|важное,непрочитанные,"
    "открытые|просмотренные,архивированные",
    "收件箱,已发送|已发邮件,草稿,垃圾邮件,已删除邮件|回收站,已加星标,重要|重要邮件,未读,已打开,已归档",
    "收件匣,寄件備份|已傳送,草稿,垃圾郵件,垃圾桶,已加星號,重要|重要郵件,未讀取|未讀,已開啟,已封存",
    "受信トレイ,送信済み,下書き,迷惑メール,ゴミ箱,スター付き,重要,未読,開封済み,アーカイブ済み",
    "받은편지함,보낸편지함,임시보관함,스팸함,휴지통,별표편지함,중요|중요편지함,읽지않음|읽지 않음,"
    "열림,보관됨|보관처리됨",
    "doručené|doručená pošta,odesláno|odeslané|odeslaná pošta,koncepty|koncept,spam,koš,"
    "s hvězdičkou|označené hvězdičkou,důležité,nepřečtené,otevřené|otevřeno,"
    "archivováno|archivované",
    "odebrane,wysłane,wersje robocze,spam,kosz,oznaczone gwiazdką,ważne,nieprzeczytane,otwarte,"
    "zarchiwizowane",
    "inkorgen|inkorg,skickat|skickade,utkast,skräppost,papperskorgen,stjärnmärkt|stjärnmärkta,"
    "viktigt|viktiga,oläst|olästa,öppnat|öppnade,arkiverat|arkiverade",
    "safata d'entrada,enviats,esborranys,correu brossa,paperera,destacats,importants|important,"
    "no llegits,oberts|obert,arxivats|arxivat",
)
_LANGUAGES = [
    {
        word: meaning
        for words, meaning in zip(spelling.split(","), _MEANINGS, strict=True)
        for word in words.split("|")
    }
    for spelling in _SPELLINGS
]
UNKNOWN = -1
"""Of a file whose labels are in none of these languages."""
_SHARED = {"spam", "important", "importante", "utkast", "koncepty", "doručené", "спам"}
"""Languages that are not here have them too."""
_CATEGORY = re.compile(
    r"(?:category|kategorie|kategoria|kategori|catégorie|categor[ií]a|categorie|категория"
    r"|类别|類別|カテゴリ|카테고리)(?:[\s:：_]++|(?<![a-zа-я]))\W?(.+?)\W?"
)
_CATEGORIES = {
    word: f"CATEGORY_{words.partition('|')[0].upper()}"
    for words in (
        "personal|persönlich|personnel|e-mails personnels|personale|pessoal|persoonlijk|osobní",
        "social|soziale netzwerke|réseaux sociaux|sociaal|sociální sítě",
        "promotions|werbung|promociones|promozioni|promoções|reclame|promo akce",
        "updates|benachrichtigungen|mises à jour|notifications|notificaciones|actualizaciones"
        "|aggiornamenti|atualizações|aktualizace",
        "forums|foren|foros|forum|fóruns|fóra",
    )
    for word in words.split("|")
}
_OTHER_CATEGORIES = {"purchases", "travel", "bills", "finance", "reservations"}
_KEYWORDS = {"IMAP_$Forwarded": FORWARDED, "IMAP_Forwarded": FORWARDED}
_PROGRAMS_OWN = re.compile(r"IMAP_(?:\$.*|No[nt]Junk|Junk|JunkRecorded|Forwarded|Redirected)", re.I)
CHAT, CHATS = "CHAT", "Chats"
CHAT_LINE = b"X-Gmail-Labels: Chat\r\n"
"""The first of a file that was made of an old chat. A Takeout marks one with the same words."""
_FOLDERS = {"TRASH": "Trash", "SPAM": "Spam", CHAT: CHATS}
_FOLDERS |= {"DRAFT": "Drafts", "INBOX": "Inbox", "SENT": "Sent"}
ARCHIVE = "Archive"
_NAME = re.compile(r'\s*"((?:[^"]|"")*)"|([^,]+)')
_LONGEST_FIELD = 20_000


def names_in(field: str) -> list[str]:
    """Commas part them, and a name that holds one is quoted."""
    field = field[:_LONGEST_FIELD]
    if "=?" in field:
        field = decoded_words(field)
    names = (quoted.replace('""', '"') or plain.strip() for quoted, plain in _NAME.findall(field))
    return list(filter(None, names))


def language_of(fields: Iterable[str]) -> int:
    """One for all, since a person's own label may be another language's word."""
    names = {name.lower() for field in fields for name in names_in(field)}
    best = max(_LANGUAGES, key=lambda words: len(names & words.keys()))
    known = names & best.keys()
    return _LANGUAGES.index(best) if known - _SHARED or len(known) == len(names) else UNKNOWN


@lru_cache(256)
def read_labels(
    field: str, language: int | None = None
) -> tuple[tuple[str, ...], Tags, frozenset[str], Remark | None]:
    """The folder, flags and labels that a sync of Gmail would give the message.

    `language` is that of the whole file. It counts where the message's own labels tell none.
    """
    names = names_in(field)
    own = language_of([field])
    if language in (None, UNKNOWN) or (
        own != UNKNOWN and _fits(names, own) > _fits(names, language)
    ):
        language = own
    assert language is not None
    words = _LANGUAGES[max(0, language)]
    labels = {words.get(name.lower()) or _label(name, language) for name in names}
    flags = {SEEN: "UNREAD" not in labels, FLAGGED: "STARRED" in labels, DRAFT: "DRAFT" in labels}
    flags |= {flag: True for name, flag in _KEYWORDS.items() if name in names}
    labels -= {"UNREAD", "STARRED", "OPENED", "ARCHIVED", ""}
    folder = next((folder for label, folder in _FOLDERS.items() if label in labels), "")
    remark = None
    if (
        language == UNKNOWN
        and not folder
        and (first := next(filter(labels.__contains__, names), ""))
    ):
        folder = first
        said = msg(
            "Its labels are in a language that DesktopSync does not know, so it is filed under "
            "the first of them. For the usual folders, export again with Google set to English."
        )
        remark = Remark(IN_DOUBT, said)
    path = tuple(filter(None, folder.split("/"))) or (ARCHIVE,)
    return path, frozenset(flag for flag, on in flags.items() if on), frozenset(labels), remark


def _fits(names: list[str], language: int | None) -> int:
    """One word alone may be the person's own label."""
    return max(1, sum(name.lower() in _LANGUAGES[language or 0] for name in names))


def _label(name: str, language: int) -> str:
    """Empty for one that only Gmail or a mail program sees."""
    if _PROGRAMS_OWN.fullmatch(name):
        return ""
    if name.lower() in ("chat", "chats"):  # Gmail lets no label of one's own have these names
        return CHAT
    if category := _CATEGORY.fullmatch(name.lower()):
        if category[1] in _CATEGORIES:
            return _CATEGORIES[category[1]]
        if category[1] in _OTHER_CATEGORIES or (language > 0 and len(category[1]) > 1):
            return ""
    return name.removeprefix("IMAP_")


def folder_as_labels(path: tuple[str, ...]) -> frozenset[str]:
    """Over IMAP, Gmail shows a label as a folder. Not all of its own folders are labels."""
    if path and path[0] in ("[Gmail]", "[Google Mail]"):
        return read_labels(path[-1])[2] - {path[-1]}
    name = "/".join(path)
    return frozenset({"INBOX" if name.lower() == "inbox" else name} - {ARCHIVE, ""})
