from functools import partial
from threading import Event

from app.infra.pool import Pool
from tests.support import until


def test_slow_tasks_hold_up_their_own_lanes_alone_and_each_lane_keeps_its_order():
    pool, done, fetched = Pool(), [], Event()
    for lane in "ab":
        pool.submit(lane, fetched.wait)
    for number in range(50):
        for lane in "abc":
            pool.submit(lane, partial(done.append, (lane, number)))
    until(lambda: len(done) == 50)
    assert done == [("c", number) for number in range(50)]
    fetched.set()
    until(lambda: len(done) == 150)
    assert sorted(done, key=lambda task: task[0]) == sorted(done)


def test_a_lane_that_comes_while_the_only_other_is_stuck_is_served():
    pool, started, fetched, served = Pool(), Event(), Event(), Event()
    pool.submit("a", lambda: started.set() or fetched.wait())
    assert started.wait(60)
    pool.submit("b", served.set)
    assert served.wait(60)
    fetched.set()
