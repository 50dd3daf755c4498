"""Bytes as text, whether or not they name their encoding, and whether or not they do so truly."""

import re
from contextlib import suppress

from fast_mail_parser import parse_email

_LABEL = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE | re.ASCII)
_SAYS_NOTHING = re.compile(r"(us-?)?ascii|ansi_x3.*|", re.IGNORECASE)
_DOUBLE_BYTE = re.compile(r"gb|big5|jis|euc|ks_?c|9[345]\d|31j", re.IGNORECASE)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def label_in(content_type: str) -> str:
    return found[1].lower() if (found := _LABEL.search(content_type)) else ""


def decoded(data: bytes, label: str = "") -> str:
    """Bytes that make sound UTF-8 are that. Then the label counts, and last a guess."""
    try:
        text = data.decode().removeprefix("\ufeff")
    except UnicodeError:
        pass
    else:
        if text.isascii():
            # Seven bits also carry ISO 2022, UTF-7, HZ and UTF-16.
            if not ("\x1b" in text or "\0" in text or label.endswith(("-7", "-2312"))):
                return text
        elif not _DOUBLE_BYTE.search(label) or max(text) >= "\u0800":  # 学校 in GBK is "ѧУ"
            return text
    if not _SAYS_NOTHING.fullmatch(label) and (text := _as_labelled(data, label)):
        # A few bad bytes are damage, and many are a wrong label.
        bad = text.count("\ufffd")
        if not bad or 3 * bad < len(_NOT_ASCII.findall(text)):
            return text
    import chardet

    return data.decode(chardet.detect(data, prefer_superset=True)["encoding"] or "utf-8", "replace")


def _as_labelled(data: bytes, label: str) -> str:
    """The mail parser has the web's encodings, and Python has Windows' names for them."""
    data = data.replace(b"\x1b(B\x1b$", b"\x1b$")  # where two pieces of ISO-2022-JP meet
    mail = parse_email(f"Content-Type: text/plain; charset={label}\n\n".encode() + data)
    if not any(warning.kind == "charset-fallback" for warning in mail.warnings):
        return "".join(mail.text_plain)
    with suppress(LookupError, ValueError):
        return data.decode(label, "replace").encode(errors="replace").decode()
    return ""
