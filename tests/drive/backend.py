"""Reading a copy of Drive."""

from desktopsync.mirror.folder import NAMES_FILE


def files_in(top):
    """Every file's bytes, by its path."""
    paths = (path for path in top.rglob("*") if path.is_file() and path.name != NAMES_FILE)
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in paths}
