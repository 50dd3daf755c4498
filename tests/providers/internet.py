"""A stand-in for the web and the DNS, on loopback. It poses as a proxy, and nothing leaves it."""

import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler

import dns.message
import dns.rdatatype
import dns.rrset

from desktopsync.demo.server import LoopbackServer
from tests.rig.httprelay import Request, as_headers

DATABASE = "https://database.test/v1.1/"
SILENCE = object()
_CERTIFIED = "database.test", "shop.test", "*.shop.test", "hoster.test", "*.hoster.test"
_CERTIFIED += ("*.icloud.com",)


def settings_xml(*servers, head=""):
    """Each server is (type, host, port, socket type, user name)."""
    offers = "".join(
        f'<incomingServer type="{kind}"><hostname>{host}</hostname><port>{port}</port>'
        f"<socketType>{security}</socketType><username>{user}</username></incomingServer>"
        for kind, host, port, security, user in servers
    )
    return f"{head}<clientConfig><emailProvider>{offers}</emailProvider></clientConfig>".encode()


class Internet:
    def __init__(self, folder):
        self.pages = {}
        """By address: a body, an address to redirect to, or SILENCE."""
        self.records = {}
        """By (name, type): a list of values, or SILENCE."""
        self.servers = {}
        """By origin: what answers its PROPFINDs, as the server behind a `Relay` does."""
        self.heard = []
        self.ca_file, key = folder / "web.pem", folder / "web.key"
        names = "subjectAltName=" + ",".join(f"DNS:{name}" for name in _CERTIFIED)
        command = (
            "openssl req -x509 -nodes -subj /CN=web -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        )
        more = ["-addext", names, "-keyout", key, "-out", self.ca_file]
        subprocess.run([*command.split(), *more], check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.ca_file, key)
        self.web = LoopbackServer(_Proxy)
        self.web.internet = self
        self._dns = socket.socket(type=socket.SOCK_DGRAM)
        self._dns.bind(("127.0.0.1", 0))
        self.dns_port = self._dns.getsockname()[1]
        threading.Thread(target=self._answer_queries, daemon=True).start()

    def stop(self):
        self.web.stop()
        self._dns.sendto(b"", self._dns.getsockname())

    def _answer_queries(self):
        with self._dns:
            while (packet := self._dns.recvfrom(4096))[0]:
                query = dns.message.from_wire(packet[0])
                (question,) = query.question
                key = question.name.to_text(True), dns.rdatatype.to_text(question.rdtype)
                self.heard.append(" ".join(key))
                if (values := self.records.get(key)) is SILENCE:
                    continue
                reply = dns.message.make_response(query)
                if values:
                    reply.answer.append(
                        dns.rrset.from_text(question.name, 60, "IN", key[1], *values)
                    )
                self._dns.sendto(reply.to_wire(), packet[1])


class _Proxy(BaseHTTPRequestHandler):
    origin = ""

    def do_CONNECT(self):
        self.origin = f"https://{self.path.removesuffix(':443')}"
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        context = self.server.internet.context
        with context.wrap_socket(self.request.dup(), server_side=True) as self.request:
            self.setup()
            self.handle_one_request()

    def do_GET(self):
        internet, url = self.server.internet, self.origin + self.path
        internet.heard.append(url)
        page = internet.pages.get(url)
        if page is SILENCE:
            self.server.stopping.wait()
            return
        body = page if isinstance(page, bytes) else b""
        self.send_response(404 if page is None else 302 if isinstance(page, str) else 200)
        if isinstance(page, str):
            self.send_header("Location", page)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PROPFIND(self):
        body, internet = self.rfile.read(int(self.headers["Content-Length"])), self.server.internet
        if self.origin not in internet.servers:
            self.do_GET()
            return
        internet.heard.append(self.origin + self.path)
        request = Request("PROPFIND", self.path, as_headers(dict(self.headers)), body)
        reply = internet.servers[self.origin](request)
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
