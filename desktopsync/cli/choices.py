"""Commands that choose what of an account is copied."""

import time
from collections.abc import Callable
from typing import Any

import click
from msgspec.structs import asdict

from desktopsync.cli.accounts import drive_hint, find, only_option, skip_option
from desktopsync.cli.engine import ask
from desktopsync.cli.signin import sign_in
from desktopsync.cli.terminal import command, json_option, say, say_json, see, table
from desktopsync.connectors.google.settings import SERVICES
from desktopsync.core import registry
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import count, msg, sentences, series, term
from desktopsync.core.registry import Content
from desktopsync.core.status import Folder, NamedFolder, ServiceStatus
from desktopsync.ipc.client import Client
from desktopsync.text import services as known
from desktopsync.text import words
from desktopsync.text.language import tr
from desktopsync.text.services import DriveFolder

_name = click.argument("name")
_service = click.Choice(list(SERVICES), case_sensitive=False)
_CHOSEN_SERVICES = [
    service
    for provider in registry.providers().values()
    if len(provider.services) > 1
    for service in provider.account.choices
]


@click.command()
@_name
@click.option("--on", type=_service, multiple=True, help="May open a sign-in. May be repeated.")
@click.option("--off", type=_service, multiple=True, help="Keeps its copy. May be repeated.")
@json_option
def services(name: str, on: tuple[str, ...], off: tuple[str, ...], as_json: bool) -> None:
    """List the services of a Google account, or switch them on and off."""
    account = find(name)
    if account.kind != "google":
        by_login = any(f.name == "services" for f in registry.provider(account.kind).fields)
        login = f"{command('login', account.name)} --services S,…"
        raise BadInput(
            msg("{name} is not a Google account.", name=account.name),
            remedy=see(login) if by_login else msg("It has no services to switch."),
        )
    if on or off:
        sign_in(lambda c: c.switch_services(account.name, on=on, off=off), err=as_json)
        account = find(name)
    running = {service.name: service for service in account.services}
    now = time.time()
    every = [running.get(service, ServiceStatus(service)) for service in SERVICES]
    if as_json:
        say_json([asdict(service) | {"on": service.name in running} for service in every])
        return
    unsent = known.unsent(ask(Client.problems) if account.not_copied else [])
    rows = [
        (s.name, tr("on"), series((count(s.items, "item"), state)))
        if s.name in running
        else (s.name, tr("off"), "")
        for s in every
        for state in [known.state(s, now, unsent[account.name, s.name])]
    ]
    table((tr("SERVICE"), tr("SYNC"), tr("STATE")), rows, [service.error for service in every])
    if off:
        say(msg("What is already copied stays."))
    if "drive" in on:
        say(drive_hint(account.name))


def _format_options(function: Callable[..., None]) -> Callable[..., None]:
    for kind in reversed(known.EXPORTED):
        formats = click.Choice(known.formats(kind), case_sensitive=False)
        help = msg("Drive: the format for Google {kind}.", kind=term(kind.title()))
        function = click.option(f"--{kind}", type=formats, help=help)(function)
    return function


def _cap_bytes(text: str) -> int | None:
    return None if text.lower() == "off" else known.cap_bytes(text)


@click.command()
@_name
@click.option(
    "--service",
    type=click.Choice(_CHOSEN_SERVICES, case_sensitive=False),
    help="For an account with several.",
)
@only_option
@skip_option
@click.option("--all", "everything", is_flag=True, help="Copy every folder.")
@click.option("--shared-drives/--no-shared-drives", default=None, help="Drive: copy them too.")
@click.option("--shared-with-me/--no-shared-with-me", default=None, help="Drive: copy it too.")
@click.option(
    "--computers/--no-computers", default=None, help="Drive: copy computers' backups too."
)
@click.option(
    "--flagged-files/--no-flagged-files",
    default=None,
    help="Drive: download your own files that Google takes for malware or spam. They may be.",
)
@_format_options
@click.option(
    "--removed-cap", metavar="GB|off", help=sentences(msg("Drive: off by default."), known.CAP)
)
@json_option
def folders(
    name: str,
    service: str | None,
    only_folders: tuple[str, ...],
    skip_folders: tuple[str, ...],
    everything: bool,
    removed_cap: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """List an account's folders, calendars or books, or choose among them.

    A choice replaces the last one. What is already copied stays.
    """
    only = only_folders
    skip = skip_folders
    if everything and (only or skip):
        raise click.UsageError(tr("Give --all, or --only and --skip, but not both."))
    options: Any = {key: value for key, value in given.items() if value is not None}
    if removed_cap is not None:
        options["removed_cap_bytes"] = _cap_bytes(removed_cap)
    if options and not (everything or only or skip):
        saved = ask(lambda client: client.account_settings(name)).choice("drive")
        only = saved.only
        skip = saved.skip
    if choosing := everything or only or skip or options:
        found = ask(lambda c: c.choose_folders(name, service, only=only, skip=skip, **options))
    else:
        found = ask(lambda client: client.folders(name, service))
    if as_json:
        say_json(found)
        return
    service = service or find(name).services[0].name
    content = registry.content_of(service)
    if service == "drive":
        _show_drive(name, found)
    elif not found:
        say(msg("There is nothing to choose from."))
    elif content is Content.PAGES:
        books = [(_mark(f), f.id, f.address, f.name) for f in found if isinstance(f, NamedFolder)]
        table((tr("SYNCED"), tr("ID"), tr("ADDRESS"), tr("BOOK")), books, [None] * len(books))
    else:
        rows = [(_mark(folder), folder.name) for folder in found]
        table((tr("SYNCED"), term(known.part(service).upper())), rows, [None] * len(rows))
    if choosing and content is Content.MAIL:
        say(msg("Saved. Mail that is already copied stays."))
    elif choosing:
        say(msg("Saved. What is already copied stays."))


def _mark(folder: Folder) -> str:
    return tr("yes") if folder.selected else tr("no")


def _show_drive(name: str, found: list[Folder]) -> None:
    rows = [
        (_mark(folder), folder.files, f"{words.size(folder.size):>10}", folder.name)
        for folder in found
        if isinstance(folder, DriveFolder)
    ]
    table((tr("SYNCED"), tr("FILES"), tr("SIZE").rjust(10), tr("FOLDER")), rows, [None] * len(rows))
    account, free_bytes = ask(lambda c: (c.account_settings(name), c.free_bytes(name)))
    say(known.total((folder for folder in found if folder.selected), free_bytes))
    drive = account.choice("drive")
    assert isinstance(drive, DriveOptions)
    exports = series(
        msg("{kind} as {format}", kind=term(kind.title()), format=getattr(drive, kind))
        for kind in known.EXPORTED
    )
    say(msg("Exported, and not in these sizes: {exports}.", exports=exports))
    if cap := drive.removed_cap_bytes:
        say(sentences(msg("The cap on Removed/ is {size}.", size=words.size(cap)), known.CAP))
    if "drive" not in account.services:
        say(
            msg(
                "Drive is off. To start it, run: {command}",
                command=command("services", name) + " --on drive",
            )
        )
