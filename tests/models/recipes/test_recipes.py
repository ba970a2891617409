import random
from dataclasses import replace
from functools import cache
from io import BytesIO
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import torch

from models.errors import Refusal
from models.nets import export, loop
from models.progress import Forecast, Progress
from models.recipes import RECIPES, Choice, settings_schema
from models.recipes.base import SpectralView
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


@pytest.mark.usefixtures("_shallow")
@pytest.mark.parametrize("name", ["outlier-exposure", "convnext", "autoencoder", "mobilenet"])
def test_a_trained_recipe_joins_the_spectral_views_with_the_same_network(name):
    alone, joined = of_plant(name), of_plant(name, joined=True)
    assert joined.manifest.extractor == alone.manifest.extractor
    own, weights = (model.manifest.sections["P/00"].weights for model in (alone, joined))
    assert weights["peaks"] > 0
    assert sum(weights[view] for view in own) == pytest.approx(2 * weights["peaks"], abs=0.002)
    assert joined.judge("P/00", heard(wav(100, fault=BEARING))).status == "anomalous"


def test_a_detector_takes_all_clips_where_too_few_of_those_held_back_are_left():
    model = of_plant("outlier-exposure", references="held_back")
    seen = set(model.manifest.extractor.trained_on)
    source = [clip for clip in plant() if (clip.section, clip.domain) == ("P/00", "source")]
    kept = [clip for clip in source if clip.digest in seen] + [clip for clip in source if clip.digest not in seen][:2]
    refitted = Model(refit(Job("pump", kept, PARTS), model.manifest), PARTS)
    assert np.isfinite(refitted.judge("P/00", heard(wav(100))).score)


def test_clips_that_cannot_be_decoded_stop_no_network_and_are_named():
    clips = [recording(wav(take)) for take in range(10)]
    unseen = Choice("autoencoder").recipe().unseen(clips)
    damaged = {next(clip.digest for clip in clips if (clip.digest in unseen) == kind) for kind in (True, False)}
    clips = [replace(clip, open=lambda: BytesIO(b"RIFF")) if clip.digest in damaged else clip for clip in clips]
    manifest = train(Job("pump", clips, Artifacts({})), Choice("autoencoder", TINY))
    assert set(manifest.sections["P/00"].left_out) == damaged


def test_one_long_recording_cannot_both_train_and_calibrate_a_network():
    with pytest.raises(Refusal, match="held back to calibrate the network"):
        trained([recording(wav(0, seconds=50.0))])


def test_a_model_that_awaits_its_network_says_so_and_asks_for_no_more_clips():
    def interim(manifest):
        raise InterruptedError(" ".join(manifest.sections["P/00"].notes))

    for choice, count in ((Choice(), 38), (Choice("autoencoder", {"joined": True}), 20)):
        with pytest.raises(InterruptedError, match="No neural network listens here yet") as notes:
            train(Job("pump", [recording(wav(take)) for take in range(count)], Artifacts({})), choice, interim)
        assert "separate normal clips" not in str(notes.value)


def test_a_network_with_no_spectral_view_beside_it_has_no_interim_model():
    settings = TINY | {"joined": True, "without": list(get_args(SpectralView))}
    job = Job("pump", [recording(wav(take)) for take in range(10)], Artifacts({}))
    assert train(job, Choice("autoencoder", settings), pytest.fail).sections


def test_the_embeddings_weight_follows_how_well_it_hears_synthetic_faults():
    def entry(sensitivity):
        extractor = fusion().manifest.extractor.model_copy(update={"sensitivity": sensitivity})
        earlier = fusion().manifest.model_copy(update={"extractor": extractor, "sections": {}})
        job = Job("pump", [recording(wav(take)) for take in range(80)], fusion().artifacts)
        return refit(job, earlier).sections["P/00"]

    assert 0.7 < fusion().manifest.extractor.sensitivity <= 1
    poor, good = entry(0.6), entry(0.9)
    assert (poor.weights["network"], good.weights["network"]) == (0, pytest.approx(3 * good.weights["peaks"], abs=0.01))
    assert [any("has no weight" in note for note in found.notes) for found in (poor, good)] == [True, False]


@pytest.mark.parametrize("settings", [{"network_weight": 0}, {"without": ["impact_classifier"]}])
def test_no_clips_are_asked_for_where_they_would_give_the_network_no_weight(settings):
    poor = fusion().manifest.extractor.model_copy(update={"sensitivity": 0.6})
    changes = {"extractor": poor, "sections": {}, "settings": fusion().manifest.settings | settings}
    job = Job("pump", [recording(wav(take)) for take in range(8)], fusion().artifacts)
    notes = " ".join(refit(job, fusion().manifest.model_copy(update=changes)).sections["P/00"].notes)
    assert ("No neural network" in notes, "too poorly" in notes) == (False, "without" in settings)


def test_the_embedding_has_no_weight_where_the_speed_varies():
    machines = [Machine("rotating", 1, speed=speed) for speed in (0.8, 1.0, 1.2)]
    clips = [
        recording(wav(take, own), rpm=own.rpm) for n, own in enumerate(machines) for take in range(15 * n, 15 * n + 15)
    ]
    earlier = fusion().manifest.model_copy(update={"sections": {}})
    entry = refit(Job("pump", clips, fusion().artifacts), earlier).sections["P/00"]
    assert (entry.weights["network"], entry.weights["impact_classifier"] > 0) == (0, True)
    assert any("no weight, since the speed varies" in note for note in entry.notes)


def test_progress_leaves_room_for_a_long_fit(monkeypatch):
    clock, reports = [0.0], []
    monkeypatch.setattr("models.progress.time", SimpleNamespace(monotonic=lambda: clock[0]))
    forecast = Forecast(Progress(lambda done, stage, loss: reports.append(done)))
    forecast.rest_seconds = 90
    for clock[0], done in ((5, 0.5), (10, 1)):
        forecast.first(done, "training")
    forecast.rest(0.5, "fitting")
    assert reports == pytest.approx([0.05, 0.1, 0.55])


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

    intake = Choice().recipe().intake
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
