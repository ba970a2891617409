"""Why a camera refused the password. FFmpeg computes only MD5 digests, and reports any other as a wrong password."""

import re
import socket
import ssl
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from gateway.listening.plan import Source

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_HEADER_BYTES = 1 << 14


def unknown_digest(source: Source) -> str | None:
    """The algorithm that the camera asks for, if it is not MD5. Of several, FFmpeg answers the last."""
    with suppress(OSError, ValueError):
        if digests := re.findall(rb"(?im)^www-authenticate: *digest (.*)", _answer(source)):
            found = re.search(rb'(?i)\balgorithm="?(SHA[\w-]{1,20})', digests[-1])
            return found[1].decode() if found else None
    return None


def _answer(source: Source) -> bytes:
    """The headers that it gives to a request without a password."""
    url = urlsplit(source.source)
    url = url._replace(netloc=url.netloc.rpartition("@")[2])
    if url.scheme.startswith("rtsp"):
        request = f"DESCRIBE {url.geturl()} RTSP/1.0\r\nCSeq: 1"
    else:
        request = f"GET {url._replace(scheme='', netloc='').geturl() or '/'} HTTP/1.0\r\nHost: {url.netloc}"
    with ExitStack() as stack:
        address = url.hostname, url.port or _PORTS[url.scheme]
        connection = stack.enter_context(socket.create_connection(address, source.stall))
        if url.scheme.endswith("s"):
            tls = ssl.create_default_context()
            if source.insecure:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            connection = stack.enter_context(tls.wrap_socket(connection, server_hostname=url.hostname))
        connection.sendall(f"{request}\r\n\r\n".encode())
        answer = b""
        while b"\r\n\r\n" not in answer and len(answer) < _HEADER_BYTES and (more := connection.recv(_HEADER_BYTES)):
            answer += more
    return answer.partition(b"\r\n\r\n")[0]
