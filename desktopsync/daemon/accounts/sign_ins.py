"""Passes the adding of an account, or a new sign-in, to the steps that its provider uses."""

from typing import Any, Protocol

from desktopsync.core import registry
from desktopsync.core.registry import Setup
from desktopsync.core.status import SignIn


class Steps(Protocol):
    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn: ...

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        """Raises BadInput for an account that signs in by other steps."""


class SignIns:
    def __init__(self, steps: dict[Setup, Steps]) -> None:
        self._steps = steps

    def begin_add(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        return self._steps[registry.provider(kind).setup].begin_add(kind, name, options)

    def begin_login(self, kind: str, name: str, options: dict[str, Any]) -> SignIn:
        return self._steps[registry.provider(kind).setup].begin_login(kind, name, options)
