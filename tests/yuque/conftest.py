from collections.abc import Iterator

import pytest

from desktopsync.demo.yuque import YuqueSimulator
from tests.yuque.sharing import Library


@pytest.fixture
def yuque() -> Iterator[YuqueSimulator]:
    with YuqueSimulator() as simulator:
        yield simulator


@pytest.fixture
def library(yuque, tmp_path):
    return Library(tmp_path / "copy", yuque)
