"""The providers, and what each declares of itself in its folder's `__init__.py`.

Their texts are English. One that has no translation is shown as it is.
"""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Any

from msgspec import NODEFAULT, Struct, structs

from desktopsync.core.accounts import Account
from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg

KINDS = ("google", "imap", "pop3", "dav", "ical", "yuque", "archive")
"""The folders in `connectors/`. A new connector needs no other line outside its own."""


ALLOWED_HOSTS = "allowed_hosts"
"""The field to which a person's yes to `HostNotAllowed` is added."""


class Content(Enum):
    """It alone picks the layout, the search reader and the rules of a restore.

    Its value is the directory in the copy.
    """

    MAIL = "Mail"
    EVENTS = "Calendar"
    CONTACTS = "Contacts"
    FILES = "Drive"
    PAGES = "Yuque"


class Setup(Enum):
    """Which commands, pages and checks add an account and sign in to it."""

    FIELDS = auto()
    """They are built from the provider's `fields` and `login`."""
    GOOGLE = auto()
    MAIL = auto()
    ARCHIVE = auto()


class Field(Struct, frozen=True):
    """What `add`, `login` and the window ask for.

    The account's setting of that name gives its type and its default. One with no default has to
    be filled in, a `bool` is a switch, and a tuple is typed with commas.
    """

    name: str
    title: str
    help: str = ""
    secret: bool = False
    """It goes to the keyring and is no setting. If the account has a setting NAME_command, that
    can print it instead."""
    noun: str = ""
    """What sentences call a secret, if not by its name."""
    directory: bool = False
    """It is a folder on this computer."""
    files: str = ""
    """It is a file on this computer, and this is the file chooser's filter."""
    among: tuple[tuple[str, str], ...] = ()
    """All that a tuple can hold, each with the label of its tick box."""
    folded: bool = True
    """If it has a default, the window keeps it under More options."""
    metavar: str = "TEXT"
    link: tuple[str, str] | None = None
    """A label and a web address: where to get one."""


class Prepared(Struct, frozen=True, kw_only=True):
    """What is known of a sign-in before its secret is asked for. A provider may add to it."""

    server: str
    """Where the secret will go, in words."""
    advice: str = ""


class ServiceSpec(Struct, frozen=True, kw_only=True):
    """Code is named as "module:name" within the provider's folder, and loaded on first use."""

    name: str
    """Unique among all providers."""
    title: str
    content: Content
    source: str
    """Makes a `Source` of the account's name and settings, its secret's getter and a `Meter`."""
    limits: type[Limits] = Limits
    two_way: bool = False
    """Its source is `Writable`."""
    has_trash: bool = True
    """Without one, an item is filed in Removed/ before its deletion is sent."""
    codec: str = ""
    """A subclass of `Codec`, if its files have a structure."""
    importer: str = ""
    """A subclass of `Importer`, if it has an export of its own."""
    labels: bool = False
    """It keeps a message once, and its folders are labels."""
    flags: bool = True
    """It knows whether a message was read."""
    home: str = ""
    """For files: the collection that a restore writes to, if others are shared with people."""
    makes_collections: bool = False
    """Its `make_folders` makes a calendar or a book, so a restore brings back one that is gone."""
    making_permission: str = ""
    """What a sign-in is asked for, beside the service's name, if that takes more than writing."""
    lists_online: bool = False
    """Its `collections` asks the service, so `doctor` need not read a page to try the login."""
    single_login: bool = False
    """A second login would be refused while a sync runs."""
    opaque_ids: bool = False
    """Its ids are known to hold no names or text, so traces may show them."""

    @property
    def takes_imports(self) -> bool:
        return self.content is not Content.PAGES or bool(self.importer)


class Provider(Struct, frozen=True, kw_only=True):
    title: str
    icon: str
    """One of resources/icons/, without its extension."""
    account: type[Account]
    """Its tag is the name of the provider's folder: its kind."""
    services: tuple[ServiceSpec, ...]
    setup: Setup = Setup.FIELDS
    fields: tuple[Field, ...] = ()
    login: str = ""
    """Is given a draft account, the secret that was typed (or None) and the service's `Limits`.

    It asks the service, and returns the account with its `user` filled in, and the secret to
    keep. It raises NeedsLogin or BadInput if they will not do, and saves nothing.
    """
    prepare: str = ""
    """Is given the draft, the `Limits` and the `LookUp` settings, before the secret is asked for.

    It returns a `Prepared`, which `login` is then given as well. Either may raise HostNotAllowed.
    """
    offer: str = ""
    """Is given a mail address, its mail server and the `LookUp` settings. It returns an `Offer`
    if the same login will do for an account of this kind, and sends no login."""
    tile: str = ""
    """Its button under Add account, and the name that is suggested, if not `title`."""
    about: str = ""
    """A few words, for its tile in the window and for `add --help`."""
    layout: str = ""
    """A sentence on what the copy looks like, for the wizard."""
    heading: str = ""
    """Of the wizard's page with the fields."""
    one_way: tuple[str, str] | None = None
    """Why it cannot sync both ways, and what to do instead."""
    webhook: str = ""
    """Gives the id of the collection that an event's body says has changed, or None. It raises
    ValueError for what is no event. The account needs the setting `webhook_digest`."""
    more_limits: dict[str, type[Limits]] = {}
    """Further sections under `services` in config.yaml."""

    @property
    def kind(self) -> str:
        return str(self.account.__struct_config__.tag)

    @property
    def secret(self) -> Field | None:
        return next((each for each in self.fields if each.secret), None)

    @property
    def noun(self) -> str:
        """What sentences call its secret."""
        return (self.secret.noun or self.secret.name) if self.secret else "login"

    @property
    def command_setting(self) -> str | None:
        """The setting whose command prints the secret, if there is one."""
        name = self.secret and f"{self.secret.name}_command"
        return name if name in self.account.__struct_fields__ else None

    @property
    def changeable(self) -> list[Field]:
        """The settings that a new sign-in may change."""
        return [each for each in self.fields if not each.secret and each.name != "user"]

    @property
    def two_way(self) -> bool:
        return any(spec.two_way for spec in self.services)

    def secret_command(self, account: Account) -> str | None:
        return getattr(account, self.command_setting) if self.command_setting else None

    def default(self, field: Field) -> object:
        """NODEFAULT if it has to be filled in."""
        return NODEFAULT if field.secret else defaults(self.kind)[field.name]


@cache
def providers() -> dict[str, Provider]:
    """By kind. Their `__init__.py` imports little, so that every command starts quickly."""
    found = {kind: import_module(f"desktopsync.connectors.{kind}").PROVIDER for kind in KINDS}
    check(found)
    return found


def check(declared: dict[str, Provider]) -> None:
    """Raises TypeError for a mistake in a connector, before it can do harm to a copy."""
    owners: dict[str, str] = {}
    for kind, each in declared.items():
        for name in (*(spec.name for spec in each.services), *each.more_limits):
            if name in owners:
                raise TypeError(f"Both {owners[name]} and {kind} declare the service {name}.")
            owners[name] = kind
        if mistake := next(iter(_mistakes(kind, each)), None):
            raise TypeError(f"The connector {kind} {mistake}.")


def _mistakes(kind: str, declared: Provider) -> Iterable[str]:
    settings = declared.account.__struct_fields__
    if declared.kind != kind:
        yield f'needs tag="{kind}" on its account'
    if declared.setup is Setup.FIELDS and not declared.login:
        yield "declares no login"
    if len({spec.content for spec in declared.services}) < len(declared.services):
        yield "has two services with the same content, which would share a directory"
    only_own = [spec.name for spec in declared.services] == [kind]
    if declared.account.services is Account.services and not only_own:
        yield f"must call its one service {kind}, or give its account `services`"
    if declared.two_way and "two_way" not in settings:
        yield "syncs both ways, so its account must be a WritableAccount"
    for field in declared.fields:
        if field.secret == (field.name in settings):
            yield f"must have the field {field.name} either as a setting or as its secret"


@cache
def services() -> dict[str, ServiceSpec]:
    return {spec.name: spec for each in providers().values() for spec in each.services}


def provider(kind: str) -> Provider:
    if kind not in providers():
        raise BadInput(
            msg("There is no kind of account called {kind!r}.", kind=kind[:40]),
            remedy=msg("Choose from: {names}", names=", ".join(providers())),
        )
    return providers()[kind]


def defaults(kind: str) -> dict[str, object]:
    """Of an account's settings, by their names."""
    return {each.name: each.default for each in structs.fields(provider(kind).account)}


def service(name: str) -> ServiceSpec:
    if name not in services():
        raise BadInput(
            msg("There is no service called {name!r}.", name=name[:40]),
            remedy=msg("Choose from: {names}", names=", ".join(services())),
        )
    return services()[name]


def limits() -> dict[str, type[Limits]]:
    """The sections under `services` in config.yaml."""
    found: dict[str, type[Limits]] = {}
    for each in providers().values():
        found |= {spec.name: spec.limits for spec in each.services} | each.more_limits
    return found


def content_of(name: str) -> Content:
    return service(name).content


def kind_of(name: str) -> str:
    spec = service(name)
    return next(kind for kind, each in providers().items() if spec in each.services)


def load(kind: str, name: str) -> Any:
    """What "module:name" stands for in a provider's folder."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"desktopsync.connectors.{kind}.{module}"), attribute)
