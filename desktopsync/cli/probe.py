"""`desktopsync doctor NAME --probe`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import click

from desktopsync.cli.follow import FAILED
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import agrees, can_ask, plain, say, say_json
from desktopsync.core import messages
from desktopsync.core.messages import msg
from desktopsync.core.probing import ProbeReport
from desktopsync.daemon.host import connect
from desktopsync.ipc.client import Client
from desktopsync.text import probing


def run_probe(name: str, *, write: bool, yes: bool, as_json: bool) -> int:
    with connect(templates=True) as client:
        account = client.account_settings(name)  # a wrong name is refused before any question
        is_google = account.kind == "google" and not account.delegation
        if write and not yes:
            say(probing.WRITING, err=True)
            if not agrees(msg("Write to {name}?", name=name)):
                return FAILED
        report = _probed(client, name, write)
        if report.read_only and is_google and not yes and _allowed(name, report.read_only):
            report = _probed(client, name, write)
    if as_json:
        say_json({"ok": report.ok, **messages.plain(report)})
    else:
        for line in probing.as_markdown(report):
            say(line)
        if report.read_only:
            say(
                msg(
                    "For a Google account, run this on a terminal without --yes to be offered the "
                    "permission. A token has to be replaced."
                ),
                err=True,
            )
        elif not write and any(row.note == probing.NEEDS_WRITE for row in report.rows):
            say(msg("To check writing too, add --write."), err=True)
        say(probing.SHAREABLE, err=True)
    return 0 if report.ok else FAILED


def _probed(client: Client, name: str, write: bool) -> ProbeReport:
    if can_ask():
        say(msg("This can take a minute or two…"), err=True)
    with _finishing_first() if write else nullcontext():
        return client.probe(name, write=write)


def _allowed(name: str, services: list[str]) -> bool:
    question = msg("The login may only read. Sign in again, and allow writing?")
    asking = partial(Client.begin_allow_restore, to=name, services=services)
    return click.confirm(plain(question), err=True) and bool(sign_in(asking, err=True))


@contextmanager
def _finishing_first() -> Iterator[None]:
    """The engine may be this process's own, and must get to trash what it has made."""

    def warn_once(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        say(msg("It is finishing, so as to leave no item behind. Ctrl-C again stops it."), err=True)

    usual = signal.signal(signal.SIGINT, warn_once)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
