"""The HTTP side."""

from collections.abc import Callable
from ipaddress import ip_address, ip_network
from wsgiref.types import StartResponse, WSGIEnvironment

from desktopsync.core import registry
from desktopsync.core.settings import Settings, Webhook
from desktopsync.daemon.webhook.address import owner
from desktopsync.daemon.webhook.events import Merger, Poke
from desktopsync.net.wsgi import WsgiServer


class Receiver:
    """Raises OSError if it cannot listen."""

    def __init__(self, webhook: Webhook, settings: Callable[[], Settings], poke: Poke) -> None:
        self._settings = settings
        self._allowed = [ip_network(each, strict=False) for each in webhook.allow]
        self._merger = Merger(poke)
        try:
            self._server = WsgiServer(
                "webhook",
                self._answer,
                webhook.bind,
                webhook.port or 0,
                max_body_bytes=webhook.max_body_bytes,
            )
        except OSError:
            self._merger.close()
            raise

    def close(self) -> None:
        self._server.close()
        self._merger.close()

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        respond(self._take(request), [("Content-Length", "0")])
        return []

    def _take(self, request: WSGIEnvironment) -> str:
        if self._allowed:
            sender = ip_address(request["REMOTE_ADDR"])
            if not any(sender in network for network in self._allowed):
                return "403 Forbidden"
        if (found := owner(self._settings(), request["PATH_INFO"])) is None:
            return "404 Not Found"
        if request["REQUEST_METHOD"] != "POST":
            return "405 Method Not Allowed"
        name, kind = found
        changed = registry.load(kind, registry.provider(kind).webhook)
        try:
            collection = changed(request["wsgi.input"].read())
        except ValueError:
            return "400 Bad Request"
        if collection:
            self._merger.add(name, collection)
        return "200 OK"
