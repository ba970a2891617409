import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.numpy

from models.errors import Refusal
from models.nets.pretrained import imported
from models.progress import Progress
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.sound.features import Features
from tests.support import BEARING, heard, recording, wav


def extractor(model, **settings):
    artifacts, recipe = Artifacts({}), Choice("encoder", {"model": str(model), **settings}).recipe()
    return artifacts.extractor(imported(recipe, [recording(wav(0))], artifacts, Progress()))


def onnx_file(path, signature, body):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> g {signature} {{ {body} }}'), path)
    return path


def envelope(path, batch="N"):
    """Each eighth of a second's peak."""
    body = """shape = Constant <value = int64[3] {0, 8, -1}> ()
        frames = Reshape(x, shape)
        y = ReduceMax <axes = [2], keepdims = 0> (frames)"""
    return onnx_file(path, f"(float[{batch}, 8000] x) => (float[{batch}, 8] y)", body)


@pytest.mark.parametrize(
    ("model", "shape"), [("openai/whisper-tiny", (3, 100, 384)), ("facebook/wav2vec2-base-960h", (3, 99, 768))]
)
def test_an_encoder_from_the_hub_is_exported_with_its_own_features(model, shape):
    encoder = extractor(model, layers=1)
    assert encoder.entry.export_error < 1e-3
    assert encoder(Features(heard(wav(0, seconds=5.0)).audio()).windows(5)[0]).shape == shape


@pytest.mark.parametrize("batch", ["N", 1, 3])
def test_an_onnx_file_sets_its_own_length_and_batch(tmp_path, batch):
    sound = Features(heard(wav(0)).audio())
    peaks = extractor(envelope(tmp_path / "peaks.onnx", batch), rate=8_000)(sound.windows(2)[0])
    assert np.array_equal(peaks, sound.samples(8_000).reshape(2, 8, -1).max(axis=2))


def test_the_service_judges_with_an_encoder_whose_file_has_gone(server, tmp_path):
    section = server.section(clips=8)
    section.train("encoder", model=str(path := envelope(tmp_path / "peaks.onnx")))
    path.unlink()
    section.add(wav(8))
    manifest = server.get(f"/models/{section.refit()}")["manifest"]
    assert manifest["sections"][f"{section.machine}/00"]["weights"]["encoder"] > 0
    assert section.score(wav(100, fault=BEARING))["status"] == "anomalous"


def test_what_is_no_encoder_is_refused_with_its_cause(tmp_path, ast):
    (tmp_path / "text.onnx").write_text("hello")
    image = onnx_file(tmp_path / "image.onnx", "(float[N, 3, 9] x) => (float[N, 3, 9] y)", "y = Abs(x)")
    logs = onnx_file(tmp_path / "logs.onnx", "(float[N, T] x) => (float[N, T] y)", "y = Log(x)")
    weights = shutil.copytree(ast, tmp_path / "cut") / "model.safetensors"
    safetensors.numpy.save_file(dict(list(safetensors.numpy.load(weights.read_bytes()).items())[:-1]), weights)
    causes = {
        tmp_path / "absent.onnx": "has no file",
        tmp_path / "text.onnx": "does not run as an ONNX model",
        image: "one input, of samples",
        logs: "finite",
        tmp_path: "cannot be loaded",
        weights.parent: "lacks some of its weights",
    }
    for model, cause in causes.items():
        with pytest.raises(Refusal, match=cause):
            extractor(model)
    with pytest.raises(Refusal, match="has only 1 layers"):
        extractor(ast, layers=2)


def test_a_repositorys_own_code_never_runs(tmp_path, ast):
    folder = shutil.copytree(ast, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(Refusal, match="no code of its own"):
        extractor(folder)
    assert not (tmp_path / "ran").exists()
