"""A feed's address, and where it may lead. No message repeats more of it than the host."""

import hashlib
import re
import unicodedata
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from desktopsync.core.errors import NeedsLogin
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import unfolded
from desktopsync.net.proxy import is_loopback

_LONGEST = 4000
_WRAPPING = " <>()\"'`“”‘’「」"
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63}){1,9}\.?|localhost|[0-9a-f.]*:[0-9a-f:.]+")
_KEY = re.compile(r"[\w-]{12,}")


class Address:
    def __init__(self, pasted: str) -> None:
        parts = _parts(_cleaned(pasted)) if len(pasted) <= _LONGEST else None
        if not parts:
            raise NeedsLogin(
                msg("That is not the address of a calendar's feed."),
                remedy=msg(
                    "Copy it again, and nothing else. It starts with https:// or webcal://."
                ),
            )
        self.host = parts.hostname or ""
        self._is_local = is_loopback(self.host)
        if parts.scheme == "http" and not self._is_local:
            raise NeedsLogin(
                msg("The address starts with http://, which would show it to others."),
                remedy=msg("Write https:// instead."),
            )
        self.text = parts.geturl()
        self.url = parts._replace(scheme="http" if parts.scheme == "http" else "https").geturl()
        self.plain_url = None
        """What to try if there is no TLS, since webcal:// stands for either."""
        if parts.scheme == "webcal" and self._is_local:
            self.plain_url = parts._replace(scheme="http").geturl()
        self._origin = parts
        self._path = self.text.partition(parts.netloc)[2]

    def digest(self, salt: str) -> str:
        return hashlib.sha256(f"{salt} {self.url}".encode()).hexdigest()[:12]

    def redirected(self, url: str, location: str) -> str:
        """Where to ask next. Raises NeedsLogin if that is not safe."""
        to = None
        with suppress(ValueError):
            to = _parts(re.sub(r"(?i)^webcals?:", "https:", urljoin(url, location)))
        is_local = bool(to and is_loopback(to.hostname))
        if not to or (not self._is_local if is_local else to.scheme != "https"):
            raise NeedsLogin(
                msg("{host} redirects to an unsafe address, which was not opened.", host=self.host),
                remedy=msg("Ask for the calendar's present address, and sign in with that."),
            )
        keys = _KEY.findall(path := unquote(self._path)) or [path] * (len(path) > 1)
        if any(key in unquote(to.geturl()) for key in keys) and not self._is_same_site(to):
            raise NeedsLogin(
                msg(
                    "{host} redirects to another site, which would learn the secret address.",
                    host=self.host,
                ),
                remedy=msg("Ask for the calendar's present address, and sign in with that."),
            )
        return to.geturl()

    def removed_from(self, content: bytes) -> bytes:
        """Some feeds name their own address in each event."""
        if len(self._path) < 2 or (path := self._path.encode()) not in unfolded(content):
            return content
        whole = re.escape(self.host.encode()) + rb"(:\d+)?" + re.escape(path) + rb"(?![\w/%-])"
        without, found = re.subn(whole, self.host.encode() + b"/", unfolded(content))
        return without if found else content

    def _is_same_site(self, to: SplitResult) -> bool:
        """iCloud, for one, passes a request on to another of its numbered hosts."""
        if self._is_local or not self.host.rpartition(".")[2].isalpha():
            return (to.hostname, to.port) == (self.host, self._origin.port)
        from publicsuffixlist import PublicSuffixList  # slow to load, and seldom needed

        site = PublicSuffixList().privatesuffix(self.host) or self.host
        return f".{to.hostname}".endswith(f".{site}")


def _cleaned(pasted: str) -> str:
    """Mail wraps a long address, and puts brackets and invisible marks around it."""
    text = "".join(each for each in pasted if unicodedata.category(each) != "Cf")
    if unicodedata.normalize("NFKC", text.strip()[:1]) != text.strip()[:1] or "：／／" in text:
        text = unicodedata.normalize("NFKC", text)
    text = "".join(line.strip() for line in text.splitlines()).strip(_WRAPPING)
    if text.count("://") > 1 and "?" not in text:
        return ""
    return text.replace("&amp;", "&") if "://" in text else f"https://{text}"


def _parts(text: str) -> SplitResult | None:
    with suppress(ValueError):
        parts = urlsplit(text)._replace(fragment="")
        known = parts.scheme in ("https", "http", "webcal", "webcals")
        is_mail = "@" in parts.netloc and not parts.password
        sound = _HOST.fullmatch(parts.hostname or "") and parts.port != 0 and text.isprintable()
        if known and sound and not is_mail:
            return parts
    return None
