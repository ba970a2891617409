from functools import partial

import pytest


@pytest.fixture
def _shallow(monkeypatch):
    """Every kind of block, but fewer repeats of it: an export's time grows with their number."""
    import timm

    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth_multiplier=0.25))
    monkeypatch.setattr("models.nets.papers.backbones._BLOCKS", 1)


@pytest.fixture(scope="session")
def ast(tmp_path_factory):
    """The folder of a small Audio Spectrogram Transformer with random weights."""
    import torch
    import transformers

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("ast")
    config = transformers.ASTConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64)
    transformers.ASTModel(config).save_pretrained(folder)
    transformers.ASTFeatureExtractor().save_pretrained(folder)
    return folder
