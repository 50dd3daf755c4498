"""The account that is added beside a mail account, as every client names it."""

import os
from typing import Any

from desktopsync.core.registry import ALLOWED_HOSTS
from desktopsync.core.status import Offer
from desktopsync.ipc.calling import StrPath, absolute
from desktopsync.text.language import shown

_LONGEST_STEM = 48


def beside_mail(
    offer: Offer, name: str, folder: StrPath | None, ca_file: StrPath | None
) -> dict[str, Any]:
    """The arguments of `begin_add`, from the mail account's. They allow its `hosts`.

    Two-way sync is not carried over: writing is asked for one service at a time.
    """
    suffix = shown(offer.suffix)
    place = absolute(folder)
    options: dict[str, Any] = {
        "kind": offer.kind,
        "name": f"{name.strip()[:_LONGEST_STEM]} {suffix}",
        "folder": place and f"{place} {suffix}",
    }
    if ca_file and offer.hosts:  # a preset's certificate is a public one
        options["ca_file"] = os.fspath(ca_file)
    return options | offer.options | {ALLOWED_HOSTS: offer.hosts}
