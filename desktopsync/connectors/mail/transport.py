"""The bytes of one connection: verified TLS, compression, size limits and deadlines."""

import contextlib
import io
import math
import os
import socket
import ssl
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from desktopsync.connectors.mail import bridge
from desktopsync.connectors.mail.settings import USUAL_PORTS, MailAccount
from desktopsync.core.errors import Action, BadInput, SyncError, Transient, Unavailable, Unreachable
from desktopsync.core.messages import msg, sentences, term
from desktopsync.net.bandwidth import Tap
from desktopsync.net.proxy import is_loopback, proxy_for

MAX_LINE = 8_000_000
MAX_BODY = 2_000_000_000
CHUNK = 1 << 18
_LONGEST_ANSWER = 10  # in timeouts, for a server that keeps talking and never finishes
_CHECK_ADDRESS = msg("Check the server and port, and the network.")
_CERTIFICATE_DATES = (9, 10)  # OpenSSL's X509_V_ERR codes
_CERTIFICATE_NAMES = (62, 64)


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        path = Path.home() / os.path.expanduser(ca_file) if ca_file else None
        return ssl.create_default_context(cafile=path)
    except (OSError, ValueError) as error:
        raise BadInput(
            msg("No certificate could be read from {ca_file}.", ca_file=ca_file),
            remedy=msg("The CA file must be a readable file in PEM format."),
            action=Action.SERVER_SETTINGS,
        ) from error


def readable(text: bytes) -> str:
    """A server's words, fit to stand in a message."""
    words = "".join(c if c.isprintable() else " " for c in text[:200].decode(errors="replace"))
    return f'"{words.strip()}"'


class Transport(ABC):
    """Once connected, every failure is a Transient and sets `broken`."""

    protocol: ClassVar[str]
    _reader: io.BufferedReader

    def __init__(self, account: MailAccount) -> None:
        self.account = account
        self.broken = self.aborted = False
        self.sock = socket.socket()  # `sever` must work before there is a connection
        self._port = account.port or USUAL_PORTS[account.kind][account.security]
        self._where = msg("{host}, port {port},", host=account.host, port=self._port)
        self._deflate: Callable[[bytes], bytes] | None = None
        self._deadline = 0.0
        self.tap = Tap(lambda: self.aborted)

    def connect(self, context: ssl.SSLContext, timeout_s: float) -> None:
        """Leaves the connection encrypted and verified, or else on this computer, and the
        server's capabilities known."""
        bridge.check(self.account)
        self._context = bridge.any_certificate() if self.account.certificate_sha256 else context
        try:
            self._dial(timeout_s)
            if self.account.security == "tls":
                self._secure()
                self._greet()
            else:
                self._await_plain_greeting()
                self._greet()
                if self.account.security == "starttls":
                    self._start_tls()
        except Transient as error:
            if isinstance(error.__cause__, TimeoutError):
                raise self._unreachable(msg("does not answer")) from error
            raise

    def allow(self, timeout_s: float) -> None:
        """From now on, bear this much silence."""
        if timeout_s != self.sock.gettimeout():
            self.sock.settimeout(timeout_s)
        self._deadline = self.tap.now() + _LONGEST_ANSWER * timeout_s

    def speaks_within(self, seconds: float) -> bool:
        """Whether there is something to read by then. Silence is no failure here."""
        timeout_s = self.sock.gettimeout() or 0
        self.sock.settimeout(max(seconds, 0.001))
        self._deadline = math.inf
        try:
            return bool(self._reader.peek(1))
        finally:
            self.allow(timeout_s)

    def peek(self) -> bytes:
        """What has arrived, and at least a byte. It stays to be read."""
        return self._reader.peek(1)

    def read(self, size: int) -> bytes:
        self.check_length(size)
        return self._reader.read(size)

    def readline(self) -> bytes:
        line = self._reader.readline(MAX_LINE + 1)
        self.check_length(len(line))
        return line

    def check_length(self, size: int) -> None:
        if size > MAX_LINE:
            raise self.fail(msg("sent a line of more than {most:,} bytes", most=MAX_LINE))

    def send(self, data: Any) -> None:
        try:
            self.tap.send(self.sock.sendall, self._deflate(data) if self._deflate else data)
        except OSError as error:
            raise self._lost(error) from error

    def start_deflate(self) -> None:
        packer, unpacker = zlib.compressobj(wbits=-15), zlib.decompressobj(wbits=-15)
        packed = self._reader

        def inflate(buffer: memoryview) -> int:
            try:
                data = unpacker.decompress(unpacker.unconsumed_tail, len(buffer))
                while not data and not unpacker.eof:
                    data = unpacker.decompress(packed.read1(CHUNK), len(buffer))
            except zlib.error as error:
                raise self.fail(msg("sent damaged data")) from error
            if not data:
                raise self.fail(msg("closed the connection"))
            buffer[: len(data)] = data
            return len(data)

        self._deflate = lambda data: packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)
        self._reader = _reader(inflate)

    def fail(self, what: str, *, remedy: str = "") -> Transient:
        """Give up on this connection. Raise the result."""
        self.broken = True
        return Transient(msg("{host} {what}.", host=self.account.host, what=what), remedy=remedy)

    def sever(self) -> None:
        """From any thread: wake the one that uses the connection."""
        self.aborted = True
        with contextlib.suppress(OSError):
            # SSLSocket's own shutdown drops the TLS layer first: a racing send would go in clear.
            socket.socket.shutdown(self.sock, socket.SHUT_RDWR)

    def shutdown(self) -> None:
        self.sock.close()

    @abstractmethod
    def _greet(self) -> None:
        """Read the greeting and learn the capabilities."""

    @abstractmethod
    def _request_tls(self) -> bool:
        """Whether the server has agreed to begin TLS now."""

    @abstractmethod
    def ask_capabilities(self) -> None:
        """Forget the old ones."""

    def _refusal_of(self, greeting: bytes) -> Unavailable:
        return Unavailable(
            msg(
                "{where} turned us away: {greeting}.",
                where=self._where,
                greeting=readable(greeting),
            )
        )

    def _foreign(self) -> BadInput:
        return BadInput(
            msg("{where} does not speak {protocol}.", where=self._where, protocol=self.protocol),
            remedy=msg("Check the server and port."),
            action=Action.SERVER_SETTINGS,
        )

    def _dial(self, timeout_s: float) -> None:
        host = self.account.host
        self.sock.close()
        try:
            self._reach(host, timeout_s)
        except ValueError as error:
            raise BadInput(
                msg("{host!r} is not a host name.", host=host),
                remedy=msg("Check the server's name."),
                action=Action.SERVER_SETTINGS,
            ) from error
        except socket.gaierror as error:
            raise Unreachable(
                msg("The host {host} was not found.", host=host), remedy=_CHECK_ADDRESS
            ) from error
        except OSError as error:
            raise self._unreachable(
                msg("cannot be reached: {reason}", reason=term(error.strerror or error))
            ) from error
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.allow(timeout_s)
        self._reader = _reader(self._receive)

    def _reach(self, host: str, timeout_s: float) -> None:
        if not (proxy := proxy_for("mail", host, self._port)):
            self.sock = socket.create_connection((host, self._port), timeout_s)
            bridge.check(self.account, self.sock.getpeername()[0])
            return
        try:
            self.sock = socket.create_connection((proxy.host, proxy.port), timeout_s)
        except OSError as error:
            raise proxy.down(error) from error
        proxy.tunnel(self.sock, host, self._port)

    def _receive(self, buffer: memoryview) -> int | None:
        if self.tap.now() > self._deadline:
            raise self.fail(msg("never finished its answer"))
        try:
            size = 0 if self.aborted else self.tap.receive(self.sock.recv_into, buffer)
        except OSError as error:
            # The system's own timeout has a number, and means that the connection is dead.
            if self._deadline == math.inf and isinstance(error, TimeoutError) and not error.errno:
                return None
            raise self._lost(error) from error
        if not size:
            raise self.fail(msg("closed the connection"))
        return size

    def _await_plain_greeting(self) -> None:
        try:
            self.peek()
        except Transient as silence:
            # A TLS port waits for the client to speak first, so only a handshake can tell.
            try:
                self._handshake()
            except ssl.SSLCertVerificationError:
                pass
            except OSError:
                raise silence from silence.__cause__
            raise BadInput(
                msg("{where} expects TLS from the start.", where=self._where),
                remedy=msg("Set the security to TLS."),
                action=Action.SERVER_SETTINGS,
            ) from None

    def _start_tls(self) -> None:
        if not self._request_tls():
            port = USUAL_PORTS[self.account.kind]["tls"]
            raise SyncError(
                msg(
                    "{where} does not offer STARTTLS, so the password was not sent.",
                    where=self._where,
                ),
                remedy=sentences(
                    msg("Set the security to TLS, usually with port {port}.", port=port),
                    bridge.ALLOW_PLAIN if is_loopback(self.account.host) else "",
                ),
                action=Action.SERVER_SETTINGS,
            )
        self._secure()
        self.ask_capabilities()  # what was said in the clear may be forged

    def _handshake(self) -> None:
        self.sock = self._context.wrap_socket(
            self.sock, server_hostname=self.account.host, do_handshake_on_connect=False
        )
        self.sock.do_handshake()
        self._reader = _reader(self._receive)  # drops whatever came in the clear

    def _secure(self) -> None:
        try:
            self._handshake()
        except ssl.SSLCertVerificationError as error:
            raise _distrust(self.account.host, error) from error
        except OSError as error:
            if type(error) is not ssl.SSLError:
                raise self._lost(error) from error
            remedy = (
                msg("Choose another port, or set the security to STARTTLS.")
                if self.account.security == "tls"
                else msg("Choose another port.")
            )
            raise BadInput(
                msg(
                    "{where} does not speak TLS 1.2 or later ({reason}).",
                    where=self._where,
                    reason=error.reason,
                ),
                remedy=remedy,
                action=Action.SERVER_SETTINGS,
            ) from error
        bridge.check_certificate(self.account, self.sock)

    def _lost(self, error: OSError) -> Transient:
        silent = isinstance(error, TimeoutError)
        return self.fail(msg("stopped answering") if silent else msg("closed the connection"))

    def _unreachable(self, what: str) -> Unreachable:
        remedy = sentences(
            bridge.START_IT if is_loopback(self.account.host) else "", _CHECK_ADDRESS
        )
        return Unreachable(msg("{where} {what}.", where=self._where, what=what), remedy=remedy)


def _distrust(host: str, error: ssl.SSLCertVerificationError) -> SyncError:
    if error.verify_code in _CERTIFICATE_DATES:
        what = msg("has expired or is not valid yet")
        remedy = msg("Check this computer's clock, or ask the server's owner to renew it.")
    elif error.verify_code in _CERTIFICATE_NAMES:
        what = msg("was made for another host")
        remedy = msg("Use the server's name as your provider publishes it.")
    else:
        what = msg("is not trusted ({reason})", reason=error.verify_message)
        remedy = msg("If the server has its own authority, give that certificate as the CA file.")
    return SyncError(
        msg("The certificate of {host} {what}.", host=host, what=what),
        remedy=sentences(remedy, bridge.TRUST_IT if is_loopback(host) else ""),
        action=Action.SERVER_SETTINGS,
    )


def _reader(fill: Callable[[memoryview], int | None]) -> io.BufferedReader:
    return io.BufferedReader(_Inflow(fill), CHUNK)


class _Inflow(io.RawIOBase):
    def __init__(self, fill: Callable[[memoryview], int | None]) -> None:
        self._fill = fill

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        return self._fill(buffer)
