import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """A webhook's other end."""

    def __init__(self):
        self.requests, self.status = [], 200

        class Handler(BaseHTTPRequestHandler):
            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers["Content-Length"]))
                self.requests.append((self.status, handler.headers, body))
                handler.send_response(self.status)
                handler.end_headers()

            def log_message(handler, *parts):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"

    def events(self, section=None):
        events = [json.loads(body) for status, _, body in self.requests if status == 200]
        return [event["type"] for event in events if not section or event.get("machine") == section.machine]
