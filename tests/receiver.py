import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Receiver(ThreadingHTTPServer):
    """A webhook's other end."""

    def __init__(self, tls=None):
        self.requests, self.status = [], 200
        self.answer = lambda body: self.status

        class Handler(BaseHTTPRequestHandler):
            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
                self.requests.append((status := self.answer(body), handler.headers, body))
                handler.send_response(status)
                handler.end_headers()

            do_GET = do_POST

            def log_message(handler, *parts):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/secret-path"

    def bodies(self, section=None):
        events = [json.loads(body) for status, _, body in self.requests if status == 200 and body]
        return [event for event in events if not section or event.get("machine") == section.machine]

    def events(self, section=None):
        return [event["type"] for event in self.bodies(section)]


def private_authority(folder):
    """A plant's own CA and a certificate from it for 127.0.0.1, as ca.pem and server.pem; and a server's context."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (certificate := authority.issue_cert("127.0.0.1", "localhost")).private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    return context
