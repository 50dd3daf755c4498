"""The terminal's side of a sign-in: the browser, the password and Ctrl-C."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import overload

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.terminal import ask_for, can_ask, say
from desktopsync.core.errors import EngineGone, SyncError
from desktopsync.core.messages import msg, term
from desktopsync.core.status import AccountStatus, Fault, SignIn
from desktopsync.ipc.client import Client
from desktopsync.text import sign_in as wording


class Password:
    """Asks once, since a sign-in may start over and one password may do for two accounts."""

    def __init__(self, user: str = "", instead: str = "", noun: str = "password") -> None:
        """`instead` is what to give where there is no terminal to ask for the `noun` of `user`."""
        self._user, self._instead, self._noun = user, instead, term(noun)
        self._advice = ""
        self.typed: str | None = None

    def for_sign_in(self, started: SignIn) -> str | None:
        if self.typed is None and started.advice not in ("", self._advice):
            self._advice = started.advice
            say(started.advice, err=True)
        if self.typed is None and (server := started.password_for):
            if can_ask():
                say(msg("The {noun} goes to {server}.", noun=self._noun, server=server), err=True)
            question = msg("The {noun} for {user}", noun=self._noun, user=self._user)
            self.typed = ask_for(question, self._instead, secret=True)
        return self.typed if started.password_for else None


@overload
def sign_in(
    begin: Callable[[Client], SignIn], password: Password | None = None
) -> AccountStatus: ...
@overload
def sign_in(begin: Callable[[Client], SignIn | None], *, err: bool) -> AccountStatus | None: ...
def sign_in(
    begin: Callable[[Client], SignIn | None],
    password: Password | None = None,
    *,
    err: bool = False,
) -> AccountStatus | None:
    """With `err`, standard output is left alone."""
    browsed = False
    asker = password or Password()

    def attempt(client: Client) -> AccountStatus | None:
        nonlocal browsed
        if not (started := begin(client)):
            return None
        browsing = ExitStack()
        try:
            if started.url:
                if browsed:
                    say(
                        msg("The engine stopped, so the sign-in starts over at a new address."),
                        err=err,
                    )
                browsed = True
                browsing.enter_context(_browse(started.url, err))
                for likeliest in started.if_blocked[:1]:  # after the address, as it may have one
                    say(likeliest, err=True)
            return client.finish_sign_in(started, asker.for_sign_in(started))
        except SyncError as error:
            if wording.may_be_blocked(Fault.of(error)):
                _help(started)
            raise
        except (KeyboardInterrupt, click.Abort):
            _help(started)  # a page that blocks the sign-in leaves no other way out
            with suppress(EngineGone):
                in_time = client.cancel_sign_in(started)
                say(
                    msg("Sign-in cancelled.") if in_time else msg("Too late: it is saved."),
                    err=True,
                )
            raise
        finally:
            browsing.close()

    account = ask(attempt)
    if account and (ending := wording.login_end(account, time.time())):
        say(ending, colour="yellow", err=err)
    return account


def say_for_admin(lines: Sequence[str]) -> None:
    if lines:
        say(wording.FOR_ADMIN, err=True)
        for line in "", *lines, "":
            say(line and msg("  {line}", line=line), err=True)


def _help(started: SignIn) -> None:
    for advice in started.if_blocked[1:]:
        say(advice, err=True)
    say_for_admin(started.for_admin)


def _browse(url: str, err: bool) -> AbstractContextManager[None]:
    import webbrowser

    from desktopsync.cli import elsewhere

    if elsewhere.has_no_browser():
        return elsewhere.signing_in(url, err)
    say(msg("Sign in with your browser, or press Ctrl-C to cancel. If none opens, go to:"), err=err)
    say(url, err=err)
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    return nullcontext()
