"""Processes are frozen and killed. None may stay stuck or be left behind."""

import socket

from tests.support import Server, alive, descendants, free_port, until


def test_a_frozen_training_is_killed_and_tried_again_and_the_next_gets_its_turn(tmp_path):
    with Server(tmp_path / "data", lease_seconds=3) as server:
        sections = [server.section(8) for _ in range(2)]
        trainings = [section.start() for section in sections]
        (process,) = until(lambda: server.running("--for=trainings"))
        process.suspend()
        for training in trainings:
            server.succeeded(training)
        assert not alive(process.pid)
        assert "froze" in server.log.read_text()

        # The sweep runs by itself, and leaves the models' artifacts. A killed attempt may have left orphans too.
        server.blobs("models")["a" * 64] = b"of a training that failed"
        until(lambda: not any(key.endswith("a" * 64) for key in server.stored("models")))
        for model in server.get("/models")["items"]:
            assert server.http.get(f"/models/{model['id']}/bundle").is_success


def test_the_api_processes_end_with_a_killed_parent_and_free_the_port(tmp_path):
    with Server(tmp_path / "data", "api", "--workers", "2", fleet=False, port=(port := free_port())) as server:
        family = descendants(server.process.pid)
        server.process.kill()
        until(lambda: not any(map(alive, family)))
    assert len(family) >= 2
    socket.create_server(("127.0.0.1", port)).close()
