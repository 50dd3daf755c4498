"""Gmail's own labels, and the names that it refuses for a new one."""

import re

from desktopsync.core.codec import Codec

_ACCOUNT = re.compile(r" at (?:Google\Z|\S*(?:gmail|googlemail)\.com)")
_SYSTEM = re.compile(r"INBOX|SENT|DRAFT|TRASH|SPAM|CHAT|IMPORTANT|UNREAD|STARRED|CATEGORY_\w+")
_RESERVED = re.compile(
    "muted|starred|important|unread|read|chats?|snoozed|scheduled|outbox|category_.*|\\^.*"
    "|posteingang|wichtig|markiert|boîte de réception|recibidos|destacados|importantes?"
    "|входящие|受信トレイ|重要|收件箱|已加星标"
)


class GmailCodec(Codec):
    def has_system_labels(self, identity: str) -> bool:
        return bool(_ACCOUNT.search(identity))

    def is_system_label(self, label: str) -> bool:
        return bool(_SYSTEM.fullmatch(label))

    def is_reserved(self, name: str) -> bool:
        return bool(_RESERVED.fullmatch(name))
