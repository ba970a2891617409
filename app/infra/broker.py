"""Celery. A message carries only a training's id: the row is the truth, and a lost message is sent again."""

import fcntl
import logging
import ssl
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import URL, delete

from app.settings import Settings
from models.errors import Refusal

TASK = "stethos.run"

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.url = settings.broker_url or f"sqla+{URL.create('sqlite', database=str(settings.folder() / 'broker.db'))}"
        scheme = urlsplit(self.url).scheme
        self._is_redis = scheme in ("redis", "rediss")
        # Against the system's authorities. Left to itself, kombu would accept any certificate.
        self._tls = scheme == "rediss" and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        if not self._is_redis and not scheme.startswith(("sqla+", "sqlalchemy+")):
            raise Refusal("STETHOS_BROKER_URL is wrong. Write redis://HOST:6379/0, or unset it.")

    @cached_property
    def celery(self) -> Any:
        from celery import Celery  # most API processes never send a message

        celery = Celery("stethos", broker=self.url, set_as_current=False)
        celery.conf.update(
            accept_content=["json"],
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_use_ssl=self._tls,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5} if self._is_redis else {},
        )
        return celery

    def prepare(self, queue: str) -> None:
        """kombu makes the embedded broker's tables and queues on first use, and fails if two processes do so."""
        if self._settings.broker_url:
            return
        self._settings.file("broker.db")
        with (
            self._settings.file("broker.lock").open("w") as lock,
            self.celery.connection_for_write() as connection,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            connection.default_channel.queue_declare(queue)
            connection.default_channel.session.close()

    def prune(self) -> None:
        """kombu's SQLAlchemy transport only hides the messages that it has delivered."""
        if not self._is_redis:
            with self.celery.connection_for_write() as connection:
                channel = connection.default_channel
                with channel.session as session, session.begin():
                    session.execute(delete(channel.message_cls).filter_by(visible=False))

    def send(self, queue: str, training_id: int) -> None:
        try:
            self.prepare(queue)
            with self.celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                self.celery.send_task(TASK, [training_id], queue=queue, connection=connection)
        except Exception as error:
            log.warning(
                "Training %d is not announced yet (%s); a worker will find it.", training_id, type(error).__name__
            )
