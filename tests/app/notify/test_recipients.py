import email
import email.policy
from contextlib import ExitStack
from datetime import timedelta

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message

from app.db import Database
from app.db.base import now
from app.db.tables.notify import Hook
from app.notify import events, recipients
from tests.receiver import Receiver, private_authority, serving
from tests.recorder import DEAD
from tests.support import Server, free_port, refused, until


def test_a_repaired_recipient_gets_what_waits_at_once(server, receiver, hook):
    path = f"/admin/hooks/{hook['id']}"
    assert (hook["state"], hook["url"]) == ("untried", receiver.url.replace("secret-path", "…"))
    refused(server.http.post("/admin/hooks", json={"name": "Plant", "url": receiver.url}), 409, "already")
    with (database := Database(server.settings)).write() as db:  # as after a day of failing
        row = db.get(Hook, hook["id"])
        row.error, row.failing_since = "It is down.", now() - timedelta(days=1)
        lost, waiting = (events.emit(db, "test", text, [row])[0] for text in ("Lost", "Waiting"))
        lost.state, lost.error = "failed", row.error
        waiting.attempts, waiting.error, waiting.due_at = 20, row.error, now() + timedelta(hours=1)
    database.engine.dispose()
    assert (server.get(path)["waiting"], server.get(path)["state"]) == (1, "failing")
    server.ok("POST", f"{path}/retry", 202)
    until(lambda: server.get(path)["waiting"] == 0)
    assert (server.get(path)["state"], server.get(path)["failing_since"]) == ("working", None)
    assert [event["text"] for event in receiver.bodies()] == ["Lost", "Waiting"]
    assert server.get("/admin/audit", newest=True, limit=1)["items"][0]["text"] == "Tried recipient 'plant' again."


def test_a_recipient_chooses_machines_and_kinds(server, receiver, hook):
    chosen, other = server.section(), server.section()
    path = f"/admin/hooks/{hook['id']}"
    assert "warning" not in hook["kinds"]
    refused(server.http.patch(path, json={"machines": ["no such"]}), 404)
    assert server.ok("PATCH", path, json={"machines": [chosen.machine]})["machines"] == [chosen.machine]
    for section in (other, chosen):
        for _ in range(3):
            section.score(DEAD)
    [event] = until(receiver.bodies)
    assert (event["type"], event["link"]) == ("sensor_fault.started", f"{server.url}/#/section/{chosen.machine}/00")
    server.ok("PATCH", path, json={"kinds": ["alarm"]})
    server.ok("DELETE", chosen.path)
    server.ok("POST", f"{path}/test")
    assert until(lambda: receiver.events()[1:]) == ["test"]


def test_a_webhooks_headers_are_sent_never_shown_and_never_go_to_another_server(server, receiver, hook):
    path, headers = f"/admin/hooks/{hook['id']}", {"Authorization": "Bearer hush"}
    for wrong in ({"Bearer hush": "x"}, {"A": "hush\nB: c"}, {"Webhook-Id": "hush"}, {"A": "hüsh"}):
        refused(answer := server.http.patch(path, json={"headers": wrong}), 422, "header")
        assert "hush" not in answer.text
    refused(server.http.patch(path, json={"areas": ["No such"]}), 404, "spelling")
    assert server.ok("PATCH", path, json={"headers": headers})["header_names"] == ["Authorization"]
    assert server.ok("PATCH", path, json={"url": f"{receiver.url}/2"})["secret"] is None
    server.ok("POST", f"{path}/test")
    assert until(lambda: receiver.requests)[0][1]["Authorization"] == "Bearer hush"
    shown = [server.http.get(f"/admin/{route}").text for route in ("hooks", "deliveries", "audit")]
    assert "hush" not in "".join([*shown, server.log.read_text()])
    until(lambda: not server.get(path)["waiting"])
    assert server.ok("PATCH", path, json={"url": receiver.url.replace("127.0.0.1", "localhost")})["header_names"] == []

    chat = {"url": receiver.url.replace("http", "json")}
    refused(server.http.patch(path, json=chat | {"headers": headers}), 422, "Only a webhook")
    server.ok("PATCH", path, json=chat)
    assert server.ok("PATCH", path, json={"url": receiver.url})["secret"].startswith("whsec_")


def test_an_address_is_shown_without_its_secrets():
    for url, shown in {
        "https://ann:secret@hooks.example.com:8443/secret?secret": "https://hooks.example.com:8443/…",
        "mailtos://ann:secret@example.com?to=shift@example.com": "mailtos://example.com/… to shift@example.com",
        "tgram://123456789:secret_secret/42": "tgram://… (Telegram)",
        "json://ann:secret@example.com/secret": "json://example.com/…",
    }.items():
        assert recipients.shown_url(Hook(kind="webhook" if url.startswith("http") else "apprise", url=url)) == shown


class Inbox(Message):
    def __init__(self):
        super().__init__()
        self.letters = []

    def handle_message(self, message):
        self.letters.append(email.message_from_bytes(message.as_bytes(), policy=email.policy.default))


def test_webhooks_and_mail_trust_the_systems_authorities_and_no_others(tmp_path):
    (tmp_path / "stranger").mkdir()
    tls, inbox = private_authority(tmp_path), Inbox()
    smtp = Controller(
        inbox, "127.0.0.1", port := free_port(), ready_timeout=120, tls_context=tls, require_starttls=True
    )
    server = Server(tmp_path / "data", "api", public_url="https://stethos.example")
    server.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")  # OpenSSL's name for the system's store
    with ExitStack() as stack:
        authorities = tls, private_authority(tmp_path / "stranger")
        own, stranger = (stack.enter_context(serving(Receiver(authority))) for authority in authorities)
        smtp.start()
        stack.callback(smtp.stop)
        stack.enter_context(server)
        urls = {
            "webhook": own.url,
            "chat": own.url.replace("https", "jsons"),
            "mail": f"mailtos://127.0.0.1:{port}?from=stethos@example.com&to=shift@example.com",
            "stranger": stranger.url,
        }
        for name, url in urls.items():
            server.ok(
                "POST", f"/admin/hooks/{server.ok('POST', '/admin/hooks', json={'name': name, 'url': url})['id']}/test"
            )
        until(lambda: all(hook["state"] != "untried" for hook in server.get("/admin/hooks")["items"]))
        errors = {hook["name"]: hook["error"] for hook in server.get("/admin/hooks")["items"]}
    assert "not trusted" in errors.pop("stranger")
    assert errors == {"webhook": None, "chat": None, "mail": None}
    [letter] = inbox.letters
    assert letter["To"] == "shift@example.com"
    text = letter.get_body(["plain"]).get_content()
    assert "A test from Stethos." in text
    assert "https://stethos.example/#/settings" in text
