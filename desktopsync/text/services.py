"""An account's services and Drive's folders, as every client names and sums them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypedDict, get_args

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.errors import Action, BadInput, NotConnected, ServiceOff
from desktopsync.core.messages import count, msg, sentences, series, term
from desktopsync.core.registry import Content
from desktopsync.core.status import AccountStatus, Fault, Folder, Problem, ServiceStatus, TaskStatus
from desktopsync.text import words
from desktopsync.text.language import joined, listed, shown, tr

EXPORTED = ("docs", "sheets", "slides", "drawings")
CAP = msg(
    "Past the cap, the oldest of Drive's old versions in Removed/ are deleted for good: never "
    "mail, and never a file that you edited."
)
DISMISSED = msg(
    "Dismissed. It stays counted, is still tried, and comes back if the item or the cause changes."
)
NOTHING_ON = msg("No service is switched on.")
_PARTS = {Content.EVENTS: "calendar", Content.CONTACTS: "address book", Content.PAGES: "book"}


class DriveFolder(Folder, frozen=True):
    """Google's own documents count as files, but have no size until they are exported."""

    files: int
    size: int
    """Like `files`, with its subfolders."""
    own_files: int
    own_size: int
    """Like `own_files`, without those subfolders that are listed themselves."""


class DriveChanges(TypedDict, total=False):
    """As under `drive` in config.yaml. What is left out stays as it is."""

    shared_drives: bool
    shared_with_me: bool
    computers: bool
    flagged_files: bool
    docs: str
    sheets: str
    slides: str
    drawings: str
    removed_cap_bytes: int | None


def formats(exported: str) -> tuple[str, ...]:
    return get_args(DriveOptions.__annotations__[exported])


def cap_bytes(gigabytes: str) -> int:
    with suppress(ValueError):
        if 0.001 <= float(gigabytes) <= 1e6:
            return round(float(gigabytes) * 1e9)
    raise BadInput(
        msg("{gigabytes!r} cannot be the cap on Removed/.", gigabytes=gigabytes[:40]),
        remedy=msg("Give a number of GB from 0.001 to 1000000, such as 20."),
    )


def total(chosen: Iterable[Folder], free_bytes: int) -> str:
    sized = [folder for folder in chosen if isinstance(folder, DriveFolder)]
    files = sum(f.own_files for f in sized)
    size = sum(f.own_size for f in sized)
    said = tr(
        "Chosen: {files}, {size}. Free on the disk: {free}.",
        files=count(files, "file"),
        size=words.size(size),
        free=words.size(free_bytes),
    )
    return (
        joined((said, tr("A first download of that will not fit."))) if size > free_bytes else said
    )


def title(service: str, account: AccountStatus | None = None) -> str:
    """One from the history may belong to a connector that is no longer there."""
    spec = registry.services().get(service)
    if spec and account and account.kind == "archive":  # its mail may come from anywhere
        return content(service)
    return shown(term(spec.title)) if spec else service


def content(service: str) -> str:
    """What it holds, such as Mail."""
    return shown(term(registry.content_of(service).value))


def held(account: AccountStatus) -> str:
    """As in "1,200 messages, 30 events"."""
    return listed(shown(_counted(each)) for each in account.services if each.items)


def _counted(service: ServiceStatus) -> str:
    return {
        Content.MAIL: count(service.items, "message"),
        Content.EVENTS: count(service.items, "event"),
        Content.CONTACTS: count(service.items, "contact"),
        Content.FILES: count(service.items, "file"),
        Content.PAGES: count(service.items, "page"),
    }[registry.content_of(service.name)]


def not_found(account: AccountStatus, wanted: Iterable[str] | None) -> str:
    """What to say if a new account lacks some of the `wanted` services. None stands for all."""
    specs = registry.provider(account.kind).services
    names = " ".join(wanted or (spec.name for spec in specs)).lower().replace(",", " ").split()
    running = {service.name for service in account.services}
    lacking = [spec for spec in specs if spec.name in names and spec.name not in running]
    if not lacking:
        return ""
    what = series(term(spec.title) for spec in lacking)
    return sentences(
        msg("{what} were not found at this server, so they are not copied.", what=what),
        msg("If your provider keeps them at another address, add a second account with it."),
    )


def part(service: str) -> str:
    """What one chooses from in it."""
    return _PARTS.get(registry.content_of(service), "folder")


def itemized(account: AccountStatus) -> tuple[ServiceStatus, ...]:
    """The services that get a line each. Often the account's own line says it all."""
    alone = len(account.services) == 1 and _implied(account.services[0].name)
    return () if alone else account.services


def subject(task: TaskStatus, account: AccountStatus | None = None) -> str:
    """Whose task it is: "work", or "work (Drive)"."""
    named = not _implied(task.service) or (account and itemized(account))
    return f"{task.account} ({title(task.service, account)})" if named else task.account


def _implied(service: str) -> bool:
    """It is its provider's only one, or its mail, which an account's name alone stands for."""
    return any(
        spec.name == service and (len(each.services) == 1 or spec.content is Content.MAIL)
        for each in registry.providers().values()
        for spec in each.services[:1]
    )


def is_off(fault: Fault | None) -> bool:
    return fault is not None and fault.is_a(ServiceOff)


def is_not_connected(fault: Fault | None) -> bool:
    return fault is not None and fault.is_a(NotConnected)


def lost(number: int) -> str:
    return tr("Gone or damaged, and no longer on the server: {items}.", items=count(number, "item"))


def unavailable(account: AccountStatus) -> list[tuple[str, Fault]]:
    """The services that the provider refuses, by title, each with the reason."""
    return [
        (title(service.name), service.error)
        for service in account.services
        if service.error and is_off(service.error)
    ]


def is_mistake(config_error: Fault | None) -> bool:
    """Otherwise the file is sound, but asks for a webhook receiver that cannot start."""
    return config_error is not None and config_error.is_a(BadInput)


def settings_trouble(fault: Fault) -> str:
    said = shown(str(fault))
    return joined((tr("The last good settings are in use."), said)) if is_mistake(fault) else said


def needs_sign_in(fault: Fault) -> bool:
    return fault.action is Action.SIGN_IN


def state(service: ServiceStatus, now: float, not_sent: int) -> str:
    if service.error:
        return tr("not available") if is_off(service.error) else tr("failed")
    return synced(service, now, not_sent)


def synced(status: AccountStatus | ServiceStatus, now: float, not_sent: int) -> str:
    when = words.synced(replace(status, not_copied=0), now)
    rest = status.synced_at is not None and lacking(status.not_copied, not_sent, status.dismissed)
    return listed((when, rest)) if rest else when


def lacking(problems: int, not_sent: int, dismissed: int = 0) -> str:
    """As in "2 not copied, 1 not sent (1 dismissed)"."""
    not_copied = problems - not_sent
    said = listed(
        (
            tr("{number:,} not copied", number=not_copied) if not_copied > 0 else "",
            tr("{number:,} not sent", number=not_sent) if not_sent > 0 else "",
        )
    )
    if not dismissed:
        return said
    return tr("{lacking} ({number:,} dismissed)", lacking=said, number=dismissed)


def unsent(problems: Iterable[Problem]) -> Counter[tuple[str, ...]]:
    """How many local changes are not sent, by `(account,)` and by `(account, service)`."""
    counts: Counter[tuple[str, ...]] = Counter()
    for problem in problems:
        counts[problem.account,] += problem.sending
        counts[problem.account, problem.service] += problem.sending
    return counts


def cause(problem: Problem) -> str:
    return tr("Not sent: {cause}", cause=problem.cause) if problem.sending else shown(problem.cause)


def lineage(name: str) -> Iterator[str]:
    """A folder's name, and then each that covers it."""
    while name:
        yield name
        name = name.rpartition("/")[0]


def place(problem: Problem) -> tuple[str, str]:
    """Its folder and its item. For all but mail, the item is a path in the copy."""
    if "/" not in problem.item or registry.content_of(problem.service) is Content.MAIL:
        return problem.collection or title(problem.service), problem.item
    folder, _, name = problem.item.rpartition("/")
    return folder, name


def unpublished(number: int) -> str:
    if number == 1:
        return msg("1 file has unpublished edits.")
    return msg("{number:,} files have unpublished edits.", number=number)
