"""A folder that behaves like exFAT, as exfat-fuse answers. Import the `exfat` fixture.

With DESKTOPSYNC_TEST_EXFAT naming a mounted exFAT disk, the tests run on that instead.
"""

import errno
import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def exfat(tmp_path, monkeypatch):
    if real := os.environ.get("DESKTOPSYNC_TEST_EXFAT"):
        with tempfile.TemporaryDirectory(dir=real) as folder:
            yield Path(folder)
        return
    (top := tmp_path / "exfat").mkdir()
    real = {name: getattr(os, name) for name in ("open", "replace", "utime", "symlink", "stat")}

    def is_there(path):
        return isinstance(path, str | Path) and str(path).startswith(f"{top}/")

    def named(path):
        if not is_there(path):
            return path
        if set(str(path)) & set(':*?"<>|'):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        above, name = os.path.split(path)
        others = os.listdir(above) if os.access(f"{above}/.", os.F_OK) else ()
        return f"{above}/{next((n for n in others if n.lower() == name.lower()), name)}"

    def open_(path, flags, mode=0o777, **more):
        return real["open"](named(path), flags, 0o777 if is_there(path) else mode, **more)

    def utime(path, times=None, *, ns=None, **more):
        if is_there(path) and ns:
            ns = tuple(time - time % (2 * 10**9) for time in ns)
        real["utime"](named(path), times, **({"ns": ns} if ns else {}), **more)

    def symlink(link, path, *more):
        if is_there(path):
            raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
        real["symlink"](link, path, *more)

    monkeypatch.setattr(os, "open", open_)
    monkeypatch.setattr(os, "replace", lambda one, other: real["replace"](one, named(other)))
    monkeypatch.setattr(os, "stat", lambda path, **more: real["stat"](named(path), **more))
    monkeypatch.setattr(os, "utime", utime)
    monkeypatch.setattr(os, "symlink", symlink)
    yield top
