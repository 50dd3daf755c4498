"""Serves requests on the control socket."""

import hmac
import logging
import os
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from multiprocessing import connection
from typing import Any

import msgspec

from desktopsync.config.profile import Profile
from desktopsync.ipc.calls import call, encode
from desktopsync.ipc.wire import MAX_REQUEST_BYTES, Contact, Request, contact_file

log = logging.getLogger(__name__)

_REQUEST_WITHIN_S = 10
_LONGEST_SOCKET_PATH = 100
_GARBLED = msgspec.DecodeError, UnicodeDecodeError, RecursionError


class Server:
    """Calls `methods` with arguments checked against their annotations, each call in a thread.

    A method that is a generator sends a reply per value; None only checks that the client is there.
    """

    def __init__(
        self,
        profile: Profile,
        methods: Callable[[str], Callable[..., Any]],
        before: Callable[[], None],
    ) -> None:
        self._methods, self._before = methods, before
        self._contact_file = contact_file(profile)
        self._key = secrets.token_hex(16)
        self._closed = False
        self._calls: set[threading.Thread] = set()
        self._spare_dir: str | None = None
        self._address = self._choose_address(profile)
        self._listener = connection.Listener(self._address, backlog=128)
        if sys.platform != "win32":
            os.chmod(self._address, 0o600)
        handle, temporary = tempfile.mkstemp(dir=profile.data_dir)
        with open(handle, "wb") as file:
            file.write(msgspec.json.encode(Contact(self._address, self._key, os.getpid())))
        os.replace(temporary, self._contact_file)
        self._acceptor = threading.Thread(target=self._accept, name="control", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Requests under way get a moment to finish. Generators end at their next value."""
        self._closed = True
        self._contact_file.unlink(missing_ok=True)
        with suppress(OSError):
            connection.Client(self._address).close()  # wakes the acceptor
        self._acceptor.join(1)
        with suppress(OSError):
            self._listener.close()
        if self._spare_dir:
            shutil.rmtree(self._spare_dir, ignore_errors=True)
        for thread in list(self._calls):
            thread.join(1)

    def _choose_address(self, profile: Profile) -> str:
        if sys.platform == "win32":
            return rf"\\.\pipe\desktopsync-{secrets.token_hex(8)}"
        path = profile.data_dir / "engine.sock"
        if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
            self._spare_dir = tempfile.mkdtemp(prefix="desktopsync-", dir="/tmp")
            return f"{self._spare_dir}/engine.sock"
        path.unlink(missing_ok=True)
        return str(path)

    def _accept(self) -> None:
        while not self._closed:
            try:
                client = self._listener.accept()
            except OSError as error:
                log.warning("A client could not connect: %s", error)
                threading.Event().wait(0.1)
                continue
            threading.Thread(target=self._serve, args=(client,), name="call", daemon=True).start()

    def _serve(self, client: "connection.Connection[Any, Any]") -> None:
        with client, suppress(OSError, EOFError, *_GARBLED):
            if not client.poll(_REQUEST_WITHIN_S):
                return
            request = msgspec.json.decode(client.recv_bytes(MAX_REQUEST_BYTES), type=Request)
            if self._closed or not hmac.compare_digest(request.key.encode(), self._key.encode()):
                return
            self._calls.add(threading.current_thread())
            try:
                result = call(self._methods, request.method, request.params, self._before)
                if not isinstance(result, Generator):
                    client.send_bytes(encode(result))
                    return
            finally:
                self._calls.discard(threading.current_thread())
            with closing(result):
                for value in result:
                    if value is not None:
                        client.send_bytes(encode(value))
                    if self._closed or client.poll():
                        return
