"""An MQTT broker: its address, and a connection that keeps retained messages there."""

import ssl
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from models.errors import Refusal

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE = 20  # seconds
_LONGEST_WAIT = 10  # seconds between attempts to connect
_CLOSE_TIMEOUT = 4.0  # seconds that each of the last messages may take
_ECHO = 10.0  # seconds between two echo messages, within which each must come back

# By topic filter under the prefix. A handler gets the topic without the prefix, the payload and the retain flag.
Subscriptions = Mapping[str, Callable[[str, bytes, bool], None]]


@dataclass(frozen=True)
class Address:
    url: str  # without the credentials
    host: str
    port: int
    tls: bool
    prefix: str
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Its errors never quote the address, which may hold a password."""
        try:
            parts = urlsplit(url.strip())
            host, port, usual_port = parts.hostname or "", parts.port, _PORTS[parts.scheme]
            prefix = unquote(parts.path).strip("/") or "stethos"
            if not host.encode("idna") or parts.query or parts.fragment or "@" in parts.path:
                raise ValueError
            if not prefix.isprintable() or set(prefix) & set("+#$"):
                raise ValueError
        except (ValueError, KeyError):
            raise Refusal(
                "The MQTT broker's address cannot be used. Write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS. "
                "In an address, a password's /, ? and # are written %2F, %3F and %23."
            ) from None
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        username, password = (unquote(part) if part else None for part in (parts.username, parts.password))
        return cls(bare, host, port or usual_port, parts.scheme == "mqtts", prefix, username, password)

    @property
    def whole(self) -> str:
        credentials = f"{quote(self.username, safe='')}:{quote(self.password or '', safe='')}@" if self.username else ""
        return self.url.replace("://", f"://{credentials}", 1)

    @property
    def status_topic(self) -> str:
        return f"{self.prefix}/status"

    def takes_password_of(self, other: "Address") -> bool:
        return all(getattr(self, part) == getattr(other, part) for part in ("host", "port", "tls", "username"))


class Connection:
    """It connects in the background, and again whenever it must."""

    def __init__(self, address: Address, client_id: str, subscriptions: Subscriptions | None = None) -> None:
        self.address, self.connected = address, False
        self.working = False  # the broker also passes messages on
        self._handlers = {"echo": self._echoed, **(subscriptions or {})}
        self._echo: MQTTMessageInfo | None = None
        self._echo_due, self._came_back = 0.0, False
        self.error: str | None = None
        self._sent: dict[str, tuple[str, MQTTMessageInfo]] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        client.on_connect, client.on_disconnect, client.on_connect_fail = self._answered, self._lost, self._failed
        for topic, handler in self._handlers.items():
            client.message_callback_add(f"{address.prefix}/{topic}", partial(self._received, handler))
        client.will_set(address.status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _LONGEST_WAIT)
        if address.username:
            client.username_pw_set(address.username, address.password)
        if address.tls:
            client.tls_set()  # verifies the certificate and its name, against the system's store
        client.connect_async(address.host, address.port, _KEEPALIVE)
        client.loop_start()

    def check(self) -> None:
        """Call it often. MQTT 3.1.1 acknowledges a message that an ACL drops, so only an echo shows that."""
        if self._echo and not self._echo.rc and not self._echo.is_published():  # it waits behind a large plant's states
            self._echo_due = time.monotonic() + _ECHO
        elif self.connected and time.monotonic() > self._echo_due:
            if not self._came_back:
                self.working = False
                self.error = (
                    "The broker does not pass Stethos's messages on. "
                    f"Let its user write and read the topics under {self.address.prefix}/."
                )
            self._send_echo()

    def _send_echo(self) -> None:
        self._echo_due, self._came_back = time.monotonic() + _ECHO, False
        self._echo = self._client.publish(f"{self.address.prefix}/echo", str(time.time()), qos=1)

    def _echoed(self, topic: str, payload: bytes, retained: bool) -> None:
        if self.error:
            self._sent = {}  # the broker may have dropped them
        self._came_back, self.working, self.error = True, True, None

    def _received(self, handler: Callable[..., None], client: Client, userdata: Any, message: MQTTMessage) -> None:
        handler(message.topic.removeprefix(f"{self.address.prefix}/"), message.payload, message.retain)

    def retain(self, messages: dict[str, str]) -> set[str]:
        """Publish those that this connection has not yet; an empty one clears its topic. Gives the topics now clear."""
        sent = self._sent
        for topic, payload in messages.items():
            if self.connected and (topic not in sent or sent[topic][0] != payload):
                sent[topic] = payload, self._client.publish(topic, payload, qos=1, retain=True)
        cleared = {topic for topic, (payload, info) in sent.items() if not (payload or info.rc) and info.is_published()}
        for topic in cleared:
            del sent[topic]
        return cleared

    def close(self, last: dict[str, str]) -> None:
        infos = [self._client.publish(*message, qos=1, retain=True) for message in last.items() if self.connected]
        for info in infos:  # a large plant's take long, so it gives up only when the broker stalls
            if not info.rc:
                info.wait_for_publish(_CLOSE_TIMEOUT)
            if info.rc or not info.is_published():
                break
        self._client.disconnect()
        self._client.loop_stop()

    def _answered(self, client: Client, userdata: Any, flags: Any, code: ReasonCode, properties: Any) -> None:
        self._sent = {}  # a broker that has restarted may have forgotten everything
        if code.is_failure:
            self.error = f"The broker refused ({code}). Check the user name and the password."
        else:  # an error stays until the echo comes, since some brokers hang up on a message that they deny
            client.subscribe([(f"{self.address.prefix}/{topic}", 1) for topic in self._handlers])
            self._send_echo()
        self.connected = not code.is_failure

    def _lost(self, *facts: Any) -> None:
        self.error = None if self.connected else self.error
        self.connected = self.working = False
        self.error = (
            self.error or "The broker closed the connection. Check whether it runs, its TLS and the user's rights."
        )

    def _failed(self, *facts: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and does not pass it on
        if isinstance(error, ssl.SSLCertVerificationError):
            self.error = (
                f"The broker's certificate is not trusted ({error.verify_message.rstrip('.')}). "
                "Check its name, and that its authority is in the system's store on the server."
            )
        else:
            cause = getattr(error, "strerror", None) or type(error).__name__
            self.error = f"The broker cannot be reached ({cause}). Check its address and its port."
