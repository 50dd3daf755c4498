"""The text of Rich Text Format, in a file or as the body of Outlook's mail."""

from striprtf.striprtf import rtf_to_text


def rtf_text(data: bytes) -> str:
    text: str = rtf_to_text(data.decode("cp1252", "replace"), errors="replace")
    # RTF writes an emoji as its two halves in UTF-16.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip("\0 \r\n")
