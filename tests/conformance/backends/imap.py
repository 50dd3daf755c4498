from tests.conformance.backend import FIRST, SECOND, TRASH, TwoWayBackend
from tests.conformance.mail_backend import MailServerBackend, message, text_of
from tests.imap.helpers import held

FOLDERS = {FIRST: "INBOX", SECOND: "Work", TRASH: "Trash"}
LETTERS = {"\\Flagged": "F", "\\Seen": "S"}


class Backend(MailServerBackend, TwoWayBackend):
    protocol = "imap"
    second_directory = "Mail/Work"

    def change(self, body):
        self.flag(body, "\\Seen")
        self._read[body] = True

    def delete(self, body):
        self.flag(body, "\\Deleted")
        del self._read[body]

    def store(self, text):
        with self.server.connect(self.user) as client:
            client.create(self.prefix + "Work")
            client.create(self.prefix + "Trash")
            client.append("INBOX", None, None, message(text))
        return message(text)

    def rewrite(self, body, text):
        self.flag(body, "\\Seen")

    def texts(self, place):
        folder = self.prefix * (place != FIRST) + FOLDERS[place]
        return [text_of(body) for body, _ in held(self.server, self.user, folder).values()]

    def flags(self, body):
        flags = dict(held(self.server, self.user).values())[body]
        return "".join(sorted(LETTERS[flag] for flag in flags))
