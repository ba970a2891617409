"""A training's processes, or the whole service, are killed or stopped."""

import signal

import pytest
from sqlalchemy import select, update

from app.db.base import now
from app.db.tables.admin import LeaseRow
from app.db.tables.learning import Training
from tests.support import Server, alive, descendants, until, wav

JOB = "--for=trainings"
ENDLESS = {"min_steps": 10**6, "max_steps": 10**6, "batch_size": 4}


def test_a_training_that_keeps_dying_is_retried_and_then_fails(tmp_path):
    with Server(tmp_path / "data") as server:
        training, seen = server.section(8).start("fusion", **ENDLESS), set()

        def next_process():
            [process] = until(lambda: set(server.running(JOB)) - seen)
            seen.add(process)
            return process

        next_process().kill()
        (orphan := next_process()).parent().kill()
        until(lambda: not alive(orphan.pid))
        with server.service() as service:
            service.db.change(update(LeaseRow).values(expires_at=now()))
        next_process().kill()
        training = server.ended(training)
        assert training["state"] == "failed"
        assert "died 3 times" in training["error"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_up_leaves_no_process_behind_and_loses_nothing(tmp_path, how):
    with Server(tmp_path / "data") as server:
        (section := server.section(8)).train()
        score = section.score(wav(100))
        training = section.start("fusion", **ENDLESS)
        until(lambda: server.get(f"/admin/trainings/{training['id']}")["state"] == "running" and server.running(JOB))
        family = descendants(server.process.pid)
        server.process.send_signal(how)
        assert server.process.wait(60) == (-how if how == signal.SIGKILL else 0)
        until(lambda: not any(map(alive, family)))
    assert "Traceback" not in server.log.read_text()
    with Server(server.folder, "api") as section.server, server.service() as service:
        assert service.db.row(select(Training.state, Training.deaths).filter_by(id=training["id"])) == ("queued", 0)
        assert [kept["id"] for kept in section.server.get("/scores")["items"]] == [score["id"]]
        assert section.score(wav(100))["score"] == score["score"]
