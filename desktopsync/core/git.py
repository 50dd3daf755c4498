"""What Git may be handed as a remote or a branch, for the settings and the repository alike."""

import os
import re

from desktopsync.core.messages import msg

_REMOTE = re.compile(
    r"(https|ssh)://\w.*|file:///.+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/.*"
    r"|(\w[\w.-]*@)?\w[\w.-]+:(?!:|//).+"
)
# Over HTTP, a name alone may be a token.
_SECRET = re.compile(r"(\w+://)?[^/@:]*:[^/]*@|https?://([^/]*@|.*[?#])", re.IGNORECASE)
# The rules of git-check-ref-format.
_NO_BRANCH = re.compile(r"[\s~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[/.]$|^@?$")


def remote_fault(book: str, url: str) -> tuple[str, str] | None:
    """What is wrong with the address, and the remedy. Neither repeats it: it may hold a token."""
    if _SECRET.match(url):
        return (
            msg("The remote of {book} has a login or a query in its address.", book=book[:80]),
            msg("Take it out, and use the ssh agent or Git's credential helper."),
        )
    if not url.isprintable() or not (os.path.isabs(url) or _REMOTE.fullmatch(url)):
        return (
            msg("The remote of {book} is no Git address.", book=book[:80]),
            msg("Use https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH or a full path."),
        )
    return None


def is_branch_name(name: str) -> bool:
    plain = name.isprintable() and name.upper() != "HEAD" and not _NO_BRANCH.search(name)
    return plain and len(name.encode()) <= 200
