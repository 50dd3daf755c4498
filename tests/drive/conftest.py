from types import SimpleNamespace

import pytest

from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import PRIVATE
from desktopsync.mirror.staging import Staging
from tests.drive.parts import Reader, sign_in
from tests.google.parts import ADDRESS


@pytest.fixture
def store(google):
    return google.drive.stores[ADDRESS]


@pytest.fixture
def connect(google, tmp_path):
    readers = []
    (tmp_path / PRIVATE).mkdir()
    sink = Staging(SimpleNamespace(private=tmp_path / PRIVATE, disk=Disk()), "drive")

    def connect(services=("drive",), two_way=(), **options):
        login = sign_in(google, tmp_path, services, two_way)
        readers.append(Reader(google, *login, sink, **options))
        return readers[-1]

    yield connect
    for reader in readers:
        reader.source.close()


@pytest.fixture
def reader(connect):
    return connect()
