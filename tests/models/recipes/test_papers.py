"""The papers' formulas against values worked out by hand, and their variants end to end."""

import math

import numpy as np
import pytest
import torch

from models import nets
from models.errors import Refusal
from models.evaluation.selection import divide
from models.evaluation.validation import measure
from models.nets import loop
from models.nets.papers import losses
from models.nets.papers.backbones import Conformer, Transformer
from models.nets.papers.outlier_exposure import Embedder
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import Choice
from models.recipes.papers.mobilenet import log_odds_against
from models.scoring.artifacts import Artifacts
from models.sound.features import Features
from models.sound.simulator import Machine
from models.training.pipeline import train
from models.training.refit import Job
from tests.support import BEARING, TINY, heard, recording, wav

TYPES = ["bearing", "fan", "gearbox", "slider", "valve", "ToyCar", "ToyTrain"]
# Tachioka's Table 1: a row for each type trained on.
TABLE_1 = [
    [47.56, 58.22, 66.06, 63.76, 55.20, 64.85, 53.16],
    [57.76, 58.89, 58.63, 66.01, 69.95, 63.06, 52.01],
    [44.67, 62.79, 69.01, 66.11, 60.37, 64.21, 49.76],
    [46.64, 62.87, 66.82, 92.49, 61.82, 60.56, 53.12],
    [53.59, 59.05, 65.08, 76.94, 88.83, 58.25, 54.65],
    [50.29, 66.80, 55.85, 63.41, 54.54, 70.43, 49.73],
    [54.51, 54.82, 62.01, 64.60, 54.25, 65.43, 56.96],
]
SECTIONS = {"P/00": "pump", "P/01": "pump", "V/00": "valve", "V/01": "valve", "F/00": "fan"}


def plant():
    return [
        recording(wav(take, Machine("rotating", seed)), section, kind)
        for seed, (section, kind) in enumerate(SECTIONS.items())
        for take in range(6)
    ]


def test_table_1_divides_as_the_paper_says():
    matrix = {name: dict(zip(TYPES, row, strict=True)) for name, row in zip(TYPES, TABLE_1, strict=True)}
    assert divide(matrix) == {
        "bearing": [],
        "fan": ["bearing"],
        "gearbox": ["bearing", "ToyTrain"],
        "slider": ["bearing", "fan", "ToyTrain"],
        "valve": ["bearing", "fan"],
        "ToyCar": ["bearing", "fan", "ToyTrain"],
        "ToyTrain": ["bearing"],
    }


def test_equations_1_3_and_4():
    # Two types of two sections. Two clips are of the first type, the third of the second, the last of neither.
    logits = torch.tensor([[3.0, 1, 1, 1], [1, 1, 1, 1], [9, 1, 1, 4], [5, 1, 7, 1]]).log()
    shares = torch.tensor([[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    first, second = -(math.log(3 / 4) + math.log(1 / 2)) / (2 * 2), -math.log(4 / 5) / (2 * 1)
    assert losses.section_loss(logits[:, :2], shares[:, :2]).item() == pytest.approx(first)
    machine = torch.tensor(0.7)
    assert losses.exposure_loss(machine, logits[:, :2], shares[:, :2], [2], 10).item() == pytest.approx(
        0.7 + 10 * first
    )
    assert losses.exposure_loss(machine, logits, shares, [2, 2], 10).item() == pytest.approx(
        1.4 + 10 * (first + second)
    )


@pytest.mark.parametrize(
    ("kind", "margin", "hardened"),
    [("cosface", 0.35, 0.15), ("arcface", math.pi / 6, 0.0), ("sphereface", 2, -0.5), ("sphereface", 4, 0.5 - 2)],
)
def test_margin_losses_at_an_angle_of_sixty_degrees(kind, margin, hardened):
    loss = losses.margin_loss(torch.tensor([[0.2, 0.5]]), torch.tensor([1]), kind, margin, scale=4)
    assert loss.item() == pytest.approx(math.log(1 + math.exp(4 * (0.2 - hardened))), abs=1e-5)


def test_the_binary_section_loss_leaves_other_types_out():
    logits, shares = torch.tensor([[3.0, 1], [9, 9]]).log(), torch.tensor([[1.0, 0], [0, 0]])
    assert losses.binary_section_loss(logits, shares).item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 2)) / 2)


def test_outlier_exposure_hears_a_normalised_stft_and_no_clip_overflows_float16():
    recipe, inputs = Choice("outlier-exposure", {"backbone": "transformer", "preset": "paper"}).recipe(), []
    network = Embedder(recipe, spread=0.001).eval()
    network.backbone.register_forward_pre_hook(lambda module, given: inputs.extend(given))
    noise = np.random.default_rng(0).normal(0, 0.001, (1, 32_000))
    for samples in (noise, np.sin(np.arange(32_000.0))[None]):
        with torch.autocast("cpu", torch.float16):
            assert network(torch.from_numpy(recipe.intake.frontends[0](samples))).isfinite().all()
    # White noise of unit spread has a mean magnitude of 0.886 in each bin, and the filters cover 50 to 7,800 Hz once.
    assert inputs[0].sum(dim=2).mean().item() == pytest.approx(0.886 * 7_750 / 8_000 * 1_024, rel=0.03)


def test_the_mobilenet_score_is_the_log_odds_against_the_section():
    assert log_odds_against(np.log([[1.0, 6, 3]]), 1)[0, 0] == pytest.approx(math.log(0.4 / 0.6))


def test_the_papers_inputs_have_their_shapes():
    window = Features(heard(wav(0, seconds=10.0)).audio()).windows(10)[0]
    shapes = {
        name: Choice(name, {"preset": "paper"}).recipe().intake(window)[0].shape
        for name in ("outlier-exposure", "convnext")
    }
    assert shapes == {"outlier-exposure": (10, 118, 224), "convnext": (18, 32, 1_024)}


def test_the_preset_follows_the_device_unless_it_is_pinned():
    assert [Choice("outlier-exposure").recipe(device).mels for device in ("cpu", "cuda")] == [96, 224]
    assert Choice("convnext", {"preset": "paper", "epochs": 3}).recipe("cpu").model_dump(
        include={"width", "epochs"}
    ) == {
        "width": 96,
        "epochs": 3,
    }


@pytest.mark.usefixtures("_shallow")
def test_a_conformer_with_extended_positives_trains_and_is_measured_without_faults():
    settings = TINY | {
        "backbone": "conformer",
        "mels": 32,
        "threads": 1,
        "positives": ["valve"],
        "machine_loss": "norm",
        "section_loss": "sigmoid",
    }
    job = Job("pump", plant(), Artifacts({}))
    manifest = train(job, Choice("outlier-exposure", settings))
    assert (set(manifest.extractor.classes[:4]), manifest.extractor.classes[4:]) == (set(SECTIONS) - {"F/00"}, ["F/00"])
    row = measure(job, manifest, ["pump", "valve"], [], "accuracy")
    assert all(0.5 < row[name]["figure"] <= 1 for name in ("pump", "valve"))


@pytest.mark.parametrize("kind", [Transformer, Conformer])
def test_the_exported_blocks_compute_what_the_libraries_blocks_do(kind):
    torch.manual_seed(0)
    backbone, frames = kind(20, 8).eval(), torch.randn(2, 20, kind.dims)
    with torch.no_grad():
        lean = backbone.encode_lean(frames.flatten(0, 1), 20).view_as(frames)
        torch.testing.assert_close(lean, backbone.encode(frames), atol=1e-4, rtol=0)


def test_the_reduced_convnext_learns_to_tell_sections_apart():
    recipe, seen = Choice("convnext", {"min_steps": 20, "max_steps": 20, "batch_size": 8, "threads": 1}).recipe(), []
    with Waveforms.of(recipe.training_set("pump", plant()), Progress()) as waveforms:
        progress = Progress(lambda done, stage, loss: seen.append(loss))
        loop.run(nets.planned(recipe, waveforms), recipe, "", torch.device("cpu"), {}, progress)
    assert seen[-1] < 0.1 * seen[0]


def test_a_domains_figure_takes_only_that_domains_faults():
    def clips(takes, domain, label, fault=None):
        machine = Machine("rotating", 1, 1.0 if domain == "source" else 1.2)
        return [recording(wav(take, machine, fault=fault), domain=domain, label=label) for take in takes]

    job = Job("pump", clips(range(8), "source", "normal") + clips(range(8, 16), "target", "normal"), Artifacts({}))
    manifest = train(job, Choice("spectral"))
    faults = clips([20, 21], "source", "anomaly", BEARING) + clips([22, 23, 24], "target", "anomaly")
    source, official = (measure(job, manifest, ["pump"], faults, basis)["pump"] for basis in ("source", "official"))
    assert (source["figure"], source["recall"], source["faulty_clips"], source["healthy_clips"]) == (1, 1, 2, 8)
    assert (official["figure"] < 1, official["faulty_clips"]) == (True, 5)


def test_missing_pretrained_weights_fail_and_say_where_to_put_them(tmp_path):
    with pytest.raises(Refusal, match=r"model\.safetensors"):
        train(Job("pump", plant(), Artifacts({})), Choice("outlier-exposure", {"weights": str(tmp_path)}))


@pytest.mark.usefixtures("_shallow")
def test_a_loss_that_is_not_finite_stops_the_training():
    settings = TINY | {"backbone": "transformer", "gamma": 1e300, "threads": 1}
    with pytest.raises(Refusal, match="stopped being finite"):
        train(Job("pump", plant(), Artifacts({})), Choice("outlier-exposure", settings))
