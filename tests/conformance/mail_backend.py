"""What the backends of mail services share. Changing a message marks it as read."""

import itertools

from tests.conformance.backend import Backend
from tests.engine.fake import held
from tests.imap import helpers
from tests.restore.parts import nobody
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


class MailServerBackend(MailBackend):
    protocol: str

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.server = request.getfixturevalue(request.getfixturevalue("server_name"))
        self._on_dovecot = isinstance(self.server, mailrig.Server)
        self.prefix = "" if self._on_dovecot else self.server.prefix
        self.user = nobody() if self._on_dovecot else self.server.new_user()
        self._proxy = stack.enter_context(Proxy(getattr(self.server, f"{self.protocol}s")))

    def add_account(self, client, name, **options):
        options |= {"host": HOST, "port": self._proxy.port, "ca_file": self.server.ca_file}
        add = getattr(client, f"add_{self.protocol}")
        return add(name, user=self.user, password=PASSWORD, **options)

    def deliver(self, body):
        with self.server.connect(self.user) as client:
            assert client.append("INBOX", None, None, body)[0] == "OK"

    def flag(self, body, flag):
        with self.server.connect(self.user) as client:
            client.select()
            _, (found,) = client.search(None, "HEADER", "Message-ID", b'"%b"' % body.split()[1])
            client.store(found, "+FLAGS", f"({flag})")
            client.expunge()

    def expire(self):
        mail = helpers.held(self.server, self.user)
        if self._on_dovecot:
            mailrig.reset_uidvalidity(self.server.root, user=self.user)
        else:
            with self.server.connect(self.user) as client:
                client.select()
                dates = [row.split(b'"')[1] for row in client.fetch("1:*", "INTERNALDATE")[1]]
            self.server.wipe(self.user)
            with self.server.connect(self.user) as client:
                for (body, flags), date in reversed([*zip(mail.values(), dates, strict=True)]):
                    client.append("INBOX", " ".join(flags), f'"{date.decode()}"', body)
        assert mail.keys().isdisjoint(helpers.held(self.server, self.user))

    def cut(self, after):
        self._proxy.cut_after(2500 + 700 * after)
