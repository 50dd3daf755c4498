"""What a saved message itself shows of damage that has left its size the same."""

import base64
import hashlib
import re
from enum import Enum, auto

from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, header_of

_SIGNATURE = re.compile(rb"^dkim-signature:(.*(?:\n[ \t].*)*)", re.I | re.M)
_MOST_SIGNATURES = 4
_HASHES = {b"sha256": hashlib.sha256, b"sha1": hashlib.sha1}


class BodyVerdict(Enum):
    DAMAGED = auto()
    """A wrong verdict costs a download."""
    UNKNOWN = auto()
    SIGNED = auto()
    """All of it is as its sender signed it."""


def check_body(content: bytes) -> BodyVerdict:
    """A crash can leave zeros, which mail hardly ever has. Most mail has a hash of its body, in
    its DKIM signature (RFC 6376)."""
    if b"\0" in content:
        return BodyVerdict.DAMAGED
    header = header_of(content[:LONGEST_HEADER])
    signatures, body = _SIGNATURE.findall(header)[:_MOST_SIGNATURES], content[len(header) :]
    verdicts = [_against(each, body) for each in signatures]
    return max(verdicts, key=lambda verdict: verdict.value, default=BodyVerdict.UNKNOWN)


def _against(signature: bytes, body: bytes) -> BodyVerdict:
    tags = dict(tag.partition(b"=")[::2] for tag in b"".join(signature.split()).split(b";"))
    if relaxed := tags.get(b"c", b"").endswith(b"/relaxed"):
        body = body.replace(b"\t", b" ")
        while b"  " in body:
            body = body.replace(b"  ", b" ")
        body = (body + b"\r\n").replace(b" \r\n", b"\r\n")
    body = body.rstrip(b"\r\n")
    body += b"\r\n" if body or not relaxed else b""
    if (length := tags.get(b"l", b""))[:12].isdigit():  # what follows is not signed
        body = body[: int(length[:12])]
    hashed = _HASHES.get(tags.get(b"a", b"").rpartition(b"-")[2], hashlib.sha256)(body)
    if tags.get(b"bh") not in (None, base64.b64encode(hashed.digest())):
        return BodyVerdict.DAMAGED
    return BodyVerdict.SIGNED if b"bh" in tags and not length else BodyVerdict.UNKNOWN
