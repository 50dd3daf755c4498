"""The parts of a copy of mail."""

from dataclasses import dataclass

from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.maildir.layout import MailLayout
from desktopsync.sync.layouts.maildir.sender import MailSender
from desktopsync.sync.layouts.workspace import Workspace


@dataclass(frozen=True)
class MailCopy(Copy):
    layout: MailLayout


def mail_copy(workspace: Workspace) -> MailCopy:
    layout = MailLayout(workspace)
    sender = MailSender(workspace, layout.directories, layout.views, layout.renames)
    return MailCopy(workspace, layout, sender)
