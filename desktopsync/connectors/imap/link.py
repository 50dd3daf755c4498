"""One connection's conversation: signing in, pipelined commands and streamed answers."""

import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from msgspec import Struct

from desktopsync.connectors.imap.long_commands import LineLimit, LongCommand
from desktopsync.connectors.imap.quirks import Quirks, quirks_of
from desktopsync.connectors.imap.syntax import Command, command, quotable, quote
from desktopsync.connectors.imap.wire import Wire
from desktopsync.connectors.mail.conversation import Conversation
from desktopsync.connectors.mail.gauge import Gauge
from desktopsync.connectors.mail.transport import CHUNK, MAX_BODY
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.net.quota import Meter

_STATUS = re.compile(rb"\* (OK|NO|BAD|BYE)\b", re.I)
_CAPABILITY = re.compile(rb"(?:\* |(?:\* OK )?\[)CAPABILITY ([^\]]*)", re.I)
_UIDS_ONLY = re.compile(rb"\* ENABLED.* UIDONLY\b", re.I)
_LITERAL = re.compile(rb"\{(\d+)\}\Z")
_MOST_LITERALS = 1_000  # in one response
_UNASKED_BYTES = {"LITERAL+": 1 << 20, "LITERAL-": 4096}  # a larger one is worth asking first
_BUSY = re.compile(
    rb"\[(UNAVAILABLE|LIMIT|INUSE)\]|throttled|too many (simultaneous )?connections", re.I
)
_OF_THE_FOLDER = re.compile(rb"\[(TRYCREATE|NONEXISTENT|NOPERM|OVERQUOTA)\]", re.I)
_OF_THE_MESSAGE = re.compile(rb"\[(TOOBIG|PARSE|CANNOT|UNKNOWN-CTE)\]", re.I)
_MOST_REFUSED = 12  # in a row and unexplained: more than it takes to find one message by halving


class FolderRefusal(ItemRejected):
    """The cause lies with the folder or the mailbox, and not with one message."""


class ImapReply(Struct, frozen=True):
    """How a command ended."""

    ok: bool
    text: bytes


class FolderView(Struct):
    """A folder as it was when it was opened. 0 stands for what the server did not say."""

    folder: str
    count: int = 0
    validity: int = 0
    next_uid: int = 0
    modseq: int = 0
    writable: bool = False
    permanent: set[bytes] | None = None
    """The flags that it keeps, in lower case. None if it keeps all."""

    def keeps(self, flag: bytes) -> bool:
        if self.permanent is None or flag.lower() in self.permanent:
            return True
        return b"\\*" in self.permanent and not flag.startswith(b"\\")


class Literal(Struct, frozen=True):
    """Bytes in a command, and the words that lead up to them."""

    before: bytes
    size: int
    chunks: Iterable[bytes]


class Link(Conversation):
    wire: Wire

    def __init__(self, wire: Wire, meter: Meter, gauge: Gauge, limit: LineLimit) -> None:
        self.offers: set[str] = set()
        self.quirks = Quirks()
        self.uids_only = False
        """Whether it has given up sequence numbers (RFC 9586)."""
        self.prefix: bytes | None = None
        """What the names of the user's own folders begin with, once that is known."""
        self.view: FolderView | None = None
        self._tags = (b"c%d" % number for number in itertools.count(1))
        self._awaited: set[bytes] = set()
        self._replies: dict[bytes, ImapReply] = {}
        self._preamble: list[Command] = []
        self._refused = Counter[str]()
        self._limit = limit
        self._long: LongCommand | None = None
        self._unsent: deque[tuple[bytes, Command]] = deque()
        super().__init__(wire, meter, gauge)

    def lend(self, *, doubtful: bool = False) -> None:
        super().lend(doubtful=doubtful)
        self._replies.clear()
        self._refused.clear()

    @property
    def reusable(self) -> bool:
        return super().reusable and not self._awaited

    def sign_in(self, user: bytes, secret: bytes) -> None:
        self.offers = set(self.wire.capabilities)
        if self.wire.state == "NONAUTH":
            self._log_in(user, secret)
        self.quirks = quirks_of(self.wire.account.host, self.offers)
        self.offers -= self.quirks.ignored
        if "ENABLE" not in self.offers:
            self.offers.discard("QRESYNC")
        # These ride ahead of the first real command. NetEase opens no folder without an ID.
        if "ID" in self.offers:
            self._preamble.append([b'ID ("name" "DesktopSync")'])
        if "QRESYNC" in self.offers:
            self._preamble.append([b"ENABLE QRESYNC"])
            self.offers.add("CONDSTORE")
        if self.quirks.window and {"ENABLE", "UIDONLY", "PARTIAL"} <= self.offers:
            for answer in self.answers(*self.send([b"ENABLE UIDONLY"])):
                self.uids_only |= bool(_UIDS_ONLY.match(answer))

    def compress(self) -> None:
        """Worth its round trip before bulky work. No command may be under way."""
        if self.gauge.fast or "COMPRESS=DEFLATE" not in self.offers:
            return
        self.offers.remove("COMPRESS=DEFLATE")
        if self.reply(*self.send([b"COMPRESS DEFLATE"])).ok:
            self.wire.start_deflate()

    def send(self, *commands: Command) -> list[bytes]:
        """Send them all at once and return their tags. Only the first may hold a literal."""
        self._asking()
        self.span.commands(lines[0] for lines in commands)
        queued, self._preamble = [*self._preamble, *commands], []
        tags = list(itertools.islice(self._tags, len(queued)))
        self._awaited.update(tags)
        self._unsent.extend(zip(tags, queued, strict=True))
        self._flush()
        return tags[-len(commands) :]

    def upload(self, literals: list[Literal]) -> bytes:
        """Send one command, without waiting for its end, and return its tag."""
        self.span.commands([b"APPEND"])
        tag = next(self._tags)
        self._awaited.add(tag)
        data = tag + b" "
        for literal in literals:
            unasked = self.takes_unasked(literal.size)
            data += b"%b {%d%b}\r\n" % (literal.before, literal.size, b"+" * unasked)
            if not unasked:
                self._write(data)
                data = b""
                if not self._invited(tag):
                    return tag
            for chunk in literal.chunks:
                self._write(data + chunk)
                data = b""
        self._write(data + b"\r\n")
        return tag

    def takes_unasked(self, size: int) -> bool:
        """Whether a literal may be sent without a round trip (RFC 7888)."""
        return any(size <= most for offer, most in _UNASKED_BYTES.items() if offer in self.offers)

    def answers(self, tag: bytes, *, bodies: bool = False) -> Iterator[bytes]:
        """The responses until `tag` ends, with their literals turned into quoted strings.

        A message body is skipped and reads NIL. With `bodies`, its response stops short of it
        instead: see `body_size`.
        """
        try:
            yield from self._answers(tag, bodies)
        except Transient:
            if self._long and self.wire.broken and self._long.cut_off():
                self.expired = True
            raise

    def _answers(self, tag: bytes, bodies: bool) -> Iterator[bytes]:
        while tag in self._awaited:
            line = self._hear()
            if line.startswith(b"* "):
                if status := _STATUS.match(line):
                    # A server that gives up on a long line may never name its tag.
                    if status[1].upper() in ((b"BYE", b"BAD") if self._long else (b"BYE",)):
                        self._check_standing(line)
                        raise self.wire.fail(
                            msg("closed the connection: {text}", text=self.words(line[6:]))
                        )
                    yield line
                else:
                    if self._long:
                        self._long.heard = True
                    yield self._complete(line, bodies) if line.endswith(b"}") else line
            elif line.startswith(b"+"):
                yield line
            elif line:
                self._end(line)

    def reply(self, tag: bytes) -> ImapReply:
        """Raises Throttled if the server asks for a rest, and Transient if the session is over."""
        reply = self._await(tag)
        if not reply.ok:
            self._check_standing(reply.text)
        return reply

    def refusal(self, tag: bytes, what: str) -> ItemRejected | Transient | None:
        """Why the server would not do `what`, unless it did. A full mailbox stops no download."""
        reply = self._await(tag)
        if reply.ok:
            del self._refused[what]
            return None
        message = msg(
            "The server would not {what}: {text}.", what=what, text=self.words(reply.text)
        )
        if b"[overquota]" in (said := reply.text.lower()) and b"bandwidth" not in said:
            return FolderRefusal(message, remedy=msg("Make room in the mailbox."))
        self._check_standing(reply.text)
        if busy := self.busy(reply):
            return busy
        if _OF_THE_FOLDER.search(reply.text):
            return FolderRefusal(message)
        if _OF_THE_MESSAGE.search(reply.text):
            return ItemRejected(message)
        self._refused[what] += 1
        if self._refused[what] > _MOST_REFUSED:
            return Transient(message)
        return ItemRejected(message, soon=True)

    def require(self, tag: bytes, what: str) -> None:
        if error := self.refusal(tag, what):
            raise error

    def body_size(self, response: bytes) -> int | None:
        """If a body follows, the caller must read `body` and then `rest`."""
        head, size = self._literal(response)
        return size if head[-12:].upper().endswith((b"BODY[] ", b"BODY[]<0> ")) else None

    def body(self, size: int) -> Iterator[bytes]:
        while size:
            self.wire.allow(self._timeout_s)
            chunk = self.wire.read(min(size, CHUNK))
            size -= len(chunk)
            self.gauge.received(len(chunk))
            yield chunk

    def rest(self) -> bytes:
        return self._complete(self.wire.readline().rstrip(b"\r\n"), bodies=False)

    def busy(self, reply: ImapReply) -> Transient | None:
        """The error to raise if the refusal is only for now."""
        if not _BUSY.search(reply.text):
            return None
        return Transient(
            msg("{host} is busy: {text}.", host=self.wire.account.host, text=self.words(reply.text))
        )

    def check_busy(self, reply: ImapReply) -> None:
        if not reply.ok and (error := self.busy(reply)):
            self._meter.failed()
            raise error

    def _await(self, tag: bytes) -> ImapReply:
        for _ in self.answers(tag):
            pass
        return self._replies[tag]

    def _flush(self) -> None:
        data = b""
        while self._unsent and not self._long:
            tag, lines = self._unsent.popleft()
            self._long = LongCommand.of(tag, lines, self._limit)
            data = self._add(data, tag, self._long.next_part() if self._long else lines)
        if data:
            self.wire.send(data)

    def _add(self, data: bytes, tag: bytes, lines: Command) -> bytes:
        """Returns what is left to send."""
        data += b"%b %b\r\n" % (tag, lines[0])
        for line in lines[1:]:
            self.wire.send(data)
            if not self._invited(tag):
                return b""
            data = line + b"\r\n"
        return data

    def _invited(self, tag: bytes) -> bool:
        return any(answer.startswith(b"+") for answer in self.answers(tag))

    def _write(self, data: bytes) -> None:
        self.wire.send(data)
        self.wire.allow(self._timeout_s)  # the time for an answer counts from here

    def _log_in(self, user: bytes, secret: bytes) -> None:
        (tag,) = self.send(self._login_command(user, secret))
        offers = self._offers(tag)
        reply = self.reply(tag)
        if not reply.ok:
            raise (self.unavailable if self.busy(reply) else self._refused_login)(reply.text)
        self._secrets = []
        self.offers = offers or self._offers(*self.send([b"CAPABILITY"])) or self.offers

    def _login_command(self, user: bytes, secret: bytes) -> Command:
        response = self._sasl_response(user, secret)
        self._secrets.append(quote(secret))
        oauth, disabled = "AUTH=XOAUTH2" in self.offers, "LOGINDISABLED" in self.offers
        if self.wire.account.login == "xoauth2":
            if oauth:
                lines = [b"AUTHENTICATE XOAUTH2", response]
                return [b" ".join(lines)] if "SASL-IR" in self.offers else lines
        elif "AUTH=PLAIN" in self.offers and (disabled or not quotable(user + secret)):
            return [b"AUTHENTICATE PLAIN", response]
        elif not disabled:
            return command(b"LOGIN", user, secret)
        raise self._not_offered(oauth=oauth)

    def _offers(self, tag: bytes) -> set[str]:
        said = b""
        for answer in self.answers(tag):
            if answer.startswith(b"+"):  # XOAUTH2 holds its refusal back until it gets a line
                self.wire.send(b"\r\n")
            said = found[1] if (found := _CAPABILITY.match(answer)) else said
        said = found[1] if (found := _CAPABILITY.match(self.reply(tag).text)) else said
        return set(said.decode(errors="replace").upper().split())

    def _end(self, line: bytes) -> None:
        tag, _, rest = line.partition(b" ")
        if tag not in self._awaited:
            raise self.wire.fail(msg("sent something that is not IMAP"))
        status, _, text = rest.partition(b" ")
        self.answered = True
        reply = ImapReply(status.upper() == b"OK", text)
        if (long := self._long) and long.tag == tag:
            self._asking()
            if long.goes_on(status.upper(), text):
                self.wire.send(self._add(b"", tag, long.next_part()))
                return
            self._long = None
            reply = reply if long.refusal is None else ImapReply(False, long.refusal)
            if long.half_copied:
                raise self.wire.fail(
                    msg("copied only some messages: {text}", text=self.words(text))
                )
        elif long:
            long.heard = False  # that was for an earlier command
        self._awaited.remove(tag)
        self._replies[tag] = reply
        self._flush()

    def _literal(self, line: bytes) -> tuple[bytes, int | None]:
        if not (found := _LITERAL.match(line, max(0, line.rfind(b"{")))):
            return line, None
        if len(found[1]) > 20 or int(found[1]) > MAX_BODY:
            raise self.wire.fail(
                msg("announced a message of more than {most:,} bytes", most=MAX_BODY)
            )
        return line[: found.start()], int(found[1])

    def _complete(self, line: bytes, bodies: bool) -> bytes:
        for _ in range(_MOST_LITERALS + 1):
            head, size = self._literal(line)
            if size is None:
                return line
            if self.body_size(line) is None:
                text = quote(self.wire.read(size))
            elif bodies:
                return line
            else:
                text = b"NIL"
                for _ in self.body(size):
                    pass
            line = head + text + self.wire.readline().rstrip(b"\r\n")
            self.wire.check_length(len(line))
        raise self.wire.fail(msg("sent something that is not IMAP"))
