import csv
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.phones import encoded
from tests.jobs import command
from tests.support import TINY, Server, environment, heard, stethos, until, wav, write_dcase


def test_import_train_and_score_give_the_scores_of_evaluate(tmp_path):
    data = write_dcase(tmp_path / "dcase", {"fan": "rotating"}, normal=70)
    write_dcase(data, {"valve": "impulsive"}, test=0)
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    with Server(tmp_path / "data", "api") as server:
        assert "84 clips added, 0 already there" in server.cli("import", data).stdout
        assert "0 clips added, 84 already there" in server.cli("import", data).stdout
        with ThreadPoolExecutor() as pool:
            following = pool.submit(server.cli, "train", "fan", *settings)
            server.carried_out(*until(lambda: server.get("/admin/trainings")["items"]))
        assert "now serves fan" in following.result().stdout
        lines = server.cli("score", "fan", "00", *(data / "fan/test").iterdir(), "--json").stdout.splitlines()
        assert server.get("/machines/fan/sections/00")["fit"]["weights"]["network"] > 0
    served = {answer["file"].rpartition("/")[2]: answer["score"] for answer in map(json.loads, lines)}

    evaluated = command("evaluate", data, "--out", tmp_path / "out", *settings)
    assert evaluated.stdout.endswith("Official score (%): 100.00\n")
    with (tmp_path / "out/anomaly_score_fan_section_00_test.csv").open() as file:
        assert {name: float(score) for name, score in csv.reader(file)} == pytest.approx(served, abs=1e-4)
    assert command("metrics", tmp_path / "out").stdout in evaluated.stdout


def test_a_downloaded_model_scores_without_a_server_as_it_does_with_one(server, tmp_path):
    section = server.section(6)
    (bundle := tmp_path / "model.zip").write_bytes(server.http.get(f"/models/{section.train()}/bundle").content)
    (tmp_path / "junk.wav").write_text("not audio")
    (tmp_path / "new.wav").write_bytes(wav(9))
    files, env = (tmp_path / "junk.wav", tmp_path / "new.wav"), environment(tmp_path / "none")
    alone = stethos("score", "--bundle", bundle, section.machine, "00", *files, "--json", env=env)
    served = json.loads(server.cli("score", section.machine, "00", files[1], "--json", "--rpm", 1480).stdout)
    assert (alone.returncode, "junk.wav: This is not audio" in alone.stderr, served["rpm"]) == (1, True, 1480)
    assert json.loads(alone.stdout)["score"] == pytest.approx(served["score"], abs=1e-4)
    assert "no section" in command("score", "--bundle", bundle, section.machine, "01", *files, env=env).stderr


def test_import_gives_every_clip_its_speed_and_faulty_ones_their_cause(server, tmp_path):
    section = server.section()
    for take, name in enumerate(("a.wav", "b_faulty.wav")):
        (tmp_path / name).write_bytes(wav(take))
    server.cli("import", tmp_path, "--machine", section.machine, "--rpm", 1480, "--cause", "worn seal")
    clips = server.get(f"{section.path}/clips")["items"]
    assert {clip["label"]: (clip["rpm"], clip["cause"]) for clip in clips} == {
        "normal": (1480, None),
        "anomaly": (1480, "worn seal"),
    }


def test_a_plain_folder_imports_past_its_bad_files(server, tmp_path):
    for take in range(5):
        (tmp_path / f"take {take}.WAV").write_bytes(wav(take))
    (tmp_path / "notes.wav").write_text("not audio")
    (tmp_path / "memo.wma").touch()
    (tmp_path / "20260301_083000.m4a").write_bytes(encoded(heard(wav(5)).audio().samples, "ipod", "aac"))
    place = "--machine", "Pumpe Süd", "--type", "Pumpe", "--section", "inlet"
    done = server.cli("import", tmp_path, *place, "--timezone", "Asia/Tokyo")
    assert (done.returncode, "6 clips added, 0 already there, 1 refused, 1 skipped" in done.stdout) == (1, True)
    assert "memo.wma: skipped" in done.stderr
    times = {clip["recorded_at"] for clip in server.get("/machines/Pumpe Süd/sections/inlet/clips")["items"]}
    assert times == {None, "2026-02-28T23:30:00Z"}
    assert "notes.wav: This is not audio" in done.stderr
    scored = server.cli("score", "Pumpe Süd", "inlet", tmp_path / "gone.wav", tmp_path / "take 0.WAV")
    assert (scored.returncode, "learning" in scored.stdout, "gone.wav" in scored.stderr) == (1, True, True)


def test_importing_again_undoes_neither_a_new_baseline_nor_a_label(server, tmp_path):
    section = server.section()

    def imported(*options):
        done = server.cli("import", tmp_path, "--machine", section.machine, *options)
        clips = server.get(f"{section.path}/clips", label="normal")["items"]
        return done.returncode, done.stdout.splitlines()[-1], sorted(clip["baseline"] for clip in clips)

    for take in range(3):
        (tmp_path / f"{take}.wav").write_bytes(wav(take))
    imported()
    server.ok("PATCH", f"/clips/{server.get(f'{section.path}/clips')['items'][0]['id']}", json={"label": None})
    assert imported() == (0, "0 clips added, 2 already there, 1 left as they were, 0 refused.", [1, 1])
    server.ok("POST", f"{section.path}/baseline")
    (tmp_path / "repaired.wav").write_bytes(wav(3))
    assert imported() == (0, "1 clips added, 0 already there, 3 left as they were, 0 refused.", [1, 1, 2])
    assert imported("--reviewed") == (0, "0 clips added, 4 already there, 0 refused.", [2, 2, 2, 2])
    assert imported("--label", "anomaly")[::2] == (1, [2, 2, 2, 2])


def test_evaluate_says_when_a_network_is_at_chance(tmp_path, monkeypatch):
    monkeypatch.setattr("models.nets.sensitivity.sensitivity", lambda *arguments: 0.5)
    data = write_dcase(tmp_path / "dcase", {"fan": "rotating"})
    done = command("evaluate", data, "--out", tmp_path / "out", "--recipe", "autoencoder min_steps=2 max_steps=2")
    assert "no better than chance on synthetic faults (an AUC of 0.5)" in done.stdout


def test_evaluate_scores_even_a_silent_test_clip(tmp_path):
    data = write_dcase(tmp_path / "dcase", {"fan": "rotating"}, test=0)
    (data / "fan/test").mkdir()
    (data / "fan/test/section_00_0001.wav").write_bytes(wav(0)[:44] + bytes(64_000))
    done = command("evaluate", data, "--out", tmp_path / "out", "--recipe", "spectral")
    assert (done.returncode, "silent" in done.stderr, "no metrics" in done.stdout) == (0, True, True)
    assert abs(float((tmp_path / "out/anomaly_score_fan_section_00_test.csv").read_text().split(",")[1])) < 1e3


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        ("train pump", {}, "no key"),
        ("import nowhere", {}, "not a folder"),
        ("backup copy", {}, "no installation"),
        ("metrics .", {}, "no anomaly_score"),
        ("evaluate . --out out --set seed", {}, "has no value"),
        ("evaluate . --out out --recipe magic", {}, "no recipe 'magic'"),
        ("migrate", {"database_url": "nonsense"}, "STETHOS_DATABASE_URL"),
        ("migrate", {"storage_url": "ftp://x"}, "STETHOS_STORAGE_URL"),
        ("migrate", {"device": "abacus"}, "STETHOS_DEVICE"),
    ],
)
def test_a_mistake_gets_a_message(tmp_path, monkeypatch, arguments, settings, words):
    monkeypatch.chdir(tmp_path)
    done = command(*arguments.split(), env=environment(tmp_path / "data", **settings))
    assert done.returncode == 1
    assert words in done.stderr


def test_a_taken_port_and_an_absent_server_get_messages(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "Choose another --port" in stethos("up", "--port", taken.getsockname()[1], env=environment(tmp_path)).stderr
        )
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = environment(tmp_path, key="k", url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "Start it with `stethos up`" in stethos("train", "pump", env=env).stderr


def test_the_demo_finds_its_fault_beside_a_users_own_packages_and_data(tmp_path):
    for name in ("app", "models", "worker"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    env = environment(tmp_path / "mine", database_url=f"sqlite:///{tmp_path}/mine.db")
    done = stethos("demo", "--exit", "--port", 0, env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Fault found on P-101" in done.stdout
    assert not list(tmp_path.glob("mine*"))
