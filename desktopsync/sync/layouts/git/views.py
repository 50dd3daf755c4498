"""What the planner sees of a page."""

from desktopsync.core.plan import Action, Policy, Step, View, plan
from desktopsync.mirror.disk import digest_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.views import EDITED_VERSION, FileViews


class BookViews(FileViews):
    def checked_step(self, item: Item) -> Step:
        """A copy that only downloads is not scanned for edits, so a file that is to go is read."""
        base, local, remote, policy = self._inputs(item)
        step = plan(base, local, remote, policy)
        if self._workspace.sending or step.action not in (Action.REPLACE, Action.RETIRE):
            return step
        if digest_of(self._workspace.at(item.path)) in (None, item.digest):
            return step
        return plan(base, View(EDITED_VERSION), remote, Policy(keeps_edits=True))

    def _may_delete(self, item: Item, is_folder: bool) -> bool:
        return not (item.owner or is_folder)  # Git, for one, deletes empty directories
