import pytest

from desktopsync.core.registry import Content
from desktopsync.importers.outlook import calls
from tests.imports.outlook.msg_writer import msg_file
from tests.imports.outlook.pst_writer import write_pst


@pytest.fixture
def convert(tmp_path):
    """Converts an item from a .msg and from a .pst file, which must agree to the byte."""

    def convert(item, content=Content.MAIL):
        path = write_pst(tmp_path / f"{len(list(tmp_path.iterdir()))}.pst", items=[item])
        result = calls.read_msg(msg_file(item), content)
        assert calls.read_items(bytes(path), [(0, 0)], content) == [result]
        assert result.content is content
        return result

    return convert
