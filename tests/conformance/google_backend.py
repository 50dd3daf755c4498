"""What the backends of Google's services share."""

import itertools

from desktopsync.demo.google import GoogleSimulator, Limits, Wire
from tests.conformance.backend import TwoWayBackend

ADDRESS = "owner@example.com"


class GoogleBackend(TwoWayBackend):
    service: str

    def __init__(self, request, stack):
        super().__init__(request, stack)
        simulator = GoogleSimulator(self.clock, Limits(units_per_minute=10**9))
        self.google = stack.enter_context(simulator)
        self.google.add_user(ADDRESS)
        path = request.getfixturevalue("tmp_path") / "client.json"
        self._client_file = self.google.write_client_file(path)

    def add_account(self, client, name, **options):
        options |= {"client_secrets": self._client_file, "api_url": self.google.url}
        sign_in = client.begin_add_google(name, services=[self.service], **options)
        self.google.approve(sign_in.url, ADDRESS)
        return client.finish_sign_in(sign_in)

    def cut(self, after):
        calls = itertools.count()
        self.google.observer = lambda *_: next(calls) == after and self.google.inject(Wire.CUT)
