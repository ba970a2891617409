"""A camera, a stand-in for the server that fails on demand, and a client in a process of its own."""

import json
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import av
import soundfile

from tests.support import STETHOS, environment, free_port, until

PASSWORD = "hunter2"
INSTALLED = Path(__file__).parents[2] / "build/gateway/bin/stethos-gateway"  # by .ci/gateway


class Camera:
    """MediaMTX on loopback, and a thread that plays it `samples` (16-bit) in real time, over and over."""

    def __init__(self, folder, samples, rate=16_000, codec="pcm_s16be"):
        self.samples, self.rate, self.codec = samples, rate, codec
        self.config, address = folder / "mediamtx.yml", f"127.0.0.1:{free_port()}"
        self.url = f"rtsp://viewer:{PASSWORD}@{address}/pump?token={PASSWORD}"
        user = {"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        config = {"rtspAddress": address, "rtspTransports": ["tcp"], "authInternalUsers": [user], "logLevel": "error"}
        off = dict.fromkeys(("hls", "rtmp", "srt", "webrtc"), False)
        config["writeQueueSize"] = 8_192  # packets, so that none is dropped while its reader waits for a core
        self.config.write_text(json.dumps(config | off | {"paths": {"pump": {}}}))
        self._closed = threading.Event()
        self._publisher = threading.Thread(target=self._publish)

    def __enter__(self):
        self.start()
        self._publisher.start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self.kill()
        self._publisher.join()

    def start(self):
        self.process = subprocess.Popen(["mediamtx", self.config], cwd=self.config.parent)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _publish(self):
        while not self._closed.wait(0.1):
            with suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
                track, began = output.add_stream(self.codec, rate=self.rate, layout="mono"), time.monotonic()
                position, step = 0, self.rate // 25
                while not self._closed.wait(began + position / self.rate - time.monotonic()):
                    first = position % len(self.samples)
                    frame = av.AudioFrame.from_ndarray(self.samples[None, first : first + step], "s16", "mono")
                    frame.rate, frame.pts = self.rate, position
                    output.mux(track.encode(frame))
                    position += step


@dataclass
class Upload:
    place: str
    params: dict
    key: str
    data: bytes

    @property
    def samples(self):
        return soundfile.read(BytesIO(self.data), dtype="int16")[0]

    @property
    def time(self):
        return datetime.fromisoformat(self.params["recorded_at"]).timestamp()


class _Handler(BaseHTTPRequestHandler):
    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.ahead)

    def do_GET(self):
        self._answer(200 if self.server.ready else 503, {"kind": self.server.sensor})

    def do_POST(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
        if len(data) < int(self.headers["Content-Length"]):
            return
        place = "/".join(map(unquote, url.path.split("/")[4:7:2]))
        upload = Upload(place, dict(parse_qsl(url.query)), self.headers["Idempotency-Key"], data)
        status = self.server.status(upload) if self.server.ready else 503
        if status == 201 and self.server.first.setdefault((place, upload.key), upload) is upload:  # a retry counts once
            self.server.taken.append(upload)
        answer = {"status": "learning", "score": None, "reason": None, "audio_kept": self.server.has_room}
        self._answer(status, answer if status == 201 else {"detail": f"Status {status}."})

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", self.server.media_type)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """For the failures that the real server cannot be asked for."""

    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.first, self.sensor, self.media_type = {}, "microphone", "application/json"
        self.taken, self.ready, self.has_room, self.ahead, self.status = [], True, True, 0, lambda upload: 201
        self.folder, self.url = folder, f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.env = environment(folder, url=self.url, key="key")


@dataclass
class Running:
    process: subprocess.Popen
    path: Path

    @property
    def log(self):
        return self.path.read_text()

    def says(self, words, times=1):
        until(lambda: self.log.count(words) >= times or self.process.poll() is not None, 90)
        assert self.log.count(words) >= times, self.log

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


@contextmanager
def running(folder, env, *arguments, program=STETHOS):
    with (log := folder / "client.log").open("w") as out:
        process = subprocess.Popen(
            [program, *map(str, arguments)], env=env, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=out
        )
    try:
        yield Running(process, log)
    finally:
        process.kill()
        process.stdin.close()
        process.wait()
        print(log.read_text())
    assert "Traceback" not in log.read_text()
    assert PASSWORD not in log.read_text()
