"""What a GPU runs, as far as a CPU can check it."""

import numpy as np
import pytest
import torch

from models import nets
from models.errors import Refusal
from models.nets import gpu_check, loop
from models.nets.loading import Draws, loaded
from models.nets.papers.spectrogram import Spectrogram
from models.nets.plan import Stage
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import RECIPES, Choice, TrainingSet
from models.recipes.base import PublishedRecipe
from models.views import gpu
from tests.support import PUMP, recording, wav

PUBLISHED = [name for name, kind in RECIPES.items() if issubclass(kind, PublishedRecipe)]


def test_the_check_has_a_tiny_form(capsys):
    assert gpu_check.main(["--tiny", "autoencoder"]) == 0
    assert "| `autoencoder` |" in capsys.readouterr().out
    assert {*PUBLISHED, "fusion"} < set(gpu_check.choices())


@pytest.mark.parametrize("name", PUBLISHED)
def test_training_hears_what_serving_does(name):
    frontend, samples = Choice(name).recipe("cuda").intake.frontends[0], PUMP.record(0, 2.0)[None]
    served = frontend(samples)
    errors = np.abs(Spectrogram(frontend)(torch.from_numpy(samples)).numpy() - served)
    assert errors.mean() < 1e-5 * served.std()
    assert errors.max() < 1e-2 * served.std()


def test_convnext_takes_the_papers_size_only_when_asked():
    assert Choice("convnext").recipe("cuda") == Choice("convnext").recipe("cpu")
    assert Choice("convnext", {"preset": "paper"}).recipe("cuda").width == 96


def test_crops_are_the_same_wherever_they_are_cut():
    clips = [recording(wav(0, seconds=seconds)) for seconds in (1.0, 5.0, 2.0)]
    with Waveforms.of(TrainingSet({"P/00": clips}, {}), Progress()) as waveforms:
        read, marked = (
            cut(np.random.default_rng(0), np.arange(3), 33_000) for cut in (waveforms.crops, waveforms.marked)
        )
        assert np.array_equal(marked.cut().numpy(), read)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_gpu_never_takes_fewer_steps_than_a_cpu(name):
    on_cpu, on_gpu = (Choice(name).recipe(device) for device in ("cpu", "cuda"))
    assert all(on_gpu.steps(examples) >= on_cpu.steps(examples) for examples in np.geomspace(5, 1e7, 50))


@pytest.mark.parametrize(
    ("card", "cause"),
    [(gpu.Card(13, 61), "compute capability is 6.1"), (gpu.Card(12, 86), "driver 580"), (None, "No GPU.*driver 580")],
)
def test_a_gpu_that_would_fail_is_passed_over_unless_it_is_demanded(monkeypatch, card, cause):
    monkeypatch.setattr(gpu, "first_card", lambda: card)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_120", "compute_120"])
    assert nets.device("auto").type == "cpu"
    with pytest.raises(Refusal, match=cause):
        nets.device("cuda")
    monkeypatch.setattr(gpu, "first_card", lambda: gpu.Card(13, 75))
    assert nets.device("auto").type == "cuda"


def test_worker_processes_make_the_batches_that_a_thread_does():
    draws = Draws(lambda rng, done: (rng.random(3), np.array([done])), (1, 0), 9)
    np.testing.assert_equal(*(list(loaded(draws, range(4, 9), gpu)) for gpu in (True, False)))


def test_a_checkpoint_keeps_the_scale_of_float16():
    def trainer(scale):
        made = loop._Trainer(Stage(torch.nn.Linear(1, 1), print, 9), Choice().recipe(), torch.device("cpu"))
        made.scaler = torch.amp.GradScaler("cpu", init_scale=scale)
        return made

    resumed = trainer(65_536.0)
    assert resumed._restore({"name": trainer(128.0)._snapshot(5)}, "name") == 5
    assert resumed.scaler.get_scale() == 128
