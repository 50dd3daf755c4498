"""The providers, and what each declares of itself in its folder's `__init__.py`."""

from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any

from msgspec import Struct

from desktopsync.core.accounts import Account
from desktopsync.core.limits import Limits

KINDS = ("google", "imap", "pop3", "yuque")
"""The folders in `connectors/`. A new connector needs no other line outside its own."""


class Content(Enum):
    """It alone picks the layout, the search reader and the rules of a restore.

    Its value is the directory in the copy.
    """

    MAIL = "Mail"
    EVENTS = "Calendar"
    CONTACTS = "Contacts"
    FILES = "Drive"
    PAGES = "Yuque"


class Field(Struct, frozen=True):
    """What `add` and the wizard ask for."""

    name: str
    """One of the account's settings, unless it is the secret."""
    title: str
    secret: bool = False


class ServiceSpec(Struct, frozen=True, kw_only=True):
    """Code is named as "module:name" within the provider's folder, and loaded on first use."""

    name: str
    """Unique among all providers."""
    title: str
    content: Content
    source: str
    """Makes a `Source` of the account's name, its settings, its `Secret` and a `Meter`."""
    limits: type[Limits] = Limits
    two_way: bool = False
    """Its source is `Writable`."""
    codec: str = ""
    """A subclass of `Codec`, if its files have a structure."""
    importer: str = ""
    """A subclass of `Importer`, if it has an export of its own."""
    labels: bool = False
    """It keeps a message once, and its folders are labels."""
    flags: bool = True
    """It knows whether a message was read."""

    @property
    def takes_imports(self) -> bool:
        return self.content is Content.MAIL or bool(self.importer)


class Provider(Struct, frozen=True, kw_only=True):
    title: str
    icon: str
    account: type[Account]
    """Its tag is the provider's kind."""
    services: tuple[ServiceSpec, ...]
    fields: tuple[Field, ...] = ()
    login: str = ""
    more_limits: dict[str, type[Limits]] = {}
    """Further sections under `services` in config.yaml."""


@cache
def providers() -> dict[str, Provider]:
    """By kind. Their `__init__.py` imports little, so that every command starts quickly."""
    return {kind: import_module(f"desktopsync.connectors.{kind}").PROVIDER for kind in KINDS}


@cache
def services() -> dict[str, ServiceSpec]:
    return {spec.name: spec for provider in providers().values() for spec in provider.services}


def limits() -> dict[str, type[Limits]]:
    """The sections under `services` in config.yaml."""
    found: dict[str, type[Limits]] = {}
    for provider in providers().values():
        found |= {spec.name: spec.limits for spec in provider.services} | provider.more_limits
    return found


def content_of(service: str) -> Content:
    return services()[service].content


def load(kind: str, name: str) -> Any:
    """What "module:name" stands for in a provider's folder."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"desktopsync.connectors.{kind}.{module}"), attribute)


def kind_of(service: str) -> str:
    spec = services()[service]
    return next(kind for kind, provider in providers().items() if spec in provider.services)
