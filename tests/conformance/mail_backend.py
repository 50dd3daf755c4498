"""What the backends of mail services share. Changing a message marks it as read."""

import itertools

from tests.conformance.backend import Backend
from tests.engine.fake import held
from tests.rig import mailrig
from tests.rig.mailrig import HOST, PASSWORD, Proxy


def message(text):
    return f"Message-ID: <{text.replace(' ', '.')}@example.com>\r\n\r\n{text}\r\n".encode()


def text_of(content):
    return bytes(content).partition(b"\r\n\r\n")[2].decode().strip()


class MailBackend(Backend):
    """A message's key is its content. A subclass has `deliver`."""

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._numbers = itertools.count()
        self._read = {}

    def add(self):
        body = b"Message-ID: <%d@example.com>\r\n\r\n%b\r\n" % (next(self._numbers), b"\xff." * 200)
        self._read[body] = False
        self.deliver(body)
        return body

    def assert_exact(self, account_folder):
        found = [(body, flags == "S") for _, body, flags, _ in held(account_folder / "Mail")]
        assert sorted(found) == sorted(self._read.items())


class DovecotBackend(MailBackend):
    protocol: str

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.server = request.getfixturevalue("dovecot")
        self.user = self.server.mailbox(1)
        self.flag(b"", "\\Deleted")
        self._proxy = stack.enter_context(Proxy(getattr(self.server, f"{self.protocol}s")))

    def add_account(self, client, name, **options):
        options |= {"host": HOST, "port": self._proxy.port, "ca_file": self.server.ca_file}
        add = getattr(client, f"add_{self.protocol}")
        return add(name, user=self.user, password=PASSWORD, **options)

    def deliver(self, body):
        with self.server.connect(self.user) as client:
            client.append("INBOX", None, None, body)

    def flag(self, body, flag):
        with self.server.connect(self.user) as client:
            client.select()
            search = ("HEADER", "Message-ID", body.split()[1]) if body else ("ALL",)
            client.store(client.search(None, *search)[1][0], "+FLAGS", flag)
            client.expunge()

    def expire(self):
        with self.server.connect(self.user) as client:
            client.select()
        mailrig.reset_uidvalidity(self.server.root, user=self.user)

    def cut(self, after):
        self._proxy.cut_after(2500 + 700 * after)
