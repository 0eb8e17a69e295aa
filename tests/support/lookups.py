"""All that `init` can look up: a DNS server, and a proxy that plays every web server."""

import ssl
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingUDPServer
from threading import Event

import dns.message
import dns.rcode
import dns.rrset

from tests.support.http import Served


class Lookups(ExitStack):
    """Use it in a `with`. Without an `authority` from trustme, no HTTPS server can be reached."""

    def __init__(self, patch, authority=None):
        super().__init__()
        self.pages = {}  # by URL: a text, or a status, headers and bytes
        self.mx = {}  # by domain: records, such as "10 mx.example."
        self.asked = []  # each request whole, and each name that DNS was asked for
        self.is_silent = False
        self.authority = authority
        self._ended = Event()
        for name, server in [
            ("ENVOYD_LOOKUP_PROXY", ThreadingHTTPServer(("127.0.0.1", 0), _Proxy)),
            ("ENVOYD_LOOKUP_DNS", ThreadingUDPServer(("127.0.0.1", 0), _Dns)),
        ]:
            server.lookups, server.server_port = self, server.server_address[1]
            url = self.enter_context(Served(server)).url
            patch.setenv(name, url.removeprefix("http://") if "DNS" in name else url)
        self.callback(self._ended.set)

    def answers(self):
        return not (self.is_silent and self._ended.wait())


class _Dns(BaseRequestHandler):
    def handle(self):
        lookups, (wire, socket) = self.server.lookups, self.request
        response = dns.message.make_response(dns.message.from_wire(wire))
        name = response.question[0].name
        lookups.asked.append(domain := name.to_text(omit_final_dot=True))
        if records := lookups.mx.get(domain):
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "MX", *records))
        else:
            response.set_rcode(dns.rcode.NXDOMAIN)
        if lookups.answers():
            socket.sendto(response.to_wire(want_shuffle=False), self.client_address)


class _Proxy(BaseHTTPRequestHandler):
    origin = ""

    def handle(self):
        with suppress(OSError):  # the client leaves once it has an answer, or distrusts us
            super().handle()

    def do_CONNECT(self):
        lookups, host = self.server.lookups, self.path.rpartition(":")[0]
        if not (lookups.answers() and lookups.authority):
            return self.send_error(502)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        lookups.authority.issue_cert(host).configure_cert(context)
        self.send_response(200)
        self.end_headers()
        with context.wrap_socket(self.connection, server_side=True) as self.request:
            self.origin = f"https://{host}"
            self.setup()
            return self.handle_one_request()

    def do_GET(self):
        lookups, url = self.server.lookups, self.origin + self.path
        lookups.asked.append(f"{url}\n{self.headers}")
        page = lookups.pages.get(url, (404, {}, b""))
        status, headers, body = (200, {}, page.encode()) if isinstance(page, str) else page
        if lookups.answers():
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
