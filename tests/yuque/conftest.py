from collections.abc import Iterator

import pytest

from desktopsync.demo.yuque import YuqueSimulator


@pytest.fixture
def yuque() -> Iterator[YuqueSimulator]:
    with YuqueSimulator() as simulator:
        yield simulator
