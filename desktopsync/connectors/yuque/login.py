"""Checks a token, and finds out whose it is."""

import re

from msgspec.structs import replace

from desktopsync.connectors.yuque.api import whoami
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg


def log_in(draft: YuqueAccount, typed: str, limits: Limits) -> tuple[YuqueAccount, str]:
    token = typed.strip()
    if not re.fullmatch(r"[!-~]{1,1000}", token):
        raise BadInput(
            msg("That is not a Yuque token, so it was not sent."),
            remedy=msg("Copy it again: it is one short run of letters and digits, with no spaces."),
        )
    owner, _ = whoami(draft.host, token, limits)
    return replace(draft, user=owner), token
