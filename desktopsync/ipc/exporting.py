"""The client's call that exports."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from desktopsync.core.exporting import Exported, ExportProgress, Format
from desktopsync.ipc.calling import Call, Caller, StrPath, absolute

_REPLY: Any = ExportProgress | Exported


class ExportCalls(Caller):
    def export(
        self,
        query: str,
        format: Format,
        to: StrPath,
        paths: Iterable[StrPath] | None = None,
        progress: Callable[[ExportProgress], object] | None = None,
    ) -> Exported:
        """Write all that the query finds, or else the items at `paths`, to a new file or a folder.

        Returns once that is on the disk. Look at the result's `complete`: an item that cannot be
        read does not stop the rest. `progress` is called ten times a second, and cancels the
        export by raising: nothing is then left, unless it had just been finished.
        """
        with self._selection(paths) as selection:
            asked = {"query": query, "format": format, "to": absolute(to) or ""}
            call = Call(self, "export", {**asked, "selection": selection})
            with call.connection:
                try:
                    while isinstance(reply := call.receive(_REPLY), ExportProgress):
                        if progress:
                            progress(reply)
                except BaseException:
                    # The engine hangs up when it has cleared away what it wrote.
                    with suppress(OSError, EOFError):
                        call.connection.send_bytes(b"cancel")
                        while True:
                            call.connection.recv_bytes()
                    raise
        assert isinstance(reply, Exported)
        return reply

    @contextmanager
    def _selection(self, paths: Iterable[StrPath] | None) -> Iterator[str | None]:
        if paths is None:
            yield None
            return
        self.profile.create()
        with tempfile.TemporaryDirectory(prefix="selection-", dir=self.profile.data_dir) as folder:
            with open(name := os.path.join(folder, "paths"), "wb") as file:
                for path in [paths] if isinstance(paths, str) else paths:
                    file.write(f"{absolute(path)}\0".encode(errors="replace"))
            yield name
