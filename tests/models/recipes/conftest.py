import pytest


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
