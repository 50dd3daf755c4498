"""A message as a mail program shows it. The index, the reader and exports all start here.

Nothing here bounds time or memory, so call it in one of the `workers`.
"""

import re
from collections.abc import Iterable, Iterator
from html import escape
from urllib.parse import unquote

from msgspec.structs import astuple

from desktopsync.core.messages import Wording, msg
from desktopsync.formats.charsets import decoded, label_in
from desktopsync.formats.mail.headers import Headers, as_sent, read_headers
from desktopsync.formats.mail.parts import Part, parts_of
from desktopsync.formats.mail.wrappers import signed_content, winmail_parts

Attachment = Part

_DEEPEST_WRAPPER = 4
_TNEF = ("application/ms-tnef", "application/vnd.ms-tnef")
_SMIME = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_SIGNATURES = (
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
    "application/pgp-signature",
)
_FLOWED = re.compile(r'format\s*=\s*"?flowed', re.IGNORECASE)
_DELETE_SPACE = re.compile(r'delsp\s*=\s*"?yes', re.IGNORECASE)
_CID = re.compile(r"""cid:([^\s"'<>)]+)""", re.IGNORECASE)


class Mail(Headers):
    plain: str = ""
    html: str = ""
    """If there is any, it is the whole body: plain parts that stand beside it are in it too."""
    attachments: list[Attachment] = []  # noqa: RUF012
    """With the pictures of the body. The same bytes always give the same order."""
    problem: Wording = ""

    @property
    def pictures(self) -> dict[str, Attachment]:
        return {part.content_id: part for part in self.attachments if part.content_id}

    @property
    def files(self) -> list[Attachment]:
        """The attachments that the HTML does not show as pictures."""
        shown = set(map(unquote, _CID.findall(self.html))) if self.pictures else set()
        return [
            part
            for part in self.attachments
            if part.content_id not in shown
            or not part.type.startswith(("image/", "application/octet-stream"))
        ]


def parse_mail(data: bytes) -> Mail:
    """A damaged or encrypted message gives what it can, and its `problem`."""
    if not (data := as_sent(data)):
        return Mail(problem=msg("It is empty."))
    mail = Mail(*astuple(read_headers(data)))
    _fill(mail, _parts(mail, data))
    return mail


def parse_winmail(data: bytes) -> Mail:
    """A winmail.dat that was saved alone."""
    _fill(mail := Mail(), winmail_parts(data))
    return mail


def _parts(mail: Mail, data: bytes) -> list[Part]:
    parts, damaged = parts_of(data)
    if damaged:
        mail.problem = _damaged()
    return parts


def _fill(mail: Mail, parts: Iterable[Part]) -> None:
    bodies: list[tuple[Part, str]] = []
    has_html = False
    for part in _unwrapped(mail, parts, 0):
        if part.in_body:
            text = _text(part)
            if not (part.in_winmail and _repeats(part, text, bodies)):
                bodies.append((part, text))
            has_html |= part.type == "text/html" and bool(text.strip())
        elif not part.name and part.type == "message/rfc822":
            part.name = f"{read_headers(part.read()).subject[:100] or 'message'}.eml"
        if part.name or not part.in_body:
            mail.attachments.append(part)
    mail.plain = "\n".join([text for part, text in bodies if part.type == "text/plain"]).strip()
    if has_html:
        outlooks = any(part.in_winmail and part.type == "text/html" for part, _ in bodies)
        mail.html = "\n".join(
            text if part.type == "text/html" else _as_html(text)
            for part, text in bodies
            if part.type == "text/html" or not (part.alternative or outlooks)
        )
    if mail.plain.startswith("-----BEGIN PGP MESSAGE-----"):
        mail.problem = encrypted()


def _repeats(part: Part, text: str, bodies: list[tuple[Part, str]]) -> bool:
    """Outlook mostly sends its body twice, once outside winmail.dat."""
    known = {word for other, said in bodies if other.type == part.type for word in said.split()}
    return known.issuperset(text.split())


def _unwrapped(mail: Mail, parts: Iterable[Part], depth: int) -> Iterator[Part]:
    """A wrapper that cannot be opened stays as an attachment, for another program to try."""
    for part in parts:
        if part.in_body:
            yield part
        elif (inner := _inside(mail, part, depth)) is not None:
            yield from _unwrapped(mail, inner, depth + 1)
        else:
            yield part


def _inside(mail: Mail, part: Part, depth: int) -> list[Part] | None:
    name = part.name.lower()
    if part.type in _SIGNATURES and name in ("", "smime.p7s", "signature.asc"):
        return []
    if part.type == "application/pgp-encrypted":
        mail.problem = encrypted()
    winmail = part.type in _TNEF or name == "winmail.dat"
    if not (winmail or name == "smime.p7m" or (part.type in _SMIME and not name)):
        return None
    if depth >= _DEEPEST_WRAPPER:
        mail.problem = _damaged()
        return None
    try:
        if winmail:
            return list(winmail_parts(part.read()))
        if (content := signed_content(part.read())) is not None:
            return _parts(mail, content)
        mail.problem = encrypted()
    except Exception:  # each library has its own ways to fail on a damaged file
        mail.problem = _damaged()
    return None


def _text(part: Part) -> str:
    text = decoded(part.read(), label_in(part.content_type))
    if part.type == "text/html":
        return text
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if _FLOWED.search(part.content_type):
        import formatflowed

        lines = formatflowed.decode(
            text.replace("\n", "\r\n").encode(),
            character_set="utf-8",
            delete_space=bool(_DELETE_SPACE.search(part.content_type)),
        )
        return "\n".join(
            f"{'>' * depth} {line}" if (depth := about.get("quotedepth")) else line
            for about, line in lines
        )
    return text


def _as_html(text: str) -> str:
    return "<div>" + escape(text.strip()).replace("\n", "<br>") + "</div>"


def _damaged() -> str:
    return msg("It is damaged, so some of its text may be missing.")


def encrypted() -> str:
    return msg("It is encrypted. Open it in a mail program that has your key.")
