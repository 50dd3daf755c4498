"""What the backends of CalDAV and CardDAV share. An item's key is its path on the server."""

import itertools
import re
from abc import abstractmethod

from tests.conformance.backend import FIRST, SECOND, TwoWayBackend
from tests.dav.parts import add_dav
from tests.rig.httprelay import cut_reply

_TOKEN = re.compile(rb"(<(?:\w+:)?sync-token[^>/]*>)[^<]+")


class DavBackend(TwoWayBackend):
    service: str
    top: str
    field: str
    """The property that holds an item's text."""

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.dav = request.getfixturevalue("dav")
        self.places = {}
        self._numbers = itertools.count()
        self._uids = {}
        self._has_old_token = False

    @abstractmethod
    def content(self, text, uid): ...

    @abstractmethod
    def make_second(self): ...

    def add_account(self, client, name, **options):
        return add_dav(client, name, self.dav, services=[self.service], **options)

    def add(self):
        return self._put(f"Sample {next(self._numbers)}")

    def change(self, key):
        self.rewrite(key, f"Changed {next(self._numbers)} 第二行")

    def delete(self, key):
        self.dav.delete(key)

    def expire(self):
        """The server itself refuses the next token, which is replaced on its way."""

        def replace_token(request, forward):
            request.body = _TOKEN.sub(rb"\g<1>" + b"0123456789" * 4, request.body)
            self._has_old_token = False
            return forward(request)

        self._has_old_token = True
        self.dav.relay.once(replace_token, lambda request: _TOKEN.search(request.body))

    def cut(self, after):
        calls = itertools.count()
        self.dav.relay.once(cut_reply, lambda _: next(calls) >= after)

    def assert_exact(self, account_folder):
        files = [path for path in (account_folder / self.top).rglob("*") if path.is_file()]
        files = [path for path in files if path.name not in ("displayname", "color")]
        held = self.dav.items(self.places[FIRST])
        assert sorted(path.read_bytes() for path in files) == sorted(held.values())
        assert not self._has_old_token

    def store(self, text):
        if SECOND not in self.places:
            self.places[SECOND] = self.make_second()
        return self._put(text)

    def rewrite(self, key, text):
        self.dav.put(key, self.content(text, self._uids[key]))

    def texts(self, place):
        held = self.dav.items(self.places[place]) if place in self.places else {}
        return [re.search(rf"(?m)^{self.field}:(.*?)\r?$", b.decode())[1] for b in held.values()]

    def _put(self, text):
        """The name needs escapes, which each server writes in its own way."""
        uid = f"item-{next(self._numbers)}"
        content = self.content(text, uid)
        suffix = "vcf" if content.startswith(b"BEGIN:VCARD") else "ics"
        key = self.dav.put(self.places[FIRST], content, f"{uid} a@b.{suffix}")
        self._uids[key] = uid
        return key
