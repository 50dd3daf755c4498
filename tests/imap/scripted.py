"""A small IMAP server that does what Dovecot never would, and keeps a transcript."""

import base64
import contextlib
import re
import socket
import ssl
import subprocess
import threading

DATE = b'"17-Jul-1996 02:44:25 -0700"'
ARRIVAL = 837_596_665
PROVIDERS = (
    "mail.me.com",
    "office365.com",
    "mail.yahoo.com",
    "163.com",
    "126.com",
    "qq.com",
    "gmail.com",
)
NAMES = "IP:127.0.0.1," + ",".join(f"DNS:*.{domain}" for domain in PROVIDERS)


def make_certificate(folder, names=NAMES, days=30):
    """Returns the authority's file and a server's TLS context."""

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

    key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    (folder / "ext").write_text(f"subjectAltName={names}\nauthorityKeyIdentifier=keyid\n")
    openssl(f"req -x509 {key} -subj /CN=CA -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign")
    openssl(f"req {key} -subj /CN=server -keyout key.pem -out request.pem")
    openssl(
        f"x509 -req -in request.pem -CA ca.pem -CAkey ca.key -days {days} -extfile ext -out c.pem"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "c.pem", folder / "key.pem")
    return str(folder / "ca.pem"), context


def bearer(token):
    return base64.b64encode(f"user=user\1auth=Bearer {token}\1\1".encode())


def body(uid):
    return b"Subject: %d\r\n\r\nText\r\n" % uid


def literal(data):
    return b"{%d}\r\n%b" % (len(data), data)


def whole(uid, data=None):
    text = literal(data or body(uid))
    return b"* %d FETCH (UID %d INTERNALDATE %b BODY[] %b)" % (uid, uid, DATE, text)


def asked(command):
    """The UIDs that a UID FETCH names."""
    runs = [[int(end) for end in run.split(b":")] for run in command.split()[2].split(b",")]
    return [uid for run in runs for uid in range(run[0], run[-1] + 1)]


class Stage:
    """A listener with a script and a transcript. Subclasses speak a protocol."""

    def __init__(self, certificate, greeting, tls):
        self.ca_file, self._context = certificate
        self.greeting = greeting
        self.transcript = []
        self._tls, self._script, self._sockets = tls, [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def on(self, pattern, *lines):
        """Replace the answer to a command. None hangs up, and a function of it gives more lines."""
        self._script.insert(0, (pattern, lines))

    def throttle(self, pattern, refusal):
        """Refuse these commands until the function that this returns is called."""
        self.on(pattern, refusal)
        rule = self._script[0]
        return lambda: self._script.remove(rule)

    def sent(self, verb):
        return [command for command in self.transcript if command.startswith(verb)]

    def hang_up(self):
        for sock in self._sockets:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.hang_up()
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(sock,), daemon=True).start()

    def _serve(self, sock):
        with contextlib.suppress(OSError), sock:
            if not self._tls:
                sock.sendall(self.greeting)
                if not self._converse(sock):
                    return
            with self._context.wrap_socket(sock, server_side=True) as secured:
                if self._tls:
                    secured.sendall(self.greeting)
                self._converse(secured)

    def _answers(self, command):
        self.transcript.append(command)
        for entry in next(lines for pattern, lines in self._script if re.match(pattern, command)):
            yield from entry(command) if callable(entry) else [entry]


class Scripted(Stage):
    """By default a bare IMAP4rev1 server whose INBOX holds `uids`.

    A line that starts with OK, NO or BAD is tagged, and one with + waits for the client's line.
    """

    def __init__(self, certificate, *, tls=True):
        super().__init__(certificate, b"* OK ready\r\n", tls)
        self.offers = b"IMAP4rev1"
        self.uids = [1, 2, 3]
        self.on(rb"", b"BAD unknown")
        self.on(rb"LOGIN|ID |ENABLE|STARTTLS|NOOP", b"OK")
        self.on(rb"CAPABILITY", lambda _: [b"* CAPABILITY " + self.offers, b"OK"])
        self.on(rb"LIST", b'* LIST () "/" INBOX', b"OK")
        self.on(rb"EXAMINE", lambda _: self.opened())
        self.on(rb"FETCH", self.listing)
        self.on(rb"UID FETCH", lambda command: [*map(whole, asked(command)), b"OK"])

    def opened(self, validity=7, modseq=None):
        facts = [b"* %d EXISTS" % len(self.uids), b"* OK [UIDVALIDITY %d] ." % validity]
        return [*facts, *([b"* OK [HIGHESTMODSEQ %d] ." % modseq] if modseq else []), b"OK"]

    def listing(self, command):
        low, high = command.split()[1].replace(b"*", b"%d" % len(self.uids)).split(b":")
        for at in range(int(low), int(high) + 1):
            yield b"* %d FETCH (UID %d FLAGS ())" % (at, self.uids[at - 1])
        yield b"OK"

    def _answers(self, command):
        """No script is asked about the newest message, which rides along with each listing."""
        if b"HEADER.FIELDS (MESSAGE-ID SUBJECT)" not in command:
            return super()._answers(command)
        self.transcript.append(command)
        return [b"OK"]

    def _converse(self, sock):
        """Returns whether the client has asked for TLS."""
        self._sockets.append(sock)
        with sock.makefile("rb") as reader:
            for line in reader:
                while size := re.search(rb"\{(\d+)\}\r\n\Z", line):
                    sock.sendall(b"+ go on\r\n")
                    line += reader.read(int(size[1])) + reader.readline()
                tag, _, command = line[:-2].partition(b" ")
                for answer in self._answers(command):
                    if answer is None:
                        return False
                    if answer.startswith((b"OK", b"NO", b"BAD")):
                        answer = b"%b %b ." % (tag, answer)
                    sock.sendall(answer + b"\r\n")
                    if answer.startswith(b"+"):
                        self.transcript.append(reader.readline()[:-2])
                if command == b"STARTTLS":
                    return True
        return False
