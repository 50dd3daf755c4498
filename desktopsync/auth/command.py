"""Secrets that the person's own command prints, such as `pass show mail`."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg

MAX_SECRET_BYTES = 64_000


class SecretCommand:
    """Call it for the secret. A `lasting` one is asked for once; a token, every time."""

    def __init__(self, command: str, *, lasting: bool) -> None:
        self._command, self._lasting = command, lasting
        self._lock = threading.Lock()  # one prompt, or one use of a refresh token, at a time
        self._secret = ""

    def __call__(self) -> str:
        with self._lock:
            if not (self._lasting and self._secret):
                self._secret = run_secret_command(self._command)
            return self._secret


def run_secret_command(command: str, *, deadline_s: float = 60) -> str:
    """The first line that `command` prints."""
    line = run_command(command, msg("password or token"), _failure, deadline_s=deadline_s)
    secret = first_line(
        line, lambda what: _failure(msg("The password or token command {what}.", what=what))
    )
    if secret:
        return secret
    raise _failure(msg("The password or token command printed nothing."))


def first_line(line: bytes, failure: Callable[[str], SyncError]) -> str:
    """`failure` is given what its source did, if that was not to print a line of text."""
    if len(line) > MAX_SECRET_BYTES:
        raise failure(
            msg(
                "printed a line of over {max_secret_bytes:,} bytes",
                max_secret_bytes=MAX_SECRET_BYTES,
            )
        )
    try:
        return line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise failure(msg("printed something that is not UTF-8 text")) from None


def run_command(
    command: str,
    name: str,
    failure: Callable[[str], SyncError],
    *,
    variables: dict[str, str] | None = None,
    given: bytes = b"",
    deadline_s: float = 60,
    ends_with: bytes = b"",
) -> bytes:
    """Its lines up to the first that `ends_with` this, with `given` as its input.

    The deadline leaves time to type a passphrase. Messages repeat neither the command nor its
    output: both may hold the secret.
    """
    try:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=Path.home(),  # the engine's own depends on who started it
            env=os.environ | (variables or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that its children can be ended with it
        )
    except (OSError, ValueError):
        raise failure(msg("The {name} command could not be started.", name=name)) from None
    deadline = time.monotonic() + deadline_s
    printed = bytearray()
    has_line = threading.Event()

    def read() -> None:
        # An agent that the command leaves running may hold the pipe open: wait for no end of file.
        assert process.stdout
        with process.stdout as output:
            while line := output.readline(MAX_SECRET_BYTES + 1 - len(printed)):
                printed.extend(line)
                if line.rstrip().endswith(ends_with):
                    break
            has_line.set()
            while output.read(MAX_SECRET_BYTES):
                pass

    def write() -> None:
        assert process.stdin
        with contextlib.suppress(OSError), process.stdin as pipe:  # it need not read
            pipe.write(given)

    threading.Thread(target=write, name="password command", daemon=True).start()
    threading.Thread(target=read, name="password command", daemon=True).start()
    try:
        status = process.wait(deadline_s)
        if not status and not has_line.wait(max(0.1, deadline - time.monotonic())):
            raise subprocess.TimeoutExpired("", deadline_s)
    except subprocess.TimeoutExpired:
        _end(process)
        raise failure(
            msg(
                "The {name} command did not finish in {deadline_s:g} seconds.",
                name=name,
                deadline_s=deadline_s,
            )
        ) from None
    if status:
        what = (
            msg("was not found")
            if status == 127
            else msg("failed with exit status {status}", status=status)
        )
        raise failure(msg("The {name} command {what}.", name=name, what=what))
    return bytes(printed)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _failure(message: str) -> SyncError:
    return SyncError(
        message,
        remedy=msg(
            "It runs in your home folder. Try it there in a terminal, and check that its first "
            "line is the secret."
        ),
    )
