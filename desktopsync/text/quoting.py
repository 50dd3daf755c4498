"""Other people's words in ours."""


def quoted(text: str) -> str:
    """A server's words, made fit to stand in a one-line message."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:300]).split())
    return f'"{line}"'
