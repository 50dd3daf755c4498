"""TLS and the login for Courier. All that follows is its own `imapd` or `courierpop3d`.

Courier's login programs need a daemon at a fixed path of the system, so they cannot be private.
Arguments: the top of Courier's files, the server's folder, the password, and the two ports.
"""

import asyncio
import contextlib
import os
import shlex
import ssl
import sys
from asyncio import StreamReader, StreamWriter
from pathlib import Path

_HOST = "127.0.0.1"
_OFFERS = (
    "IMAP4rev1 UIDPLUS CHILDREN NAMESPACE THREAD=ORDEREDSUBJECT THREAD=REFERENCES SORT QUOTA IDLE"
)
# Its usual LOGIN-DELAY is left out: it is not enforced, and each sync would wait for it.
_CAPA = b"+OK\r\nTOP\r\nUSER\r\nPIPELINING\r\nUIDL\r\n.\r\n"


class Login:
    def __init__(self, top: Path, root: Path, password: str) -> None:
        self._top, self._root, self._password = top, root, password
        self._owner = {"user": root.stat().st_uid, "group": root.stat().st_gid}

    async def serve(self, imaps: int, pop3s: int) -> None:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self._root / "server.pem", self._root / "server.key")
        # IDLE hears of changes from it. Started here, it ends with the rest of the group.
        watcher = self._top / "usr/libexec/gam_server"
        await asyncio.create_subprocess_exec(
            watcher, "--notimeout", str(os.getpid()), **self._owner
        )
        await asyncio.start_server(self._pop3, _HOST, pop3s, ssl=context)
        await asyncio.start_server(self._imap, _HOST, imaps, ssl=context)
        await asyncio.Event().wait()

    def _knows(self, user: str, password: str) -> bool:
        return password == self._password and user in os.listdir(self._root / "home")

    async def _imap(self, reader: StreamReader, writer: StreamWriter) -> None:
        with contextlib.suppress(OSError, ValueError), contextlib.closing(writer):
            writer.write(f"* OK [CAPABILITY {_OFFERS}] Courier-IMAP ready.\r\n".encode())
            while line := await reader.readline():
                tag, verb, *words = shlex.split(line.decode())
                if verb.upper() == "CAPABILITY":
                    writer.write(f"* CAPABILITY {_OFFERS}\r\n{tag} OK done\r\n".encode())
                elif verb.upper() == "LOGIN" and len(words) == 2 and self._knows(*words):
                    await self._admit("usr/bin/imapd", words[0], reader, writer, IMAPLOGINTAG=tag)
                    break
                else:
                    writer.write(f"{tag} NO Login failed.\r\n".encode())

    async def _pop3(self, reader: StreamReader, writer: StreamWriter) -> None:
        with contextlib.suppress(OSError, ValueError), contextlib.closing(writer):
            writer.write(b"+OK Hello there.\r\n")
            user = ""
            while line := (await reader.readline()).strip():
                verb, _, word = line.decode().partition(" ")
                if verb.upper() == "CAPA":
                    writer.write(_CAPA)
                elif verb.upper() == "USER":
                    user = word
                    writer.write(b"+OK Password required.\r\n")
                elif verb.upper() == "PASS" and self._knows(user, word):
                    await self._admit("usr/lib/courier/courier/courierpop3d", user, reader, writer)
                    break
                else:
                    writer.write(b"-ERR Login failed.\r\n")

    async def _admit(
        self, program: str, user: str, reader: StreamReader, writer: StreamWriter, **more: str
    ) -> None:
        settings = {
            "AUTHENTICATED": user,
            "AUTHADDR": user,
            "MAILDIR": "Maildir",
            "TCPREMOTEIP": _HOST,
            "TCPREMOTEPORT": "0",
            "IMAP_CAPABILITY": _OFFERS,
            "IMAP_KEYWORDS": "1",
            "IMAP_ACL": "1",
            "IMAP_USELOCKS": "1",
            "IMAP_ENHANCEDIDLE": "1",
            "GAM_CLIENT_ID": str(os.getpid()),
        }
        child = await asyncio.create_subprocess_exec(
            self._top / program,
            "Maildir",
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self._root / "home" / user,
            env=os.environ | settings | more,
            **self._owner,
        )
        await asyncio.gather(
            _relay(reader, child.stdin), _relay(child.stdout, writer), child.wait()
        )


async def _relay(source: StreamReader, sink: StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(sink):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


if __name__ == "__main__":
    top, root, password, *ports = sys.argv[1:]
    asyncio.run(Login(Path(top), Path(root), password).serve(*map(int, ports)))
