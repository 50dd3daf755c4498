"""Brings a source's state in line with files that were copied to another disk."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from desktopsync.state.db import DAMAGE, open_database

_PATH = "directory || '/' || name"
_RENAME = f"name = substr(new_path({_PATH}), length(directory) + 2)"


def relocate(
    state: Path, new_path: Callable[[str], str], new_stamp: Callable[[str, str], str]
) -> None:
    """Both are given a path as it was. A damaged state is left for the next sync to rebuild."""
    with suppress(*DAMAGE), closing(open_database(state, "copy")) as db:
        db.create_scalar_function("new_path", lambda *row: new_path(*map(str, row)), 1)
        db.create_scalar_function("new_stamp", lambda *row: new_stamp(*map(str, row)), 2)
        with db:
            db.execute(
                f"UPDATE items SET stamp = new_stamp(coalesce({_PATH}, directory), stamp)"
                " WHERE stamp != '' AND directory IS NOT NULL;"
                f"UPDATE items SET {_RENAME} WHERE name != '' AND new_path({_PATH}) != {_PATH};"
                f"UPDATE removed SET {_RENAME};"
                # Or the move would pass for a backup that was put back.
                "DELETE FROM facts WHERE name = 'state files';"
            )
