"""Clients that post clips as fast as they are answered."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

_ROUNDS, _SECONDS = 4, 1.5


@dataclass
class Poster:
    """One kept-alive connection. It costs the host far less than httpx would."""

    url: str
    key: str
    clips: Iterator[bytes]

    def __post_init__(self) -> None:
        self._connection = HTTPConnection(urlsplit(self.url).netloc)

    def __call__(self, url: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {self.key}"}
        self._connection.request("POST", urlsplit(url or self.url).path, next(self.clips), headers)
        response = self._connection.getresponse()
        assert b'"score":null' not in (body := response.read()), body
        assert response.status < 300, body


@dataclass
class Load:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def __str__(self) -> str:
        usual, slow = 1_000 * np.quantile(self.latencies, [0.5, 0.99])
        return f"{self.rate:.0f} a second; p50 {usual:.0f} ms, p99 {slow:.0f} ms"

    def run(self, posters: list[Poster]) -> None:
        def keep_posting(post: Poster) -> None:
            while (sent := time.perf_counter()) < start + _SECONDS:
                post()
                self.latencies.append(time.perf_counter() - sent)

        start = time.perf_counter()
        with ThreadPoolExecutor(len(posters)) as pool:
            list(pool.map(keep_posting, posters))
        self.seconds += time.perf_counter() - start


def loads(targets: Mapping[str, Iterator[bytes]], key: str, clients: int) -> dict[str, Load]:
    """The addresses take turns, each with its own clips. The first round only warms them up."""
    results = {url: Load() for url in targets}
    for turn in range(_ROUNDS + 1):
        for url, clips in targets.items():
            (results[url] if turn else Load()).run([Poster(url, key, clips) for _ in range(clients)])
    return results
