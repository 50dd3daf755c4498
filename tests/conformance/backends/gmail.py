from tests.conformance.backend import FIRST, SECOND, TRASH
from tests.conformance.google_backend import ADDRESS, GoogleBackend
from tests.conformance.mail_backend import MailBackend, message, text_of


class Backend(GoogleBackend, MailBackend):
    service = "gmail"
    second_directory = "Mail/Archive"

    def __init__(self, request, stack):
        super().__init__(request, stack)
        self._box = self.google.mailboxes[ADDRESS]
        self._ids = {}

    def deliver(self, body):
        self._ids[body] = self._box.deliver(body)

    def change(self, body):
        self._box.relabel(self._ids[body], remove=["UNREAD"])
        self._read[body] = True

    def delete(self, body):
        self._box.delete(self._ids[body])
        del self._read[body]

    def expire(self):
        self._box.expire_history()

    def store(self, text):
        return self._box.deliver(message(text))

    def rewrite(self, key, text):
        self._box.relabel(key, remove=["UNREAD"])

    def texts(self, place):
        def place_of(labels):
            return TRASH if "TRASH" in labels else FIRST if "INBOX" in labels else SECOND

        return [text_of(m.raw) for m in self._box.messages.values() if place_of(m.labels) == place]

    def flags(self, key):
        labels = self._box.messages[key].labels
        return "F" * ("STARRED" in labels) + "S" * ("UNREAD" not in labels)
