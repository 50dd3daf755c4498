"""Finds an account's server, checks the password there, and notes where its homes are."""

from contextlib import closing

from msgspec.structs import replace

from desktopsync.connectors.dav import addresses, look_up, presets
from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.discovery import find_homes
from desktopsync.connectors.dav.errors import Insecure, NotDav, Refused, Unapproved
from desktopsync.connectors.dav.ownership import check_account
from desktopsync.connectors.dav.protocols import BY_SERVICE
from desktopsync.connectors.dav.settings import DavAccount, origin_of
from desktopsync.connectors.mail.autoconfig import presets as mail_presets
from desktopsync.connectors.mail.autoconfig.address import Address, lies_under
from desktopsync.connectors.mail.autoconfig.presets import Preset
from desktopsync.core import registry
from desktopsync.core.errors import BadInput, NeedsLogin, SyncError, Unreachable
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, sentences, series, term, with_command
from desktopsync.core.registry import Prepared
from desktopsync.core.settings import LookUp
from desktopsync.core.status import Offer
from desktopsync.net.http import Untrusted
from desktopsync.text.addresses import as_meant

_GOOGLE = "google.com", "googleapis.com", "googleusercontent.com"

_Outcomes = dict[str, list[str] | SyncError]
"""By service: its homes, or what stood in the way."""


class Servers(Prepared, frozen=True, kw_only=True):
    account: DavAccount
    starts: dict[str, list[str]]
    """By service. All of them may get the password."""
    preset: Preset | None


def prepare(draft: DavAccount, limits: Limits, settings: LookUp) -> Servers:
    account = _tidied(draft)
    starts: dict[str, list[str]]
    if account.url:
        preset = presets.of_url(account.url)
        starts = {service: [account.url] for service in account.services}
    else:
        preset, starts = _of_address(account, settings)
    if preset:
        for service, url in presets.starts(preset).items():
            # What was given comes first only if it may be a calendar or address book there.
            given = [each for each in starts.get(service, ()) if presets.is_deeper(preset, each)]
            starts[service] = [*given, url]
        allowed = dict.fromkeys((*account.allowed_hosts, *presets.origins(preset)))
        account = replace(account, allowed_hosts=tuple(allowed))
    starts = {service: starts[service] for service in account.services if service in starts}
    hosts = dict.fromkeys(addresses.shown(url) for urls in starts.values() for url in urls)
    password = term(preset.password) if preset and not account.password_command else ""
    advice = sentences(password, term(preset.dav.note)) if preset else ""
    return Servers(
        server=series(hosts), advice=advice, account=account, starts=starts, preset=preset
    )


def log_in(
    draft: DavAccount, password: str, limits: Limits, prepared: Servers
) -> tuple[DavAccount, str]:
    user = prepared.account.user
    names = prepared.account.login_name or user, user, user.rpartition("@")[0] or user
    for name in dict.fromkeys(names):
        account = replace(prepared.account, login_name="" if name == user else name)
        with closing(Client(account, lambda: password, lambda: limits)) as client:
            outcomes = _try(client, prepared.starts)
        if not all(map(_is_refusal, outcomes.values())):
            break
    found = {s: tuple(homes) for s, homes in outcomes.items() if isinstance(homes, list) and homes}
    _check(account, outcomes, list(found), prepared)
    account = replace(
        account,
        services=tuple(service for service in account.services if service in found),
        two_way=tuple(service for service in account.two_way if service in found),
        calendar_homes=found.get("caldav", ()),
        contact_homes=found.get("carddav", ()),
    )
    check_account(draft, account, password, limits)
    return account, password


def offer(address: str, mail_host: str, settings: LookUp) -> Offer | None:
    if not (parsed := Address.parse(address)):
        return None
    options = {"user": parsed.text}
    unknown: tuple[str, ...] = ()
    by_domain = mail_presets.of_domain(parsed.domain)
    preset = mail_presets.of_host(mail_host, "imap") or mail_presets.of_host(mail_host, "pop3")
    if preset or by_domain:
        # With the mail at some other server, the password may not be the provider's.
        if not (preset and (urls := list(presets.starts(preset).values()))):
            return None
        if preset is not by_domain:
            options["url"] = urls[0]
    else:
        try:
            found = look_up.search(parsed.domain, DavAccount(user=parsed.text), settings)
        except BadInput:
            return None
        if not (urls := [start.url for start in found.values()]):
            return None
        unknown = tuple(dict.fromkeys(map(addresses.shown, urls)))
        if not all(map(addresses.is_plain, unknown)):
            return None
    return Offer(
        kind="dav",
        what=msg("calendars and contacts"),
        suffix=msg("calendars"),
        server=series(dict.fromkeys(map(addresses.shown, urls))),
        options=options,
        hosts=unknown,
        note=term(preset.dav.note) if preset else "",
    )


def _tidied(draft: DavAccount) -> DavAccount:
    user = as_meant(draft.user) or draft.user
    if ":" in user or not user.isprintable():
        raise BadInput(
            msg("That cannot be a user name."),
            remedy=msg("Give your mail address, or the name that you sign in with."),
        )
    at_google = lies_under(addresses.host_of(draft.url), _GOOGLE)
    if at_google and (gmail := mail_presets.of_domain("gmail.com")):
        raise presets.not_offered(gmail)
    return replace(
        draft,
        user=user,
        url=draft.url and addresses.tidy_url(draft.url),
        allowed_hosts=tuple(dict.fromkeys(map(addresses.tidy_origin, draft.allowed_hosts))),
    )


def _of_address(
    account: DavAccount, settings: LookUp
) -> tuple[Preset | None, dict[str, list[str]]]:
    give_server = with_command(
        msg("Give --url with the server's address. Your provider's help pages have it."),
        msg("Fill in the server's address. Your provider's help pages have it."),
    )
    if not (address := Address.parse(account.user)):
        raise BadInput(
            msg("{user} is no mail address, so its server cannot be looked up.", user=account.user),
            remedy=give_server,
        )
    if preset := mail_presets.of_domain(address.domain):
        if not presets.starts(preset):
            raise presets.not_offered(preset)
        return preset, {}
    if not (found := look_up.search(address.domain, account, settings)):
        raise BadInput(
            msg("No server for calendars or contacts was found for {user}.", user=account.user),
            remedy=give_server,
        )
    # A yes to one of a provider's hosts is a yes to the provider.
    allowed = (start.url for start in found.values() if account.approves(start.url))
    preset = next(filter(None, map(presets.of_url, allowed)), None)
    for start in found.values():
        if not (account.approves(start.url) or (preset and presets.of_url(start.url) is preset)):
            raise addresses.not_allowed(start.url, start.named_in)
    starts = {service: [start.url] for service, start in found.items()}
    any_start = next(iter(starts.values()))  # many a domain names its one server for one service
    return preset, {service: starts.get(service, any_start) for service in account.services}


def _try(client: Client, starts: dict[str, list[str]]) -> _Outcomes:
    outcomes: _Outcomes = {}
    dead_ends: dict[str, SyncError] = {}
    """By origin. A second wait or wrong password there would tell nothing more."""
    for service, urls in starts.items():
        origin = origin_of(urls[0])
        try:
            outcomes[service] = dead_ends.get(origin) or find_homes(
                client, BY_SERVICE[service], urls
            )
        except Unapproved as error:
            named_in = msg("a reply from {host}", host=addresses.shown(origin))
            raise addresses.not_allowed(error.origin, named_in) from None
        except SyncError as error:
            outcomes[service] = error
            if isinstance(error, NeedsLogin | Unreachable) and len(urls) == 1:
                dead_ends[origin] = error
    return outcomes


def _is_refusal(outcome: object) -> bool:
    """Some servers answer a wrong login with 403."""
    forbidden = isinstance(outcome, Refused) and outcome.status == 403
    return forbidden or isinstance(outcome, NeedsLogin)


def _check(account: DavAccount, outcomes: _Outcomes, found: list[str], servers: Servers) -> None:
    """A service is left out only if the server lacks it, and it was not being copied."""
    for service in account.services:
        error = outcomes.get(service)
        if service in found:
            continue
        is_absent = isinstance(error, Refused | NotDav) and not _is_refusal(error)
        if not isinstance(error, SyncError) or (found and is_absent):
            if not (found and account.homes(service)):
                continue
            error = _nothing_at(servers.server)
        error = _as_advice(error, servers)
        if found:
            raise _only(found[0], service, error)
        raise error
    if not found:
        raise _nothing_at(servers.server)


def _as_advice(error: SyncError, servers: Servers) -> SyncError:
    """The client words its errors for an account that has worked before."""
    if _is_refusal(error):
        general = msg("Check the user name too. Many providers want an app password.")
        error.remedy = term(servers.preset.password) if servers.preset else general
    elif isinstance(error, Untrusted):
        own = msg("If the server has its own authority, give that certificate as the CA file.")
        error.remedy = sentences(own, error.remedy)
    elif isinstance(error, Unreachable):
        error.remedy = sentences(msg("Check the server's address and port."), error.remedy)
    elif isinstance(error, Refused):
        return _nothing_at(servers.server)
    elif isinstance(error, Insecure):
        return BadInput(
            msg("The server points to an address without https://, so no login was sent there."),
            remedy=msg(
                "Give the https:// address of the calendars, or ask whoever runs the server."
            ),
        )
    return error


def _nothing_at(server: str) -> BadInput:
    return BadInput(
        msg("Nothing to copy was found at {server}.", server=server),
        remedy=msg("Check the server's address. Your provider's help pages have it."),
    )


def _only(working: str, failing: str, error: SyncError) -> SyncError:
    title = term(registry.service(failing).title)
    error.message = msg("{name}: {state}", name=title, state=error.message)
    leave_out = with_command(
        msg("To go on without them, add: --services {working}", working=working),
        msg("To go on without them, untick them."),
    )
    error.remedy = sentences(error.remedy, leave_out)
    return error
