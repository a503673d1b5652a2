"""Loading the base model, and the int8 graph against a float reference."""

import numpy as np
import pytest
from scipy.special import erf, softmax

from classifier.annotations.adapter import build_adapter, merge_adapter
from classifier.annotations.encoder import CHECKSUMS, EncoderUnavailableError, load_encoder
from language.texts import Texts
from language.tokens import tokenize_texts


def compute_reference_embedding(weights, ids):
    def apply_linear(source, name):
        return source @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalize(source, name):
        centered = source - source.mean(-1, keepdims=True)
        scaled = centered / centered.std(-1, keepdims=True)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    hidden = weights["embeddings.word_embeddings.weight"][ids]
    hidden += weights["embeddings.position_embeddings.weight"][: len(ids)]
    hidden = normalize(hidden + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for prefix in (f"encoder.layer.{layer}" for layer in range(6)):
        query, key, value = (
            apply_linear(hidden, f"{prefix}.attention.self.{name}")
            .reshape(-1, 12, 32)
            .swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        context = softmax(query @ key.swapaxes(1, 2) / 32**0.5, -1) @ value
        context = context.swapaxes(0, 1).reshape(-1, 384)
        name = f"{prefix}.attention.output"
        hidden = normalize(hidden + apply_linear(context, f"{name}.dense"), name)
        expanded = apply_linear(hidden, f"{prefix}.intermediate.dense")
        expanded *= (1 + erf(expanded / 2**0.5)) / 2
        hidden = normalize(
            hidden + apply_linear(expanded, f"{prefix}.output.dense"), f"{prefix}.output"
        )
    return hidden.mean(0) / np.linalg.norm(hidden.mean(0))


def test_int8_embedding_matches_the_float_reference():
    encoder, text = load_encoder(), "The gnocchi weren't great, but the café is lovely"
    texts = Texts.from_strings([text])
    pieces = encoder.tokenizer.encode_tokens(texts, tokenize_texts(texts))
    ids = pieces.get_sequence(0, len(pieces.offsets) - 1)
    expected = compute_reference_embedding(encoder.read_weights(), ids)
    assert encoder.embed_texts([text])[0] @ expected > 0.99


def test_adapter_preserves_the_weight_difference():
    rng = np.random.default_rng(0)
    base = {"matrix": rng.normal(size=(50, 200)).astype(np.float32)}
    difference = rng.normal(0, 0.01, (50, 200)).astype(np.float32)
    trained = {"matrix": base["matrix"] + difference, "heads.bias": np.ones(3, np.float32)}
    merged = merge_adapter(base, build_adapter(base, trained))
    assert (merged["matrix"] - trained["matrix"]).std() < 0.2 * difference.std()
    assert np.array_equal(merged["heads.bias"], trained["heads.bias"])


def test_directory_replaces_the_hub(tmp_path):
    for name, path in load_encoder().paths.items():
        (tmp_path / name).symlink_to(path)
    assert load_encoder(str(tmp_path)).paths == {name: tmp_path / name for name in CHECKSUMS}
    assert load_encoder("none") is None


@pytest.mark.parametrize(("content", "reason"), [(None, "No such file"), (b"x", "checksum")])
def test_invalid_directory_error_names_both_options(tmp_path, content, reason):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    pattern = f"{reason}.*--encoder DIRECTORY.*--encoder none"
    with pytest.raises(EncoderUnavailableError, match=pattern):
        load_encoder(str(tmp_path))
