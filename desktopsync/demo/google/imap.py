"""Gmail's IMAP, as far as it takes to find messages by id and download them."""

import re
import shlex
import tempfile
import threading
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from imaplib import Time2Internaldate
from pathlib import Path
from socketserver import StreamRequestHandler
from typing import Any

from desktopsync.core.clock import Clock
from desktopsync.demo.google.mailbox import Mailbox, StoredMessage
from desktopsync.demo.google.oauth import OAuth
from desktopsync.demo.google.quota import Limits, Window
from desktopsync.demo.server import LoopbackServer, Refusal
from desktopsync.demo.tls import loopback_context

_SCOPE = "https://mail.google.com/"
_CAPABILITY = "* CAPABILITY IMAP4rev1 ID X-GM-EXT-1 SASL-IR AUTH=XOAUTH2"
_OVER_QUOTA = "[OVERQUOTA] Account exceeded command or bandwidth limits."
_DAY_S = 86_400


class _No(Exception):
    """Ends a command with these words."""


class ImapServer(LoopbackServer):
    """Serves over TLS at 127.0.0.1:`port`. Its attributes may be changed while it does."""

    def __init__(
        self, boxes: dict[str, Mailbox], oauth: OAuth, limits: Callable[[], Limits], clock: Clock
    ) -> None:
        self.boxes, self.oauth, self.limits, self.clock = boxes, oauth, limits, clock
        self.enabled = True
        self.folders = {
            "[Gmail]/All Mail": "\\All",
            "[Gmail]/Trash": "\\Trash",
            "[Gmail]/Spam": "\\Junk",
        }
        """Their attributes by name. Users can hide any, and names follow their language."""
        self.adds_returns = False
        """Ends every line with CRLF, so that its bytes may differ from the API's."""
        self.hidden: set[str] = set()
        """Ids that no folder shows, as when the user has limited the size of folders."""
        self.downloads: Counter[str] = Counter()
        """The part of the mailboxes' downloads that went this way."""
        self.refusals: Counter[str] = Counter()
        """By cause: "disabled", "login", "connections" or "bytes"."""
        self.observer: Callable[[int], object] | None = None
        """Gets the size of each command's answer, just before it ends."""
        self.lock = threading.Lock()
        self.signed_in: Counter[str] = Counter()
        self.sent: defaultdict[str, Window] = defaultdict(lambda: Window(_DAY_S))
        self.locked_until: dict[str, float] = {}
        self._home = tempfile.TemporaryDirectory(prefix="desktopsync-imap-")
        self._context, self.ca_file = loopback_context(Path(self._home.name))
        super().__init__(_Session)

    def get_request(self) -> tuple[Any, Any]:
        sock, address = super().get_request()
        secured = self._context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return secured, address

    def stop(self) -> None:
        super().stop()
        self._home.cleanup()

    def refusal(self, cause: str, words: str) -> _No:
        self.refusals[cause] += 1
        return _No(words)

    def charge(self, address: str, size: int) -> None:
        """Going over the cap locks the account's IMAP for a day."""
        with self.lock:
            now, sent = self.clock.now(), self.sent[address]
            if now >= self.locked_until.get(address, 0):
                if sent.total(now) < self.limits().imap_bytes_per_day:
                    return sent.add(now, size)
                self.locked_until[address] = now + _DAY_S
            raise self.refusal("bytes", _OVER_QUOTA)


class _Session(StreamRequestHandler):
    server: ImapServer
    disable_nagle_algorithm = True
    _box: Mailbox | None = None
    _role = ""

    def handle(self) -> None:
        self._say("* OK Gimap ready for requests")
        try:
            for line in self.rfile:
                tag, _, command = line.decode("latin-1").strip().partition(" ")
                self._say(f"{tag} {self._run(command)}")
                if command.upper() == "LOGOUT":
                    return
        finally:
            if self._box:
                with self.server.lock:
                    self.server.signed_in[self._box.address] -= 1

    def _say(self, line: str) -> None:
        self.wfile.write(line.encode("latin-1") + b"\r\n")

    def _run(self, command: str) -> str:
        size = 0
        try:
            for answer in self._answers(command):
                if self._box:
                    self.server.charge(self._box.address, len(answer))
                self._say(answer)
                size += len(answer)
        except _No as refusal:
            return f"NO {refusal}"
        except ValueError:
            return "BAD Could not parse command"
        if self.server.observer:
            self.server.observer(size)
        return "OK Success"

    def _answers(self, command: str) -> Iterator[str]:
        words, box = command.upper().split(), self._box
        match words:
            case ["CAPABILITY"]:
                yield _CAPABILITY
            case ["ID", *_] | ["NOOP"] | ["LOGOUT"]:
                pass
            case ["AUTHENTICATE", "XOAUTH2", *_] if not box:
                self._authenticate("".join(command.split()[2:]) or self._ask(""))
                yield _CAPABILITY
            case ["LOGIN", *_] if not box:
                self._log_in(*shlex.split(command)[1:3])
                yield _CAPABILITY
            case ["LIST", *_] if box:
                yield '* LIST (\\HasNoChildren) "/" "INBOX"'
                for name, role in self.server.folders.items():
                    yield f'* LIST (\\HasNoChildren {role}) "/" "{name}"'
            case ["EXAMINE", *_] if box:
                self._role = self.server.folders.get(command.partition(" ")[2].strip('"'), "")
                if not self._role:
                    raise _No("[NONEXISTENT] Unknown Mailbox (Failure)")
                yield f"* {self._count(box)} EXISTS"
                yield "* OK [UIDVALIDITY 11] UIDs valid."
                yield f"* OK [UIDNEXT {len(box.ids) + 1}] Predicted next UID."
            case ["UID", "SEARCH", *keys] if box and self._role:
                found = (box.messages.get(f"{id:016x}") for id in _searched_ids(keys))
                yield " ".join(["* SEARCH", *(str(m.uid) for m in found if m and self._shows(m))])
            case ["UID", "FETCH", uids, *items] if box and self._role:
                for uid in _uids(uids, len(box.ids)):
                    message = box.messages.get(box.ids[uid - 1])
                    if message and self._shows(message):
                        yield from self._fetch(box, message, " ".join(items))
            case _:
                raise ValueError(command)

    def _ask(self, challenge: str) -> str:
        self._say(f"+ {challenge}")
        return self.rfile.readline().decode("latin-1")

    def _authenticate(self, response: str) -> None:
        server = self.server
        said = re.fullmatch("user=(.*)\1auth=(Bearer .*)\1\1", b64decode(response).decode())
        try:
            address = server.oauth.bearer(said[2] if said else "", frozenset({_SCOPE}))
        except Refusal:
            address = None
        if not (said and address and address == said[1]):
            error = f'{{"status":"400","schemes":"Bearer","scope":"{_SCOPE}"}}'
            self._ask(b64encode(error.encode()).decode())
            raise server.refusal("login", "[AUTHENTICATIONFAILED] Invalid credentials (Failure)")
        self._admit(address)

    def _log_in(self, address: str = "", password: str = "") -> None:
        if self.server.oauth.app_passwords.get(address) != password:
            words = "[ALERT] Application-specific password required (Failure)"
            raise self.server.refusal("login", words)
        self._admit(address)

    def _admit(self, address: str) -> None:
        server = self.server
        if not server.enabled:
            raise server.refusal("disabled", "[ALERT] IMAP access is disabled for your domain.")
        server.charge(address, 0)
        with server.lock:
            if server.signed_in[address] >= server.limits().imap_connections:
                words = "[ALERT] Too many simultaneous connections. (Failure)"
                raise server.refusal("connections", words)
            server.signed_in[address] += 1
        self._box = server.boxes[address]

    def _count(self, box: Mailbox) -> int:
        trash, junk = len(box.places["TRASH"]), len(box.places["SPAM"])
        return {"\\Trash": trash, "\\Junk": junk}.get(self._role, len(box.messages) - trash - junk)

    def _shows(self, message: StoredMessage) -> bool:
        labels = message.labels
        role = "\\Trash" if "TRASH" in labels else "\\Junk" if "SPAM" in labels else "\\All"
        return role == self._role and message.id not in self.server.hidden

    def _fetch(self, box: Mailbox, message: StoredMessage, items: str) -> Iterator[str]:
        """Sequence numbers are not modelled: the UID stands in."""
        fields = [f"UID {message.uid}"]
        if "X-GM-MSGID" in items:
            fields.insert(0, f"X-GM-MSGID {int(message.id, 16)}")
        if "INTERNALDATE" in items:
            moment = datetime.fromtimestamp(message.arrived_ms // 1000, UTC)
            fields.append(f"INTERNALDATE {Time2Internaldate(moment)}")
        if whole := "BODY.PEEK[]" in items:
            text = bytes(message.raw).decode("latin-1")
            text = re.sub("\r?\n", "\r\n", text) if self.server.adds_returns else text
            fields.append(f"BODY[] {{{len(text)}}}\r\n{text}")
        yield f"* {message.uid} FETCH ({' '.join(fields)})"
        if whole:
            with box.lock:
                box.downloads[message.id] += 1
                self.server.downloads[message.id] += 1


def _searched_ids(keys: list[str]) -> list[int]:
    """Of one key, made of OR and X-GM-MSGID."""
    ids, missing, words = [], 1, iter(keys)
    for word in words:
        if not missing or word not in ("OR", "X-GM-MSGID"):
            raise ValueError(word)
        missing += 1 if word == "OR" else -1
        if word != "OR":
            ids.append(int(next(words, "")))
    if missing:
        raise ValueError(keys)
    return ids


def _uids(text: str, top: int) -> Iterator[int]:
    for run in text.replace("*", str(top)).split(","):
        ends = sorted(map(int, run.split(":")))
        yield from range(max(1, ends[0]), min(ends[-1], top) + 1)
