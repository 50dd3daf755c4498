import gc

import psutil
import pytest

from desktopsync.core.clock import Clock
from desktopsync.core.errors import Transient
from desktopsync.core.limits import Limits
from desktopsync.demo.server import Reply, Server, Wire
from desktopsync.net.http import Http
from tests.support import eventually


@pytest.mark.parametrize("wire", [Wire.LOST, Wire.CUT])
def test_closing_frees_every_socket_without_the_garbage_collector(wire):
    """An error's traceback holds the pool, and the daemon seldom collects."""
    replies = iter([Reply(200, b"text", wire=wire), Reply(200)])
    server, http = Server(lambda _: next(replies), Clock()), Http(Limits)
    gc.collect()
    before = psutil.Process().num_fds()
    with pytest.raises(Transient) as kept:
        http.send("GET", server.url, {})
    http.send("GET", server.url, {})
    http.close()
    eventually(lambda: psutil.Process().num_fds() <= before, 3)
    server.stop()
    assert "broke" in str(kept.value)
