"""The client's calls that read one item. A path outside the accounts' copies is BadInput."""

from collections.abc import Sequence

from desktopsync.core.shown import Part, Shown
from desktopsync.ipc.calling import Caller, StrPath, absolute


class ReadingCalls(Caller):
    def show(self, path: StrPath, part: Part = (), first_page: int = 0) -> Shown:
        """An item, or an attachment of it. What is damaged comes as text, with `notes`.

        Of a PDF it draws `PDF_PAGES` pages. Pages and attachments count from 0.
        """
        return self._ask(Shown, "show", path=absolute(path), part=part, first_page=first_page)

    def source(self, path: StrPath, part: Part = ()) -> Shown:
        """The file's own lines, as far as they are shown. Of a PDF, its text."""
        return self._ask(Shown, "source", path=absolute(path), part=part)

    def save_attachments(
        self,
        path: StrPath,
        folder: StrPath,
        numbers: Sequence[int] | None = None,
        part: Part = (),
    ) -> list[str]:
        """The new files: all that a message has, or these. A name that is taken gets a number."""
        places = {"path": absolute(path), "folder": absolute(folder)}
        return self._ask(list[str], "save_attachments", **places, numbers=numbers, part=part)

    def prepare_to_show(self) -> None:
        """Keeps a process ready for some minutes, so that the next `show` need not start one."""
        self._tell("prepare_to_show")
