"""A browser sign-in on a server, whose browser is on another computer.

That browser is sent to a loopback address which only this machine can reach, so the person brings
the address here.
"""

import os
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import parse_qsl, urlencode, urlsplit

from desktopsync.cli.terminal import can_ask, say, warn
from desktopsync.core.messages import msg


def has_no_browser() -> bool:
    ways = "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"
    return sys.platform == "linux" and not any(map(os.environ.get, ways))


@contextmanager
def signing_in(url: str, err: bool) -> Iterator[None]:
    """Shows `url`, and takes pasted addresses until the block ends."""
    asked = _query(url)
    port = urlsplit(asked["redirect_uri"]).port
    say(msg("Sign in with a browser on any computer, or press Ctrl-C to cancel. Go to:"), err=err)
    say(url, err=err)
    if not can_ask():
        say(
            msg(
                "First, on that computer, run: ssh -N -L {port}:127.0.0.1:{port} SERVER", port=port
            ),
            err=err,
        )
        yield
        return
    say(msg("It ends on a page that cannot be loaded. Paste that page's address here."), err=err)
    ended = threading.Event()

    def listen() -> None:
        # Not sys.stdin, whose read could not be called off and would take a later answer.
        while not ended.is_set():
            if select.select([0], [], [], 0.1)[0]:
                if not (line := os.read(0, 65_536)):
                    return
                if pasted := line.decode(errors="replace").strip("'\" \t\r\n"):
                    _hand_over(_query(pasted), asked["state"], port)

    listener = threading.Thread(target=listen, name="paste", daemon=True)
    listener.start()
    try:
        yield
    finally:
        ended.set()
        listener.join()


def _hand_over(answer: dict[str, str], state: str, port: int | None) -> None:
    """Only ever to the engine's own listener, whatever host the address names."""
    if answer.get("state") != state or not answer.keys() & {"code", "error"}:
        warn(msg("This sign-in did not end at that address. Paste all of the last page's address."))
        return
    listener = HTTPConnection("127.0.0.1", port, timeout=10)
    with closing(listener), suppress(OSError, HTTPException):  # the engine tells how it ended
        listener.request("GET", f"/?{urlencode(answer)}")
        listener.getresponse()


def _query(url: str) -> dict[str, str]:
    return dict(parse_qsl(url.partition("?")[2].partition("#")[0]))
