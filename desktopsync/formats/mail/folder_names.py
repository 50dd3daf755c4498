"""Folder names in IMAP's form of UTF-7 (RFC 3501, 5.1.3), which Maildir programs use too."""

import base64
import re


def encode_name(name: str) -> bytes:
    """To modified UTF-7."""

    def shifted(run: re.Match[str]) -> str:
        return f"&{base64.b64encode(run[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return re.sub(r"[^ -~]+", shifted, name.replace("&", "&-")).encode()


def decode_name(name: bytes) -> str:
    """From modified UTF-7. What only looks like it, as in "R&D-2020", stays as it is."""

    def shifted(run: re.Match[str]) -> str:
        try:
            return base64.b64decode(run[1] + "==", "+,").decode("utf-16-be") or "&"
        except ValueError:
            return run[0]

    return re.sub(r"&([A-Za-z0-9+,]*)-", shifted, name.decode(errors="replace"))
