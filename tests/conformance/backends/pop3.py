from tests.conformance.mail_backend import MailServerBackend


class Backend(MailServerBackend):
    """It has no flags, and what leaves the server stays in place."""

    protocol = "pop3"

    def change(self, body):
        self.flag(body, "\\Seen")

    def delete(self, body):
        self.flag(body, "\\Deleted")
