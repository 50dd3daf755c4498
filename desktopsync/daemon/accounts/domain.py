"""Adding a Google Workspace domain, and giving it a new key."""

import secrets
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from desktopsync.config.file import Several
from desktopsync.core.accounts import Domain
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.daemon.accounts.manager import AccountManager, checked, filled_in
from desktopsync.daemon.live_config import LiveConfig, check_apart
from desktopsync.engine.account import folder_path
from desktopsync.engine.engine import Engine

if TYPE_CHECKING:
    from desktopsync.connectors.google.auth.key import Key
    from desktopsync.daemon.roster import Person


class Domains:
    def __init__(self, manager: AccountManager, engine: Engine, config: LiveConfig) -> None:
        self._manager = manager
        self._engine = engine
        self._config = config
        self._vault = engine.dependencies.vault

    def add_domain(self, name: str, service_account: str | None, options: dict[str, Any]) -> Domain:
        from desktopsync.connectors.google.auth import login as google
        from desktopsync.daemon.domain.listing import checked_address

        name = self._manager.free_name(name)
        fields = filled_in(options)
        google.check_services(fields.get("services", ["gmail"]))
        if api_url := fields.get("api_url"):
            google.check_url(api_url)
        key = _key(service_account, fields.get("key_command"))
        domain = checked(Domain, fields | _fields(key) | {"id": secrets.token_hex(6)})
        domain = replace(
            domain,
            folder=str(folder_path(name, domain)),
            services=tuple(dict.fromkeys(domain.services)),
            skip=tuple(map(checked_address, domain.skip)),
        )
        self._check_apart(name, domain)
        self._manager.check_present(Path(domain.folder))
        people = self._tried(name, domain, key)
        if not domain.key_command:
            self._vault.set(domain.id, key.as_secret())
        try:
            with self._config.lock:
                self._check_apart(self._manager.free_name(name), domain)
                _save_users(name, domain, people)
                self._engine.dependencies.places.add(Path(domain.folder))
                self._config.put(("domains", name), msgspec.to_builtins(domain))
        except SyncError:
            if not domain.key_command:
                with suppress(SyncError):
                    self._vault.delete(domain.id)
            raise
        return domain

    def login_domain(self, name: str, service_account: str | None) -> None:
        from desktopsync.daemon.domain import refresh_now

        name, domain = self._find(name)
        self._config.require_sound()
        if domain.key_command and service_account:
            raise BadInput(
                msg("The key of {name} comes from its key_command.", name=name),
                remedy=msg("Make that print the new key, or delete it from config.yaml."),
            )
        key = _key(service_account, domain.key_command)
        self._tried(name, replace(domain, client_id=key.client_id, project=key.project_id), key)
        if not domain.key_command:
            self._vault.set(domain.id or name, key.as_secret())
        self._config.put(("domains", name), Several(_fields(key)))
        refresh_now(self._config, self._vault, self._engine.dependencies.clock)
        for user in self._config.users_of(name):
            self._engine.clear_error(user, "NeedsLogin")

    def start_over(self, name: str) -> None:
        """For an account, or for a domain and each of its users whose copy is missing."""
        if not self._config().domain_called(name):
            self._manager.start_over(name)
            return
        from desktopsync.daemon import roster
        from desktopsync.daemon.domain import refresh_now

        name, domain = self._find(name)
        with roster.locked(roster.roster_file(name, domain)):
            pass  # it has made the folders
        refresh_now(self._config, self._vault, self._engine.dependencies.clock)
        for user, account in self._config.users_of(name).items():
            if account.enabled:
                self._manager.start_over(user)

    def _find(self, name: str) -> tuple[str, Domain]:
        if found := self._config().domain_called(name):
            return found, self._config().domains[found]
        raise BadInput(
            msg("There is no domain called {name!r}.", name=name),
            remedy=msg("Look in config.yaml."),
        )

    def _check_apart(self, name: str, domain: Domain) -> None:
        settings = self._config()
        check_apart(replace(settings, domains={**settings.domains, name: domain}))

    def _tried(self, name: str, domain: Domain, key: "Key") -> "list[Person]":
        """The users, once the key has acted as one of them with every scope."""
        from desktopsync.connectors.google.auth.key import delegated_tokens
        from desktopsync.daemon.domain.listing import listed
        from desktopsync.daemon.roster import acting_as
        from desktopsync.net.http import Http

        dependencies = self._engine.dependencies
        people = listed(name, domain, key.as_secret, dependencies.governor)
        if not (first := next((person for person in people if person.active), None)):
            raise SyncError(msg("{name} has no active user.", name=name))
        with closing(Http(Limits)) as http:
            account = acting_as(name, domain, first.address, first.google_id)
            delegated_tokens(account, key.as_secret, http, dependencies.clock.now())
        return people


def _key(service_account: str | None, command: str | None) -> "Key":
    from desktopsync.connectors.google.auth.key import printed_key, read_key_file

    if service_account and not command:
        return read_key_file(Path(service_account))
    if command and not service_account:
        return printed_key(command, afresh=True)
    raise BadInput(
        msg("A domain needs its service account's key, from one place."),
        remedy=msg("Give the key file (--service-account FILE), or a command that prints it."),
    )


def _fields(key: "Key") -> dict[str, object]:
    return {"client_id": key.client_id, "project": key.project_id}


def _save_users(name: str, domain: Domain, people: "list[Person]") -> None:
    """A domain that was removed and is added again finds its copies, and its leavers."""
    from desktopsync.daemon import roster

    path = roster.roster_file(name, domain)
    with roster.locked(path):
        old = roster.read(path) or roster.Roster()
        roster.write(path, roster.Roster(roster.updated(old.members, people, path.parents[1])))
