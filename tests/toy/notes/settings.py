"""An account, as config.yaml describes it."""

from typing import ClassVar

from desktopsync.core.accounts import Choice, WritableAccount
from desktopsync.core.section import Text


class NotesAccount(WritableAccount, frozen=True, kw_only=True, tag="notes"):
    directory: Text
    notebooks: Choice = Choice()

    choices: ClassVar = {"notes": "notebooks"}
