import fcntl
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from app.infra.broker import Broker
from app.settings import Settings


def test_a_first_message_waits_while_a_worker_makes_the_tables(tmp_path):
    broker = Broker(Settings(data_dir=tmp_path, broker_url=None))
    broker.prepare("refits")  # this loads Celery, which would pass for waiting
    with ThreadPoolExecutor() as pool, (tmp_path / "broker.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert wait([pool.submit(broker.send, "trainings", 1)], timeout=1).not_done
    with broker.celery.connection_for_write() as connection:
        assert connection.default_channel.queue_purge("trainings") == 1


def test_delivered_messages_are_deleted_and_waiting_ones_stay(tmp_path):
    broker = Broker(Settings(data_dir=tmp_path, broker_url=None))
    for id in range(3):
        broker.send("refits", id)
    with broker.celery.connection_for_write() as connection:
        for _ in range(2):
            assert connection.default_channel.basic_get("refits", no_ack=True)
    broker.prune()
    with closing(sqlite3.connect(tmp_path / "broker.db")) as file:
        assert file.execute("SELECT visible FROM kombu_message").fetchall() == [(1,)]
