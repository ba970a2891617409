import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from models.errors import Refusal
from models.nets import export, loop
from models.progress import Progress
from models.recipes import RECIPES, Choice, settings_schema
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import Manifest
from models.scoring.model import Model
from models.sound.features import Features
from models.sound.simulator import Machine
from models.training.pipeline import train
from models.training.refit import Job, refit
from tests.support import BEARING, TINY, heard, recording, wav

PLANT = {
    "P/00": ("pump", Machine("rotating", 1)),
    "P/01": ("pump", Machine("rotating", 2)),
    "V/00": ("valve", Machine("impulsive")),
}
SMALL = {"min_steps": 2, "max_steps": 2, "batch_size": 4, "threads": 1, "weights": "random", "depths": (1, 1, 1, 1)}
PARTS, CHECKPOINTS = Artifacts({}), {}  # so that a network that two tests need is trained once


@cache
def plant():
    return [
        recording(wav(take, replace(machine, speed=speed)), section, kind, domain=domain)
        for section, (kind, machine) in PLANT.items()
        for domain, speed, takes in (("source", 1.0, range(10)), ("target", 1.3, range(10, 16)))
        for take in takes
    ]


def of_plant(name, machine_type="pump", **settings):
    settings |= {key: value for key, value in SMALL.items() if key in RECIPES[name].model_fields}
    return Model(train(Job(machine_type, plant(), PARTS, checkpoints=CHECKPOINTS), Choice(name, settings)), PARTS)


def trained(recordings, settings=TINY, **job):
    artifacts = Artifacts({})
    return Model(train(Job("pump", recordings, artifacts, **job), Choice("fusion", settings)), artifacts)


@cache
def fusion():
    return trained([recording(wav(take)) for take in range(80)])


@pytest.mark.usefixtures("_shallow")
@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_exports_and_serves(name, request):
    model = of_plant(name, **({"model": str(request.getfixturevalue("ast"))} if name == "encoder" else {}))
    assert set(model.manifest.sections) == {"P/00", "P/01"}
    assert bool(model.manifest.extractor) == (name != "spectral")
    reloaded = Model(Manifest.load(model.manifest.model_dump(mode="json")), model.artifacts)
    for seconds in (1.0, 2.0, 7.0):
        clip = heard(wav(100, seconds=seconds))
        verdict = reloaded.judge("P/00", clip)
        assert np.isfinite(verdict.score)
        assert (verdict.threshold, verdict.domain) == (pytest.approx(1), "source")
        assert verdict == model.judge("P/00", clip)


def test_one_model_serves_every_type_and_fine_tunes_only_the_target_layer():
    pump, valve = (of_plant("convnext-one-model", machine_type).manifest for machine_type in ("pump", "valve"))
    assert pump.extractor == valve.extractor
    source, target = np.split(PARTS.extractor(pump.extractor)(Features(heard(wav(0)).audio()).windows(2)[0]), 2, axis=1)
    assert 0 < np.abs(source - target).max() < 0.5
    fit = PARTS.fit(pump.sections["P/00"].channels[0].fits[2.0])
    assert fit.calibrations["full"].weights.tolist() == [[1, 0], [0, 1]]


def test_a_section_with_few_clips_finds_a_fault_and_says_that_the_network_has_no_weight():
    alone, with_network = trained([recording(wav(take)) for take in range(8)], {}), of_plant("fusion")
    assert with_network.manifest.sections["P/00"].weights["network"] == 0
    for model in (alone, with_network):
        entry = model.manifest.sections["P/00"]
        assert entry.provisional
        assert any("No neural network" in note for note in entry.notes)
        assert model.judge("P/00", heard(wav(100))).status == "normal"
        assert model.judge("P/00", heard(wav(100, fault=BEARING))).status == "anomalous"


def test_only_clips_that_the_network_never_saw_calibrate_it():
    manifest = fusion().manifest
    entry = manifest.sections["P/00"]
    assert entry.weights["network"] > 0
    assert entry.domains["source"].calibrated_on <= 80 - len(manifest.extractor.trained_on)


def test_a_refit_keeps_the_extractor_and_reads_only_the_new_clips():
    def unreadable():
        raise AssertionError("its embedding is stored")

    old = [recording(wav(take)) for take in range(80)]
    for clip in old:
        object.__setattr__(clip, "open", unreadable)
    winter = Machine("rotating", 1, speed=1.3, noise_db=4)
    new = [recording(wav(take, winter), domain="winter") for take in range(80, 90)]
    model = Model(refit(Job("pump", old + new, fusion().artifacts), fusion().manifest), fusion().artifacts)
    assert model.manifest.extractor == fusion().manifest.extractor
    clip = heard(wav(102, winter))
    assert fusion().judge("P/00", clip).status == "anomalous"
    assert (model.judge("P/00", clip).status, model.judge("P/00", clip).domain) == ("normal", "winter")


def test_scores_do_not_depend_on_the_sections_keys_or_the_order_of_their_clips():
    def score(first, second, seed):
        """The sections share the clip that sorts first, so that only the other clips can order them."""
        shared, *rest = sorted((recording(wav(take), first) for take in range(15)), key=lambda clip: clip.digest)
        clips = [shared, *rest[:7], *(replace(clip, section=second) for clip in [shared, *rest[7:]])]
        random.Random(seed).shuffle(clips)
        job = Job("pump", clips, Artifacts({}))
        model = Model(train(job, Choice("section-autoencoder", TINY)), job.artifacts)
        return model.judge(first, heard(wav(100))).score

    assert score("1.1", "2.1", 0) == pytest.approx(score("9.1", "10.3", 1), abs=1e-6)


def test_an_interrupted_training_resumes_and_ends_as_an_unbroken_one(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    clips, checkpoints, losses = [recording(wav(take)) for take in random.Random(0).sample(range(80), 80)], {}, []

    def interrupt(done, stage, loss):
        if loss is not None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(clips, progress=Progress(interrupt), checkpoints=checkpoints)
    model = trained(clips, progress=Progress(lambda done, stage, loss: losses.append(loss)), checkpoints=checkpoints)
    assert len(list(filter(None, losses))) == 3  # each stage reports two, and the very first is not repeated
    clip = heard(wav(100))
    assert model.judge("P/00", clip).score == pytest.approx(fusion().judge("P/00", clip).score, abs=1e-6)


def test_a_network_whose_export_differs_is_refused():
    class Fickle(torch.nn.Module):
        def forward(self, spectrogram, short):
            return spectrogram.mean(dim=1) + 5 * torch.compiler.is_exporting()

    intake = Choice(settings={"fine_spectrum": False}).recipe().intake
    with pytest.raises(Refusal, match="differs from the trained one"):
        export.exported(Fickle().eval(), intake, plant()[:1], "cpu")


def test_settings_show_each_presets_default():
    settings = settings_schema("convnext")
    assert (settings["width"]["default"], settings["width"]["defaults"]) == (16, {"paper": 96, "reduced": 16})
    assert "defaults" not in settings["scale"]


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        (Choice("magic"), "Choose from fusion"),
        (Choice(settings={"epoch": 3}), "epoch.*Its settings are"),
        (Choice(settings={"epochs": 0}), "at least 1"),
    ],
)
def test_a_wrong_choice_names_the_cause(choice, words):
    with pytest.raises(Refusal, match=words):
        choice.recipe()
