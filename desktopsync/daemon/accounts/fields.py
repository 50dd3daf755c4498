"""Adding and signing in to the accounts of a provider that declares `fields` and `login`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from desktopsync.auth.command import run_secret_command
from desktopsync.auth.secret import Secret
from desktopsync.auth.vault import MemoryVault
from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.choosing import has_id
from desktopsync.core.errors import BadInput, NeedsLogin
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import ALLOWED_HOSTS, Field, Provider
from desktopsync.core.status import AccountStatus, Offer, SignIn
from desktopsync.daemon.accounts.folders import checked_choice, listed, tidy
from desktopsync.daemon.accounts.manager import AccountManager, checked, refuse_unknown
from desktopsync.daemon.attempts import Attempt, Attempts
from desktopsync.ipc import two_way

Save = Callable[[Attempt, Account, str | None], AccountStatus]
"""Is given the account and the secret as the provider's login has returned them."""


class FieldAccounts:
    def __init__(self, manager: AccountManager, attempts: Attempts) -> None:
        self._manager = manager
        self._attempts = attempts

    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        provider = registry.provider(kind)
        two_way.check_new(kind, options)
        switches = {field.name for field in provider.fields}
        given = {k: v for k, v in _tidied(provider, options).items() if v or k in switches}
        given["enabled"] = not given.pop("disabled", False)
        if given.get("two_way") is True and isinstance(registry.defaults(kind)["two_way"], tuple):
            given["two_way"] = given.get("services") or [spec.name for spec in provider.services]
        folder = given.pop("folder", None)
        chosen = {s: given.pop(setting, ()) for s, setting in provider.account.choices.items()}
        if "user" not in switches:
            given["user"] = "?"  # the login finds it out
        name, draft = self._manager.draft(provider.account, name, folder, given)

        def save(attempt: Attempt, account: Account, secret: str | None) -> AccountStatus:
            for service, names in chosen.items():
                if names and service in account.services:
                    account = self._with_choice(name, account, secret, service, names)
            return self._manager.add(attempt, name, account, _to_keep(account, secret))

        return self._begin(name, draft, save)

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        provider = registry.provider(kind)
        live = self._manager.account(name)
        saved = live.config
        if saved.kind != kind:
            raise BadInput(
                msg("{name} is not a {title} account.", name=live.name, title=term(provider.title))
            )
        given = _tidied(provider, options)
        if more := given.get(ALLOWED_HOSTS):
            given[ALLOWED_HOSTS] = [*getattr(saved, ALLOWED_HOSTS, ()), *more]
        refuse_unknown(given, [field.name for field in provider.changeable])
        draft = checked(provider.account, asdict(saved) | given)

        def save(attempt: Attempt, account: Account, secret: str | None) -> AccountStatus:
            if account.user.lower() != saved.user.lower():
                raise _wrong_user(provider, live.name, saved.user, account.user)
            changes = {
                key: value
                for key, value in asdict(account).items()
                if key != "user" and (key in given or value != getattr(saved, key))
            }
            return self._manager.renew(attempt, live, _to_keep(account, secret), **changes)

        return self._begin(live.name, draft, save)

    def offers(self, address: str, host: str, online: bool) -> list[Offer]:
        """Leaves out what is being copied already."""
        look_up = self._manager.dependencies.settings().look_up
        look_up = replace(look_up, online=online and look_up.online)
        there = {(live.config.kind, live.config.user.lower()) for live in self._manager.accounts()}
        found = (
            registry.load(kind, provider.offer)(address, host, look_up)
            for kind, provider in registry.providers().items()
            if provider.offer and (kind, address.lower()) not in there
        )
        return list(filter(None, found))

    def _begin(self, name: str, draft: Account, save: Save) -> SignIn:
        provider = registry.provider(draft.kind)
        log_in = registry.load(draft.kind, provider.login)
        self._manager.check_keyring(draft)
        settings = self._manager.dependencies.settings()
        limits = getattr(settings.services, provider.services[0].name)
        server, advice = draft.server or provider.title, ""
        if provider.prepare:
            prepared = registry.load(draft.kind, provider.prepare)(draft, limits, settings.look_up)
            server, advice = prepared.server, prepared.advice
            log_in = partial(log_in, prepared=prepared)

        def finish(attempt: Attempt, typed: str | None) -> AccountStatus:
            return save(attempt, *log_in(draft, given_secret(name, draft, typed), limits))

        asks = provider.secret and not provider.secret_command(draft)
        return replace(self._attempts.begin(finish, None, server if asks else ""), advice=advice)

    def _with_choice(
        self, name: str, account: Account, secret: str | None, service: str, typed: list[str]
    ) -> Account:
        unsaved = Secret(MemoryVault(), account.id, name)
        unsaved.put(secret)
        setting = registry.provider(account.kind).command_setting
        without_command = replace(account, **{setting: None}) if setting else account
        with closing(self._manager.connect(without_command, unsaved, service)) as source:
            collections = listed(source)
        found = [each.name for each in collections]
        whole = {*found, *(each.path[0] for each in collections), *filter(has_id, typed)}
        named = [n for each in typed for n in ([each] if each in whole else each.split(","))]
        choice = replace(account.choice(service), only=tidy(named, whole))
        choice = checked_choice(choice, collections, found, service, {})
        return replace(account, **account.choice_settings(service, choice))


def given_secret(name: str, account: Account, typed: str | None) -> str | None:
    """What was typed, or what the account's command prints. None if its provider has no secret."""
    provider = registry.provider(account.kind)
    if not provider.secret:
        return None
    noun = provider.noun
    command = provider.secret_command(account)
    if command and typed:
        raise BadInput(
            msg("{name} takes no typed {noun}.", name=name, noun=term(noun)),
            remedy=msg("It gets one from its {noun} command.", noun=term(noun)),
        )
    given = run_secret_command(command) if command else typed
    if not (given and given.strip()):
        remedy = msg("Paste it, or give a command that prints it.")
        raise NeedsLogin(msg("{name} needs a {noun}.", name=name, noun=term(noun)), remedy=remedy)
    return given


def _tidied(provider: Provider, options: dict[str, Any]) -> dict[str, Any]:
    """Without what was left blank, and with each text as the account's own check gives it."""
    given = {k: v.strip() if isinstance(v, str) else v for k, v in options.items()}
    for field in provider.fields:
        if isinstance(provider.default(field), tuple) and field.name in given:
            given[field.name] = _listed(field, given[field.name])
    checks = provider.account.checks
    return {
        key: checks[key](value) if key in checks and isinstance(value, str) else value
        for key, value in given.items()
        if value not in (None, "")
    }


def _listed(field: Field, typed: str | Sequence[str] | None) -> list[str] | None:
    texts = [typed] if isinstance(typed, str) else map(str, typed or ())
    values = list(dict.fromkeys(" ".join(texts).lower().replace(",", " ").split()))
    known = [value for value, _ in field.among]
    if unknown := [value for value in values if known and value not in known]:
        raise BadInput(
            msg("{value!r} is not one of the choices.", value=unknown[0][:40]),
            remedy=msg("Choose from: {names}", names=", ".join(known)),
        )
    return values or None


def _to_keep(account: Account, secret: str | None) -> str | None:
    return None if registry.provider(account.kind).secret_command(account) else secret


def _wrong_user(provider: Provider, name: str, user: str, other: str) -> BadInput:
    noun = provider.noun
    return BadInput(
        msg(
            "That {noun} is for {other}, but {name} is the copy of {user}.",
            noun=term(noun),
            other=other,
            name=name,
            user=user,
        ),
        remedy=msg(
            "Use a {noun} of {user}, or add {other} as another account.",
            noun=term(noun),
            user=user,
            other=other,
        ),
    )
