"""The ways in which people put a backup back."""

import os
import shutil
import subprocess
import time
from contextlib import closing

import apsw


def back_up(folder, backup):
    subprocess.run(["cp", "-a", folder, backup], check=True)
    time.sleep(0.02)  # a tick of the disk's clock, at least
    return backup


def _cp(option, *, over):
    def put_back(backup, folder):
        if not over:
            shutil.rmtree(folder)
        subprocess.run(["cp", option, "-T", backup, folder], check=True)

    return put_back


def _rsync(*, delete):
    """As `rsync -a` does: what has the same size and time is left alone."""

    def put_back(backup, folder):
        folder.mkdir(exist_ok=True)
        for name in set(os.listdir(folder)) - set(os.listdir(backup)) if delete else ():
            shutil.rmtree(folder / name) if (folder / name).is_dir() else os.unlink(folder / name)
        for old in backup.iterdir():
            if old.is_dir():
                put_back(old, folder / old.name)
            elif _size_and_time(old) != _size_and_time(folder / old.name):
                os.replace(shutil.copy2(old, folder / ".part"), folder / old.name)
        if _size_and_time(backup)[1] != _size_and_time(folder)[1]:
            shutil.copystat(backup, folder)

    return put_back


def _size_and_time(path):
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


INSTEAD = {
    "cp -a": _cp("-a", over=False),
    "cp -r": _cp("-r", over=False),
    "rsync --delete": _rsync(delete=True),
}
OVER = {
    "cp -a over": _cp("-a", over=True),
    "cp -r over": _cp("-r", over=True),
    "rsync over": _rsync(delete=False),
}
WAYS = INSTEAD | OVER


def put_back(way, backup, folder):
    time.sleep(0.02)
    WAYS[way](backup, folder)


def forget_the_past(state):
    """Leave the state as the upgrade of a copy that remembered nothing would."""
    with closing(apsw.Connection(str(state))) as db:
        db.execute(
            "DELETE FROM earlier WHERE digest NOT IN (SELECT digest FROM removed WHERE id != '');"
            "DELETE FROM facts WHERE name = 'state files';"
            "UPDATE items SET stamp = NULL WHERE place IS NULL;"
            "UPDATE times SET changed_at = ?1, remembered_from = ?1",
            (time.time(),),
        )
