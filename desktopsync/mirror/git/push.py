"""Pushing and fetching, by the person's own Git.

libgit2 knows neither credential helpers nor ~/.ssh/config, and cannot be stopped at a deadline.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import ItemRejected, SyncError, Transient
from desktopsync.core.messages import msg

SILENT_S = 60.0
_LOOK_S, _TAIL_BYTES = 0.1, 1 << 20
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_SSH_COMMAND": "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=30",
    "GIT_ALLOW_PROTOCOL": "file:ssh:https:http",
}
_INHERITED = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSL_CAINFO")
_BY_HAND = msg("Run `git push` with that address in the book's folder to see why.")
_NO_BRANCH = "fatal: couldn't find remote ref"
_OUTRUN = r"\[rejected\]|cannot lock ref .* but expected|incorrect old value provided"


class Outrun(ItemRejected):
    """The remote has commits that a push would drop."""


def send(root: Path, url: str, tips: Mapping[str, str], is_due: Callable[[], bool]) -> None:
    command = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--progress"]
    command += ["--no-signed", "--recurse-submodules=no", "--", url]
    _run(root, url, command + [f"{tip}:refs/heads/{name}" for name, tip in tips.items()], is_due)


def fetch(root: Path, url: str, branch: str, into: str, is_due: Callable[[], bool]) -> bool:
    """It changes no reference but `into`. False if the remote has no such branch."""
    command = ["fetch", "--progress", "--no-tags", "--no-prune", "--no-recurse-submodules"]
    command += ["--no-write-fetch-head", "--no-auto-gc", "--no-write-commit-graph", "--refmap="]
    said = _run(root, url, [*command, "--", url, f"+refs/heads/{branch}:{into}"], is_due)
    return not _lacks_branch(said)


def _lacks_branch(output: str) -> bool:
    return any(line.startswith(_NO_BRANCH) for line in output.splitlines())


def remote_tip(root: Path, url: str, branch: str, is_due: Callable[[], bool]) -> str:
    """Empty if the remote has no such branch."""
    listed = _run(root, url, ["ls-remote", "--", url, f"refs/heads/{branch}"], is_due)
    found = re.search(rf"^([0-9a-f]{{40}})\trefs/heads/{re.escape(branch)}\r?$", listed, re.M)
    return found[1] if found else ""


def _run(root: Path, url: str, command: list[str], is_due: Callable[[], bool]) -> str:
    """Gives the end of Git's output. It ends early if `is_due` says so, or raises.

    Messages repeat neither the address nor Git's output: either may hold a token.
    """
    settings = {"core.hooksPath": os.devnull, "credential.interactive": "false"}
    # A fetch that is cut off by a power cut must not leave a torn object under a good name.
    settings["core.fsync"] = "objects,reference"
    if url.startswith("https:"):
        settings[f"http.{url}.sslVerify"] = "true"  # the closest match wins
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _INHERITED}
    env |= _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    # Not a pipe, which a credential cache or a shared ssh connection would hold open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                ["git", "--git-dir=.git", *command],
                cwd=root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # no terminal to prompt on, and its children end with it
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError:
            raise ItemRejected(
                msg("Pushing a book needs Git, which could not be started."),
                remedy=msg("Install Git, or take the remote out of the settings."),
            ) from None
        try:
            status = _wait(process, output.fileno(), is_due)
        finally:
            _end(process)
        if status is None:
            raise Transient(
                msg("The Git remote of {book} did not finish in time.", book=root.name),
                remedy=msg("Check the network. If the book is large, pull and push it yourself."),
            )
        output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
        said = output.read().decode(errors="replace")
        if status and not (command[0] == "fetch" and _lacks_branch(said)):
            raise _failure(root.name, said.replace(url, ""))
        return said


def _wait(process: subprocess.Popen[bytes], output: int, is_due: Callable[[], bool]) -> int | None:
    """Git reports its progress, so a push that is only large can be told from one that hangs."""
    size, heard_at = 0, time.monotonic()
    while time.monotonic() - heard_at < SILENT_S:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_LOOK_S)
        if is_due():
            break
        if (written := os.fstat(output).st_size) > size:
            size, heard_at = written, time.monotonic()
    return None


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if sys.platform == "win32":
            process.kill()
        else:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _failure(book: str, output: str) -> SyncError:
    if re.search(_OUTRUN, output):
        return Outrun(
            msg("The Git remote of {book} has commits that the book lacks.", book=book),
            remedy=msg(
                "Pull and merge them in the book's folder, or use an empty remote. No push is "
                "forced."
            ),
        )
    refusals = {
        r"\[remote rejected\]": (
            msg("The Git remote of {book} declined the push.", book=book),
            msg("Check its branch protection, and that it is a bare repository."),
        ),
        "Host key verification failed": (
            msg("The Git remote of {book} has an unknown or changed host key.", book=book),
            msg("Connect once with `ssh` in a terminal, and check the key."),
        ),
        "certificate": (
            msg("The Git remote of {book} has a certificate that is not trusted.", book=book),
            msg("Check the address, or name your authority in Git's http.sslCAInfo."),
        ),
        "Authentication failed|could not read (Username|Password)|Permission denied"
        "|error: 40[13]": (
            msg("The Git remote of {book} did not accept your login.", book=book),
            msg("Add your key to the ssh agent, or save the login in Git's credential helper."),
        ),
        "not appear to be a git repository|[Rr]epository.* not found": (
            msg("The Git remote of {book} does not exist.", book=book),
            msg("Create it, or correct its address in the settings."),
        ),
    }
    for pattern, (cause, remedy) in refusals.items():
        if re.search(pattern, output):
            return ItemRejected(cause, remedy=remedy)
    return Transient(
        msg("The Git remote of {book} could not be reached, or failed.", book=book), remedy=_BY_HAND
    )
