"""An archive, as config.yaml describes it."""

from typing import Annotated, ClassVar

from msgspec import Meta

from desktopsync.core import registry
from desktopsync.core.accounts import ANY_OWNER, Account
from desktopsync.core.section import Text

USUAL_SERVICES = "gmail", "calendar", "contacts", "drive", "yuque"
"""One for each kind of content. Gmail's layout has folders, flags and labels too."""


class ArchiveAccount(Account, frozen=True, kw_only=True, tag="archive"):
    user: str = ""
    copy_of: str = ""
    """The owner that the copy's marker names. Empty: whoever it is."""
    services: Annotated[tuple[Text, ...], Meta(min_length=1)] = USUAL_SERVICES[:1]
    """Those whose items it holds. An import adds to them."""

    checks: ClassVar = {"services": lambda names: [registry.service(n).name for n in names]}

    @property
    def is_archive(self) -> bool:
        return True

    @property
    def identity(self) -> str:
        return self.copy_of or ANY_OWNER
