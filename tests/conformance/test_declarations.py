"""What a service declares in the registry is true of it."""

import pytest

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from tests.conformance.backend import backend_of, for_services


@for_services(lambda spec: not spec.two_way)
def test_a_service_that_cannot_write_refuses_two_way_sync(client, backend):
    with pytest.raises(BadInput, match="both ways"):
        backend.add_account(client, "mine", two_way=True)
    assert client.accounts() == []


def test_a_service_without_a_backend_fails_and_says_what_to_add(monkeypatch):
    monkeypatch.setattr(registry, "service", lambda _: registry.services()["drive"])
    with pytest.raises(pytest.fail.Exception, match=r"backends/other\.py.*TwoWayBackend"):
        backend_of("other")
