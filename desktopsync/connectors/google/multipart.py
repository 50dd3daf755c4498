"""An upload in one call. Google's own library cannot write one that holds 8-bit mail."""

import secrets

import msgspec


def multipart(metadata: object, mime_type: str, content: bytes) -> tuple[dict[str, str], bytes]:
    """The headers and the body of a request with `uploadType=multipart`."""
    line = secrets.token_hex(24)
    parts = (
        f"--{line}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n".encode(),
        msgspec.json.encode(metadata),
        f"\r\n--{line}\r\nContent-Type: {mime_type}\r\n\r\n".encode(),
        content,
        f"\r\n--{line}--\r\n".encode(),
    )
    return {"content-type": f"multipart/related; boundary={line}"}, b"".join(parts)
