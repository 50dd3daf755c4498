"""The name and the folder of a new account."""

from itertools import count

from desktopsync.gui.dialogs.base import Form
from desktopsync.text.language import tr


class Naming:
    """Two fields, for the form to place. The folder's hint follows the name."""

    def __init__(self, form: Form, caption: str, suggestion: str) -> None:
        self._form = form
        self.name = form.field(caption, required=True)
        self.folder = form.field(tr("Folder for the copy")).browse_for(None)
        self.name.edit.textChanged.connect(lambda: self._suggest_folder())
        self.suggest(suggestion)

    def suggest(self, stem: str) -> None:
        """A name that is free, unless the person has typed their own."""
        if not self.name.edit.isModified():
            taken = {name.casefold() for name in self._form.bridge.view.accounts}
            names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
            self.name.edit.setText(next(name for name in names if name.casefold() not in taken))

    def _suggest_folder(self) -> None:
        def show(folder: str) -> None:
            if not self._form.closed and name == self.name.text:
                self.folder.edit.setPlaceholderText(folder)

        name = self.name.text
        self._form.bridge.ask(lambda client: client.folder_for(name), show, lambda _: show(""))
