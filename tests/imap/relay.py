"""A proxy in front of Dovecot, with switches for how providers list, search and announce mail."""

import contextlib
import re
import socket
import ssl
import threading
import time

from tests.rig.mailrig import HOST

EXCHANGE = "IMAP4 IMAP4rev1 AUTH=PLAIN UIDPLUS MOVE ID UNSELECT CHILDREN IDLE NAMESPACE LITERAL+"


class _Talk:
    """One connection's."""

    def __init__(self):
        self.idling, self.refused = False, set()


class Relay:
    def __init__(self, server):
        self.ca_file, self._target = server.ca_file, server.imap
        self.commands = []
        self.rowless = set()
        """UIDs that are counted, and left out of every FETCH."""
        self.unlistable, self.sends_rows_before = set(), False
        """Sequence numbers at which a listing ends with NO."""
        self.refused_uploads = ()
        """Which APPEND commands end with NO, counted from 0."""
        self.pushes = True
        self.modseq = None
        """What every message's MODSEQ is said to be. CHANGEDSINCE then finds none."""
        self.highest_modseq = None
        self.delays_s = {}
        """By command."""
        self.rules = []
        """Each is a pattern in a command, and what the server gets in its place."""
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(server.root / "server.pem", server.root / "server.key")
        self._sockets = [socket.create_server((HOST, 0))]
        self.port = self._sockets[0].getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def sent(self, pattern):
        return [command for command in self.commands if re.match(pattern, command)]

    def close(self):
        for sock in self._sockets:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self._sockets[0].close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._sockets[0].accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(sock,), daemon=True).start()

    def _serve(self, sock):
        with (
            contextlib.suppress(OSError),
            self._context.wrap_socket(sock, server_side=True) as client,
            socket.create_connection((HOST, self._target)) as server,
            client.makefile("rb") as lines,
        ):
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets += [client, server]
            talk = _Talk()
            down = threading.Thread(target=self._answer, args=(server, client, talk), daemon=True)
            down.start()
            try:
                for line in lines:
                    server.sendall(self._asked(line, talk))
            finally:
                server.shutdown(socket.SHUT_RDWR)
                down.join()

    def _asked(self, line, talk):
        if found := re.match(rb"c\d+ (.*)\r\n", line):
            self.commands.append(found[1])
            time.sleep(self.delays_s.get(found[1].split()[0], 0))
            talk.idling = found[1] == b"IDLE"
        if found := re.match(rb"(c\d+) FETCH (\d+):(\d+|\*) (\(UID FLAGS\))", line):
            line = self._listing(talk, *found.groups()) or line
        upload = re.match(rb'(c\d+) APPEND "', line)
        if upload and len(self.sent(b"APPEND")) - 1 in self.refused_uploads:
            talk.refused.add(upload[1])
            line = line.replace(b'APPEND "', b'APPEND "No such folder', 1)
        if self.modseq is not None:
            line = re.sub(rb"CHANGEDSINCE \d+", b"CHANGEDSINCE %d" % 2**62, line)
        for rule in self.rules:
            line = re.sub(*rule, line)
        return line

    def _listing(self, talk, tag, low, high, items):
        asked = range(int(low), 2**32 if high == b"*" else int(high) + 1)
        stop = min((at for at in self.unlistable if at in asked), default=None)
        if not stop:
            return None
        talk.refused.add(tag)
        if self.sends_rows_before and stop > asked.start:
            return b"%b FETCH %b:%d %b\r\n" % (tag, low, stop - 1, items)
        return tag + b" NOOP\r\n"

    def _answer(self, server, client, talk):
        with contextlib.suppress(OSError), server.makefile("rb") as lines:
            for answer in lines:
                line = answer
                while size := re.search(rb"\{(\d+)\}\r\n\Z", line):
                    answer += lines.read(int(size[1])) + (line := lines.readline())
                row = re.match(rb"\* \d+ FETCH \(UID (\d+)", answer)
                if row and int(row[1]) in self.rowless:
                    continue
                if (tag := answer.partition(b" ")[0]) in talk.refused:
                    answer = tag + b" NO Not now\r\n"
                if talk.idling and not self.pushes and answer.startswith(b"* "):
                    continue
                if self.modseq is not None:
                    answer = re.sub(rb"\bMODSEQ \(\d+", b"MODSEQ (%d" % self.modseq, answer)
                if self.highest_modseq is not None:
                    said = b"HIGHESTMODSEQ %d" % self.highest_modseq
                    answer = re.sub(rb"HIGHESTMODSEQ \d+", said, answer)
                client.sendall(answer)
