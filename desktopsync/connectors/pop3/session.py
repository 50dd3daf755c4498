"""One login: its commands, its list of messages and their bodies.

Neither DELE nor QUIT is ever sent. A server may change the mailbox only at QUIT, and some then
delete what was retrieved.
"""

import re
from collections import deque
from collections.abc import Iterator

from desktopsync.connectors.mail.conversation import LONGEST_REST_S, Conversation
from desktopsync.connectors.mail.gauge import Gauge
from desktopsync.connectors.pop3.maildrop import Maildrop
from desktopsync.connectors.pop3.wire import Wire
from desktopsync.core.errors import ItemRejected, SyncError, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.net.quota import Meter

RETR, TOP_ALL, TOP_HEADER = b"RETR %d", b"TOP %d 99999999", b"TOP %d 0"
MAX_MESSAGES = 5_000_000
_LONGEST_ROW = 1000
_AHEAD = 250  # twice as many commands still fit the socket's buffer, so sending never blocks
FEW = 3  # messages that are asked for at once, until one comes
_WITNESSES = 2
_USUAL_DELAY_S = 900
_BUSY = re.compile(
    rb"\[(IN-USE|SYS/TEMP)\]|(maildrop|mailbox) (is )?(already )?(locked|busy|in use)"
    rb"|unable to lock|lock busy",
    re.I,
)
_ROW = re.compile(rb" *(\d{1,10})(?:[ \t]+(.*))?", re.S)
_SIZE = re.compile(rb"\d{1,15}")

Answer = Iterator[bytes] | ItemRejected | Transient


class Session(Conversation):
    wire: Wire
    _maildrop: Maildrop | None = None
    _flowing = False
    """The last message that was asked for has come, so many may be asked for at once."""
    _unread = 0
    """Answers that were asked for and have not been read to their end."""

    def __init__(self, wire: Wire, meter: Meter, gauge: Gauge, served: set[bytes]) -> None:
        super().__init__(wire, meter, gauge)
        self.served = served
        """The commands that the server has carried out, in this session or an earlier one."""

    @property
    def reusable(self) -> bool:
        return super().reusable and not self._unread

    @property
    def login_delay_s(self) -> int:
        """How long the server wants between two logins."""
        said = "".join(self.wire.offers.get("LOGIN-DELAY", [])[:1])
        return min(int(said), LONGEST_REST_S) if said.isdecimal() else 0

    def sign_in(self, user: bytes, secret: bytes) -> None:
        offers, response = self.wire.offers, self._sasl_response(user, secret)
        mechanisms = offers.get("SASL", [])
        if self.wire.account.login == "xoauth2":
            said = self._authenticate(b"XOAUTH2", response)
        elif "USER" in offers or not mechanisms:
            said = self.wire.log_in(user, secret)
        elif "PLAIN" in mechanisms:
            said = self._authenticate(b"PLAIN", response)
        else:
            raise self._not_offered(oauth="XOAUTH2" in mechanisms)
        if not said.startswith(b"+OK"):
            if b"[LOGIN-DELAY]" in said.upper():
                raise self._rest(said, self.login_delay_s or _USUAL_DELAY_S)
            raise self._busy(said) or self._refused_login(said)
        self._secrets = []
        if not offers or "LOGIN-DELAY" in offers:  # the delay may differ from user to user
            self.wire.ask_capabilities()

    @property
    def maildrop(self) -> Maildrop:
        """It cannot change during a session."""
        self._maildrop = self._maildrop or self._list()
        return self._maildrop

    @property
    def has_top(self) -> bool:
        return "TOP" in self.wire.offers or not self.wire.offers

    def retrieve(self, command: bytes, numbers: list[int]) -> Iterator[Answer]:
        """For each message its text, which must be read before the next, or why there is none.

        Raises Unavailable if the server sends no other messages either.
        RSET takes back the "read" mark, on the servers that let it.
        """
        pipelined = "PIPELINING" in self.wire.offers
        refusals: list[bytes] = []
        asked = 0
        for done in range(1, len(numbers) + 1):
            if asked < done or (self._flowing and asked - done < _AHEAD):
                count = _AHEAD if self._flowing else FEW if pipelined else 1
                batch = numbers[asked : asked + count]
                self._send(*(x for n in batch for x in [command % n, *[b"RSET"] * pipelined]))
                asked += len(batch)
            if (said := self._status()).startswith(b"+"):
                self.served.add(command)
                self._flowing, text = pipelined, self._block()
                yield from map(self._refusal, refusals)
                refusals = []
                yield text
            else:
                self._flowing = False
                refusals.append(said)
            if pipelined:
                self._status()
            if refusals and asked == done and (len(refusals) >= FEW or done == len(numbers)):
                errors = list(map(self._refusal, refusals))
                if not self._sends_others(command, numbers[done - len(refusals) : done]):
                    raise self.unavailable(said)
                yield from errors
                refusals = []
        if numbers and not pipelined:
            self._send(b"RSET")
            self._status()

    def _sends_others(self, refused: bytes, suspects: list[int]) -> bool:
        """Servers throttle with a plain -ERR in words of their own, so the words say nothing.

        Also true if it cannot be told: there are no others, or the server may just have no TOP.
        They are picked by chance, so that a few damaged ones cannot pass for a busy server.
        """
        if TOP_ALL in self.served and refused != TOP_HEADER:
            command = TOP_ALL  # which marks nothing
        elif refused == RETR or TOP_HEADER in self.served:
            command = RETR if refused == RETR else TOP_HEADER
        else:
            return True
        others = self.maildrop.some_small(_WITNESSES, but=suspects)
        for number in others:
            self._send(command % number)
            if self._status().startswith(b"+"):
                deque(self._block(), maxlen=0)
                self._send(b"RSET")
                self._status()
                return True
        return not others

    def _authenticate(self, mechanism: bytes, response: bytes) -> bytes:
        # On a line of its own, as a token is too long for the command's.
        self._send(b"AUTH " + mechanism)
        if not _is_challenge(said := self._status()):
            offered = mechanism.decode() in self.wire.offers.get("SASL", [])
            raise self._busy(said) or (
                self.unavailable(said) if offered else self._not_offered(oauth=False)
            )
        self._send(response)
        if _is_challenge(said := self._status()):  # XOAUTH2 holds its refusal back for a line
            self._send(b"")
            said = self._status()
        return said

    def _list(self) -> Maildrop:
        together = "PIPELINING" in self.wire.offers
        self._send(b"UIDL", *([b"LIST"] if together else []))
        if not (said := self._status()).startswith(b"+"):
            raise self._lacks_uidl(said, list_sent=together)
        self.served.add(b"UIDL")
        maildrop = Maildrop(self._rows())
        if not together:
            self._send(b"LIST")
        if not (said := self._status()).startswith(b"+"):
            raise self._busy(said) or self.unavailable(said)
        if not maildrop.complete((number, self._size(text)) for number, text in self._rows()):
            raise self.wire.fail(msg("gave two lists of its messages that disagree"))
        return maildrop

    def _send(self, *lines: bytes) -> None:
        if not lines:
            return
        if not self._unread:
            self._asking()
        self._unread += len(lines)
        self.span.commands(lines)
        self.wire.send(b"".join(line + b"\r\n" for line in lines))

    def _status(self) -> bytes:
        line = self._hear()
        if not line.startswith((b"+", b"-ERR")):
            raise self.wire.fail(msg("sent something that is not POP3"))
        self._unread -= 1
        self.answered = True
        return line

    def _busy(self, refusal: bytes) -> Unavailable | None:
        """The error to raise if the refusal says that it is only for now."""
        self._check_standing(refusal)
        if not _BUSY.search(refusal):
            return None
        error = self.unavailable(refusal)
        error.remedy = msg("POP3 serves one mail program at a time.")
        return error

    def _lacks_uidl(self, refusal: bytes, *, list_sent: bool) -> SyncError:
        """Only a server that has never had it, and that answers LIST, is taken at its word."""
        if busy := self._busy(refusal):
            return busy
        if "UIDL" in self.wire.offers or b"UIDL" in self.served:
            return self.unavailable(refusal)
        if not list_sent:
            self._send(b"LIST")
        if not self._status().startswith(b"+"):
            return self.unavailable(refusal)
        deque(self._block(), maxlen=0)
        return SyncError(
            msg(
                "{host} cannot tell its messages apart (it has no UIDL), so each sync would copy "
                "them again: {said}.",
                host=self.wire.account.host,
                said=self.words(refusal),
            ),
            remedy=msg("Add the account with IMAP instead."),
        )

    def _refusal(self, said: bytes) -> ItemRejected | Transient:
        self._check_standing(said)
        message = msg("The server would not send this message: {said}.", said=self.words(said))
        return Transient(message) if _BUSY.search(said) else ItemRejected(message, soon=True)

    def _block(self) -> Iterator[bytes]:
        def chunks() -> Iterator[bytes]:
            for chunk in self.wire.block(self._timeout_s):
                self.gauge.received(len(chunk))
                yield chunk
            self._unread -= 1

        self._unread += 1  # also if it is never begun
        return chunks()

    def _rows(self) -> Iterator[tuple[int, bytes]]:
        """Each message's number, and the rest of its line."""
        count, partial = 0, b""
        for chunk in self._block():
            *lines, partial = (partial + chunk).split(b"\n")
            self.wire.check_length(len(partial))
            if (count := count + len(lines)) > MAX_MESSAGES:
                raise self.wire.fail(msg("listed more than {most:,} messages", most=MAX_MESSAGES))
            for line in lines:
                if len(line) > _LONGEST_ROW or not (row := _ROW.fullmatch(line.rstrip())):
                    raise self._unreadable(line)
                yield int(row[1]), row[2] or b""

    def _size(self, text: bytes) -> int:
        if not (size := _SIZE.match(text)):
            raise self._unreadable(text)
        return int(size[0])

    def _unreadable(self, text: bytes) -> Transient:
        return self.wire.fail(
            msg("listed a message in a form that cannot be read: {text}", text=self.words(text))
        )


def _is_challenge(line: bytes) -> bool:
    return line.startswith(b"+") and not line.startswith(b"+OK")
