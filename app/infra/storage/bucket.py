"""Storage in S3. Credentials, the region and the endpoint come from the usual `AWS_*` variables."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import S3Store

from app.errors import Unavailable
from app.infra.storage.temporary import IN_MEMORY, spool
from models.errors import Refusal

# obstore's own limit is on a whole request, and would cut off a download whose data still flows.
_TIMEOUTS = {"AWS_READ_TIMEOUT": "30s", "AWS_TIMEOUT": "6h"}

_NO_BUCKET = "Its bucket does not exist. Create it, or correct `STETHOS_STORAGE_URL`."
_REGION = "Its bucket is in another region. Correct `AWS_REGION`."
_KEYS = "It does not accept the server's credentials. Check `AWS_ACCESS_KEY_ID`, its secret and its permissions."
# obstore has few kinds of error, but quotes the server's answer. The first match counts.
_CAUSES = {
    "NoSuchBucket": _NO_BUCKET,
    "PermanentRedirect": _REGION,
    "incorrectly configured region": _REGION,
    "AuthorizationHeaderMalformed": _REGION,
    "IllegalLocationConstraintException": _REGION,
    "RequestTimeTooSkewed": "Its clock and the server's differ too much. Set them right.",
    "401 Unauthorized": _KEYS,
    "403 Forbidden": _KEYS,
    "BadScheme": "Its address is not encrypted. Correct `AWS_ENDPOINT`, or set `AWS_ALLOW_HTTP=true`.",
    "InvalidCertificate": "Its certificate is not trusted. Add its authority to the system's store.",
    "non-2xx status code": "It answers with an error. Check its free space and its log, then try again.",
}
_NO_ANSWER = "It cannot be reached. Try again shortly. If that lasts, check `AWS_ENDPOINT` and the credentials."

log = logging.getLogger(__name__)


@contextmanager
def _outages(may_be_absent: bool = False) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        answer = str(error)
        if isinstance(error, FileNotFoundError) and may_be_absent and "NoSuchBucket" not in answer:
            raise
        log.debug("S3 failed: %s", answer)
        otherwise = _NO_BUCKET if isinstance(error, FileNotFoundError) else _NO_ANSWER
        cause = next((cause for sign, cause in _CAUSES.items() if sign in answer), otherwise)
        raise Unavailable(f"Storage failed. {cause}") from error


class Bucket:
    def __init__(self, url: str, before_deleting: Callable[[], None] = lambda: None) -> None:
        self._before_deleting = before_deleting
        for variable, timeout in _TIMEOUTS.items():  # given as arguments, they would void `AWS_ALLOW_HTTP` and the like
            os.environ.setdefault(variable, timeout)
        try:
            self._store = S3Store.from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=20)})
        except (BaseError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise Refusal(f"STETHOS_STORAGE_URL or an AWS variable is wrong ({cause}). Correct it.") from None

    def put(self, key: str, file: BinaryIO) -> None:
        file.seek(0)
        small = file.read(IN_MEMORY)
        file.seek(0)
        with _outages():
            self._store.put(key, small if len(small) < IN_MEMORY else file, max_concurrency=2)

    add = put

    def open(self, key: str) -> BinaryIO:
        file = spool()
        file.writelines(self._chunks(key))  # a full disk here is not the bucket's failure
        file.seek(0)
        return file

    def _chunks(self, key: str) -> Iterator[bytes]:
        with _outages(may_be_absent=True):
            yield from self._store.get(key).stream(IN_MEMORY)

    def list(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        with _outages():
            for batch in self._store.list(prefix, chunk_size=1_000):
                yield from ((item["path"], item["last_modified"]) for item in batch)

    def delete(self, *keys: str) -> None:
        if keys:
            self._before_deleting()
            with _outages():
                self._store.delete(keys)

    def delete_all(self, prefix: str) -> None:
        self._before_deleting()
        with _outages():
            for batch in self._store.list(prefix, chunk_size=1_000):
                self._store.delete([item["path"] for item in batch])

    def free_bytes(self) -> None:
        return None
