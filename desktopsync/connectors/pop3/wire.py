"""poplib does the greeting, CAPA, USER and PASS, over our transport. Long answers are streamed."""

import poplib
import re
from collections.abc import Iterator
from typing import Self

from desktopsync.connectors.mail.transport import CHUNK, MAX_BODY, Transport
from desktopsync.core.messages import msg

_END = b"\n.\r\n"
_DOTTED = re.compile(rb"\n\.")  # twice as fast as bytes.find
_LONGEST_LINE = 2048  # poplib's own limit
_MOST_LINES = 1000


class Wire(Transport):
    protocol = "POP3"
    offers: dict[str, list[str]]

    def log_in(self, user: bytes, password: bytes) -> bytes:
        """With USER and PASS. Returns the server's last word."""
        try:
            self._client.user(user.decode("latin-1"))
            return self._client.pass_(password.decode("latin-1"))
        except poplib.error_proto as error:
            return bytes(error.args[0])

    def ask_capabilities(self) -> None:
        try:
            said = self._client.capa()
        except (poplib.error_proto, IndexError, UnicodeError):  # or a line that it cannot parse
            said = {}
        self.offers = {name.upper(): [w.upper() for w in words] for name, words in said.items()}

    def block(self, timeout_s: float) -> Iterator[bytes]:
        """The lines up to the lone dot, unstuffed, in large pieces that may end in mid-line."""
        # A dot counts only after a line end, so the one before the first line is put back.
        held, lead = b"\n", 1
        pieces: list[bytes] = []
        size = given = 0
        while True:
            data = held + self.peek()
            dot = found.start() if (found := _DOTTED.search(data)) else -1
            end = data.find(_END, dot) if dot >= 0 else -1
            self.read((len(data) if end < 0 else end + len(_END)) - len(held))
            if end >= 0:
                cut = end + 1
            elif (cut := data.rfind(b"\n", 1 - len(_END))) < 0:  # too soon to judge that line
                cut = len(data)
            piece, held = data[:cut], data[cut:]
            pieces.append(piece.replace(b"\n..", b"\n.") if dot != end else piece)
            if (size := size + cut) > MAX_BODY:
                raise self.fail(msg("sent an answer of more than {most:,} bytes", most=MAX_BODY))
            if end >= 0 or size - given >= CHUNK:
                yield b"".join(pieces)[lead:]
                self.allow(timeout_s)
                if end >= 0:
                    return
                pieces, given, lead = [], size, 0

    def _greet(self) -> None:
        try:
            self._client = _Client(self)
        except poplib.error_proto as error:
            if (greeting := error.args[0]).startswith(b"-ERR"):
                raise self._refusal_of(greeting) from error
            raise self._foreign() from error
        self.ask_capabilities()

    def _request_tls(self) -> bool:
        if self.offers and "STLS" not in self.offers:
            return False
        self.send(b"STLS\r\n")
        return self.readline().startswith(b"+OK")


class _Client(poplib.POP3):
    encoding = "latin-1"  # leaves the bytes as they are

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        super().__init__(wire.account.host)

    def _create_socket(self, timeout: float) -> "_Socket":
        return _Socket(self._wire)


class _Socket:
    """The wire as poplib wants it. poplib keeps every line in memory, so it gets only a few."""

    def __init__(self, wire: Wire) -> None:
        self._wire, self.sendall = wire, wire.send
        self._lines = 0

    def makefile(self, mode: str) -> Self:
        return self

    def readline(self, limit: int) -> bytes:
        line = self._wire.readline()
        self._lines += 1
        if len(line) > _LONGEST_LINE or self._lines > _MOST_LINES:
            raise self._wire.fail(msg("sent something that is not POP3"))
        return line
