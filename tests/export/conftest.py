import pytest

from desktopsync.daemon.exporting import export_offline
from tests.search.copies import Copies


@pytest.fixture
def copies(profile):
    return Copies(profile, "work")


@pytest.fixture
def out(tmp_path):
    (folder := tmp_path / "out").mkdir()
    return folder


@pytest.fixture
def export(copies, out):
    def export(format, name, query="in:anywhere", progress=lambda _: None):
        result = export_offline(copies.profile, f"{query} ", format, str(out / name), progress)
        assert result.found == result.exported + sum(result.left_out.values()) + result.failed
        return result

    return export
