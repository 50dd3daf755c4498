"""imaplib does the greeting, CAPABILITY and STARTTLS, over our transport."""

import imaplib
import ssl
from typing import Any

from desktopsync.connectors.mail.transport import Transport

_LONGEST_GREETING = 100_000


class Wire(Transport, imaplib.IMAP4):
    protocol = "IMAP"
    _heard = 0

    def connect(self, context: ssl.SSLContext, timeout_s: float) -> None:
        try:
            super().connect(context, timeout_s)
        except (imaplib.IMAP4.error, UnicodeError) as error:
            greeting = getattr(self, "welcome", None) or b""
            if greeting.upper().startswith(b"* BYE"):
                raise self._refusal_of(greeting) from error
            raise self._foreign() from error

    def open(self, host: str = "", port: int = 0, timeout: float | None = None) -> None:
        """The transport is open before imaplib asks."""

    def capability(self) -> tuple[str, list[Any]]:
        """Saves a round trip where the greeting has said it all."""
        _, said = self.response("CAPABILITY")
        return ("OK", said) if said[-1] else super().capability()

    def _get_line(self) -> bytes:
        """imaplib keeps every line and literal in memory, so it gets few and none."""
        line = self.readline().rstrip(b"\r\n")
        self._heard += len(line) + 1
        if self._heard > _LONGEST_GREETING or line.endswith(b"}"):
            raise self._foreign()
        return line

    def _greet(self) -> None:
        imaplib.IMAP4.__init__(self)

    def _request_tls(self) -> bool:
        offered = self.state == "NONAUTH" and "STARTTLS" in self.capabilities
        return offered and self.xatom("STARTTLS")[0] == "OK"

    def ask_capabilities(self) -> None:
        self.response("CAPABILITY")
        self.capabilities = tuple((self.capability()[1][-1] or b"").decode().upper().split())
