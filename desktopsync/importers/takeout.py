"""Gmail's labels as Google Takeout spells them, which is in the language of the account."""

import re
from functools import lru_cache

from desktopsync.core.model import DRAFT, FLAGGED, SEEN, Tags
from desktopsync.formats.mail.headers import decoded_words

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
    "archivé|archivés",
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
)
_LANGUAGES = [
    {
        word: meaning
        for words, meaning in zip(spelling.split(","), _MEANINGS, strict=True)
        for word in words.split("|")
    }
    for spelling in _SPELLINGS
]
_CATEGORIES = {
    f"category {name}": f"CATEGORY_{name.upper()}"
    for name in ("personal", "social", "promotions", "updates", "forums")
}
_FOLDERS = {"TRASH": "Trash", "SPAM": "Spam", "DRAFT": "Drafts", "INBOX": "Inbox", "SENT": "Sent"}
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


@lru_cache(256)
def read_labels(field: str) -> tuple[str, Tags, frozenset[str]]:
    """The folder, flags and labels that a sync of Gmail would give the message."""
    names = names_in(field)
    # One language at a time, since a person's own label may be another language's word.
    words = max(_LANGUAGES, key=lambda words: sum(name.lower() in words for name in names))
    labels = {words.get(name.lower()) or _CATEGORIES.get(name.lower(), name) for name in names}
    flags = {SEEN: "UNREAD" not in labels, FLAGGED: "STARRED" in labels, DRAFT: "DRAFT" in labels}
    return (
        next((folder for label, folder in _FOLDERS.items() if label in labels), ARCHIVE),
        frozenset(flag for flag, on in flags.items() if on),
        frozenset(labels - {"UNREAD", "STARRED", "OPENED", "ARCHIVED"}),
    )


def folder_as_labels(path: tuple[str, ...]) -> frozenset[str]:
    """Over IMAP, Gmail shows a label as a folder. Not all of its own folders are labels."""
    if path and path[0] in ("[Gmail]", "[Google Mail]"):
        return read_labels(path[-1])[2] - {path[-1]}
    name = "/".join(path)
    return frozenset({"INBOX" if name.lower() == "inbox" else name} - {ARCHIVE, ""})
