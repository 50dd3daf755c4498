"""A Maildir that has been copied, so that its files' own times are those of the copying."""

import os

import pytest

from desktopsync.core.registry import Content
from desktopsync.importers import maildirs
from desktopsync.importers.entries import on_disk
from desktopsync.importers.steps import Reading
from tests.imports.parts import WHEN, mail

OURS = f"{WHEN}.{'0' * 12}-1.{'0' * 16}.desktopsync:2,S"


@pytest.mark.parametrize(
    ("name", "modified_at", "arrived_at"),
    [
        (OURS, WHEN + 10**8, WHEN),
        (OURS, WHEN - 3600, WHEN),
        (f"{WHEN}.M1P2.host", WHEN + 10**8, WHEN),
        (f"{WHEN}.M1P2.host", WHEN - 10**8, WHEN - 10**8),
        (f"{WHEN}.1_1.host,U=7:2,", WHEN + 10**8, None),  # the name tells of the download
        ("17.eml", WHEN, WHEN),
    ],
)
def test_the_name_tells_when_a_message_arrived(tmp_path, name, modified_at, arrived_at):
    (path := tmp_path / name).write_bytes(mail(1))
    os.utime(path, (modified_at, modified_at))
    [(*_, found)] = maildirs.FORMAT.read(on_disk(path), Reading(Content.MAIL))
    assert found.arrived_at == arrived_at
