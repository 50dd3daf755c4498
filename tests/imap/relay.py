"""A proxy in front of Dovecot, with switches for how providers list and announce mail."""

import contextlib
import re
import socket
import ssl
import threading
import time

from tests.rig.mailrig import HOST

EXCHANGE = "IMAP4 IMAP4rev1 AUTH=PLAIN UIDPLUS MOVE ID UNSELECT CHILDREN IDLE NAMESPACE LITERAL+"


class Relay:
    def __init__(self, server):
        self.ca_file, self._target = server.ca_file, server.imap
        self.commands = []
        self.rowless = set()
        """UIDs that are counted, and left out of every FETCH."""
        self.pushes = True
        self.modseq = None
        """What every message's MODSEQ is said to be. CHANGEDSINCE then finds none."""
        self.highest_modseq = None
        self.delays_s = {}
        """By command."""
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
            idling = threading.Event()
            down = threading.Thread(target=self._answer, args=(server, client, idling), daemon=True)
            down.start()
            try:
                for line in lines:
                    server.sendall(self._asked(line, idling))
            finally:
                server.shutdown(socket.SHUT_RDWR)
                down.join()

    def _asked(self, line, idling):
        if found := re.match(rb"c\d+ (.*)\r\n", line):
            self.commands.append(found[1])
            time.sleep(self.delays_s.get(found[1].split()[0], 0))
            idling.set() if found[1] == b"IDLE" else idling.clear()
        if self.modseq is not None:
            line = re.sub(rb"CHANGEDSINCE \d+", b"CHANGEDSINCE %d" % 2**62, line)
        return line

    def _answer(self, server, client, idling):
        with contextlib.suppress(OSError), server.makefile("rb") as lines:
            for answer in lines:
                line = answer
                while size := re.search(rb"\{(\d+)\}\r\n\Z", line):
                    answer += lines.read(int(size[1])) + (line := lines.readline())
                row = re.match(rb"\* \d+ FETCH \(UID (\d+)", answer)
                if row and int(row[1]) in self.rowless:
                    continue
                if idling.is_set() and not self.pushes and answer.startswith(b"* "):
                    continue
                if self.modseq is not None:
                    answer = re.sub(rb"\bMODSEQ \(\d+", b"MODSEQ (%d" % self.modseq, answer)
                if self.highest_modseq is not None:
                    said = b"HIGHESTMODSEQ %d" % self.highest_modseq
                    answer = re.sub(rb"HIGHESTMODSEQ \d+", said, answer)
                client.sendall(answer)
