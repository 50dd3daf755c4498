"""What Outlook's winmail.dat and an S/MIME signature hold. Libraries load when first needed."""

import mimetypes
from collections.abc import Iterator
from functools import partial

from desktopsync.formats.charsets import decoded
from desktopsync.formats.mail.headers import header_text
from desktopsync.formats.mail.parts import Part

_CONTENT_ID = 0x3712


def signed_content(data: bytes) -> bytes | None:
    """None if it is encrypted. The signature is not checked."""
    from asn1crypto.cms import ContentInfo

    info = ContentInfo.load(data)
    if info["content_type"].native != "signed_data":
        return None
    return bytes(info["content"]["encap_content_info"]["content"].native)


def winmail_parts(data: bytes) -> Iterator[Part]:
    from tnefparse import TNEF

    tnef = TNEF(data, do_checksum=False)

    def text(value: str | bytes) -> str:
        label = tnef.codepage or ""
        return value.rstrip("\0") if isinstance(value, str) else decoded(value.rstrip(b"\0"), label)

    bodies = {"text/plain": text(tnef.body or ""), "text/html": text(tnef.htmlbody or "")}
    if not any(bodies.values()) and (rtf := tnef.rtfbody):
        from desktopsync.formats.rtf import rtf_text

        bodies["text/plain"] = rtf_text(rtf)
    for kind, body in bodies.items():
        if body:
            read = partial(body.encode, errors="replace")
            yield Part("", kind, read, in_body=True, alternative=True, in_winmail=True)
    for file in tnef.attachments:
        try:
            name = header_text(text(file.long_filename()))
        except UnicodeDecodeError as error:  # the library takes every short name for UTF-8
            name = header_text(text(error.object))
        if hasattr(file, "embed"):  # an attached message, in the same format
            name += ".tnef"
        kind = mimetypes.guess_type("a." + name.rpartition(".")[2])[0] or "application/octet-stream"
        ids = (text(each.data) for each in file.mapi_attrs if each.name == _CONTENT_ID)
        yield Part(name, kind, partial(bytes, file.data), next(ids, ""))
