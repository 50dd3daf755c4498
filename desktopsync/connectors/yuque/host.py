"""The host of a Yuque account, from an address as people paste it."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg

USUAL_HOST = "https://www.yuque.com"
_LOOPBACK = re.compile(r"localhost|127(\.\d{1,3}){3}|\[::1\]")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,9}|\[[0-9a-f:]{2,39}\]")


def tidy_host(pasted: str) -> str:
    """The origin of any address at Yuque. Messages do not repeat it: it might be the token."""
    text = pasted.strip() or USUAL_HOST
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        name = (url.hostname or "").removesuffix(".")
        name = f"[{name}]" if ":" in name else name
        local = _LOOPBACK.fullmatch(name)
        sound = _NAME.fullmatch(name) and (local or "." in name or "://" in text)
        if sound and "@" not in url.netloc and url.scheme in ("http", "https"):
            if url.scheme == "http" and not local:
                raise BadInput(
                    msg(
                        "The Yuque address starts with http://, which would show the token to "
                        "others."
                    ),
                    remedy=msg("Write https:// instead."),
                )
            usual = url.port in (None, 443 if url.scheme == "https" else 80)
            name = "www.yuque.com" if name == "yuque.com" else name
            return f"{url.scheme}://{name}{'' if usual else f':{url.port}'}"
    raise BadInput(
        msg("That is not the address of a Yuque site."),
        remedy=msg(
            "Paste the address of any of your books, or write it as in {usual_host}",
            usual_host=USUAL_HOST,
        ),
    )
