import fcntl
from concurrent.futures import ThreadPoolExecutor, wait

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
