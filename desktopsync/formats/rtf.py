"""The text of Rich Text Format, in a file or as the body of Outlook's mail."""

from striprtf.striprtf import rtf_to_text


def rtf_text(data: bytes) -> str:
    source = data.decode("cp1252", "replace")
    text: str = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    # RTF writes an emoji as its two halves in UTF-16.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip("\0 \r\n")
