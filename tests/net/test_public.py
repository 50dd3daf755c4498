"""Which addresses a link may lead to. Nothing here connects."""

import pytest

from desktopsync.net.http import is_public

PRIVATE = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1
    fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_this_machine_and_private_networks_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["47.96.0.1", "2408:4000::1", "64:ff9b::47.96.0.1"])
def test_the_internet_is(address):
    assert is_public(address)
