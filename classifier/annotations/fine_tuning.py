"""Fine-tune the encoder and its heads. This is the only module that needs PyTorch."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from classifier.annotations import outputs
from classifier.annotations.adapter import HEAD_BIAS, HEAD_WEIGHT, Adapter, build_adapter
from classifier.annotations.corpus import TrainingSet
from classifier.annotations.encoder import MAX_SEQUENCE_TOKENS, Encoder
from classifier.annotations.graph import ATTENTION_HEAD_COUNT, LAYER_COUNT, LAYER_NORM_EPSILON
from classifier.annotations.schema import EMBEDDING_SIZE
from classifier.annotations.wordpiece import SEP_ID, Pieces
from language.arrays import Float32Array, Int64Array

_BATCH_SIZE = 32
_HEAD_LEARNING_RATE = 2e-3
_WARMUP_FRACTION = 0.06
_DROPOUT = 0.1
# Real texts have names, typos and hashtags that the corpus lacks. Random words stand in for them.
_REPLACED_PIECE_FRACTION = 0.04
_DECORATED_TEXT_FRACTION = 0.25
_WORD_IDS = range(1996, 29612)
_HASH_ID, _AT_ID, _HTTP_ID = 1001, 1030, 8299
_PADDING_MULTIPLE = 4

Parameters = dict[str, Any]


class FineTuningConfig(NamedTuple):
    epoch_count: int = 5
    learning_rate: float = 2e-4
    #: The fraction of texts that are joined in pairs, since real texts mix subjects.
    concatenated_fraction: float = 0.4
    seed: int = 0


class _Sequence(NamedTuple):
    """WordPiece ids, and a target row for each. Only a token's first piece has targets."""

    ids: Int64Array
    targets: Float32Array


def _compute_logits(parameters: Parameters, ids: Any, is_present: Any) -> Any:
    """BERT's forward pass and the heads: [batch, length] ids to [batch, length, column] logits."""

    def apply_linear(source: Any, name: str) -> Any:
        return functional.linear(source, parameters[f"{name}.weight"], parameters[f"{name}.bias"])

    def apply_layer_norm(source: Any, name: str) -> Any:
        weight, bias = (parameters[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(source, [EMBEDDING_SIZE], weight, bias, LAYER_NORM_EPSILON)

    def apply_output_block(source: Any, residual: Any, name: str) -> Any:
        update = apply_linear(source, f"{name}.dense")
        # One dropout mask per sequence: drawing one per token takes longer than the layer.
        mask = functional.dropout(torch.ones_like(update[:, :1]), _DROPOUT)
        return apply_layer_norm(residual + update * mask, name)

    hidden = apply_layer_norm(
        parameters["embeddings.word_embeddings.weight"][ids]
        + parameters["embeddings.position_embeddings.weight"][: ids.shape[1]]
        + parameters["embeddings.token_type_embeddings.weight"][0],
        "embeddings",
    )
    padding_bias = torch.where(is_present, 0.0, -1e4)[:, None, None]
    for prefix in (f"encoder.layer.{layer}" for layer in range(LAYER_COUNT)):
        query, key, value = (
            apply_linear(hidden, f"{prefix}.attention.self.{name}")
            .unflatten(-1, (ATTENTION_HEAD_COUNT, -1))
            .transpose(1, 2)
            for name in ("query", "key", "value")
        )
        with torch.autocast("cpu", enabled=False):
            scores = query.float() @ key.float().transpose(2, 3) * query.shape[-1] ** -0.5
            context = (scores + padding_bias).softmax(-1) @ value.float()
        context = context.transpose(1, 2).flatten(2)
        hidden = apply_output_block(context, hidden, f"{prefix}.attention.output")
        expanded = functional.gelu(apply_linear(hidden, f"{prefix}.intermediate.dense"))
        hidden = apply_output_block(expanded, hidden, f"{prefix}.output")
    return apply_linear(hidden, "heads").float()


def _compute_loss(logits: Any, targets: Any, is_token: Any) -> Any:
    """Sum the cross-entropy of every known target, and average over the batch."""
    token_weights = is_token[..., None] / is_token.sum(1).clamp(min=1)[:, None, None]
    logits = logits.clone()
    text_logits = (logits[..., outputs.TEXT_HEADS] * token_weights).sum(1, keepdim=True)
    logits[..., outputs.TEXT_HEADS] = text_logits
    is_known, targets = ~targets.isnan(), targets.nan_to_num()
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    for columns in (outputs.POLARITY, outputs.SENTIMENT):
        losses[..., columns] = -targets[..., columns] * logits[..., columns].log_softmax(-1)
    # Each head's weight is shared among the tokens of a text on which it is defined.
    weights = is_known / is_known.sum(1, keepdim=True).clamp(min=1)
    weights[..., [outputs.SPAN_START, outputs.TERM]] *= 2
    weights[..., outputs.SENTIMENT] *= 0.5
    weights[..., outputs.SUGGESTION] *= 3
    return (losses * weights).sum() / len(logits)


def _build_sequence(dataset: TrainingSet, pieces: Pieces, text_indices: Int64Array) -> _Sequence:
    """Concatenate one or two texts."""
    bounds = dataset.tokens.offsets
    parts = [
        (bounds[index], min(bounds[index + 1], bounds[index] + MAX_SEQUENCE_TOKENS))
        for index in text_indices
    ]
    sequences = [pieces.get_sequence(*part) for part in parts]
    ids = np.concatenate([sequences[0][:1], *(x[1:-1] for x in sequences), sequences[0][-1:]])
    rows = np.concatenate([np.arange(*part) for part in parts])
    token_targets = dataset.targets[rows]
    if len(parts) > 1:
        first, last = token_targets[[0, -1]]
        for column in (outputs.SUGGESTION, outputs.COMPLAINT):
            is_positive = 1 in (first[column], last[column])
            token_targets[:, column] = 1 if is_positive else first[column] + last[column]
        if not np.array_equal(first[outputs.SENTIMENT], last[outputs.SENTIMENT]):
            token_targets[:, outputs.SENTIMENT] = np.nan
    piece_counts = pieces.offsets[rows + 1] - pieces.offsets[rows]
    targets = np.full((len(ids), token_targets.shape[1]), np.nan, np.float32)
    targets[1 + piece_counts.cumsum() - piece_counts] = token_targets
    return _Sequence(ids, targets)


def _add_decorations(sequence: _Sequence, rng: np.random.Generator) -> _Sequence:
    """Append up to three random hashtags, handles or links, which have no targets."""
    if rng.random() > _DECORATED_TEXT_FRACTION:
        return sequence
    added: list[int] = []
    for sign in rng.choice([_HASH_ID, _HASH_ID, _AT_ID, _HTTP_ID], rng.integers(1, 4)):
        word_count = rng.integers(1, 3) * (sign == _HASH_ID)
        added += [sign, *rng.integers(_WORD_IDS.start, _WORD_IDS.stop, word_count)]
    positions = [len(sequence.ids) - 1] * len(added)
    targets = np.insert(sequence.targets, positions, np.nan, axis=0)
    return _Sequence(np.insert(sequence.ids, positions, added), targets)


def _build_batches(
    dataset: TrainingSet, pieces: Pieces, config: FineTuningConfig, rng: np.random.Generator
) -> list[list[_Sequence]]:
    """Return one epoch's batches in random order, each of sequences of similar length."""
    order = rng.permutation(np.flatnonzero(np.diff(dataset.tokens.offsets)))
    paired_count = 2 * int(config.concatenated_fraction * len(order) / 2)
    groups = [*order[:paired_count].reshape(-1, 2), *order[paired_count:, None]]
    sequences = [_add_decorations(_build_sequence(dataset, pieces, group), rng) for group in groups]
    sequences.sort(key=lambda sequence: math.ceil(len(sequence.ids) / _PADDING_MULTIPLE))
    starts = rng.permutation(np.arange(0, len(sequences), _BATCH_SIZE))
    return [sequences[start : start + _BATCH_SIZE] for start in starts]


def _pad_batch(batch: list[_Sequence], rng: np.random.Generator) -> tuple[Any, Any]:
    """Return (ids, targets) as tensors. The padding id is 0."""
    length = max(len(sequence.ids) for sequence in batch)
    ids = np.zeros((len(batch), length), np.int64)
    targets = np.full((*ids.shape, batch[0].targets.shape[1]), np.nan, np.float32)
    for row, sequence in enumerate(batch):
        ids[row, : len(sequence.ids)], targets[row, : len(sequence.ids)] = sequence
    is_replaced = (ids >= _WORD_IDS.start) & (rng.random(ids.shape) < _REPLACED_PIECE_FRACTION)
    ids[is_replaced] = rng.integers(_WORD_IDS.start, _WORD_IDS.stop, is_replaced.sum())
    return torch.from_numpy(ids), torch.from_numpy(targets)


def fine_tune_encoder(
    encoder: Encoder,
    initial_weights: dict[str, Float32Array],
    dataset: TrainingSet,
    config: FineTuningConfig,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> Adapter:
    """Train the transformer layers and the heads with AdamW; the embeddings stay frozen.

    `initial_weights` has the base model's parameters and the heads', for the dataset's columns.
    """
    rng = np.random.default_rng(config.seed)
    torch.manual_seed(config.seed)
    parameters = {
        name: torch.tensor(weight, requires_grad=not name.startswith("embeddings"))
        for name, weight in initial_weights.items()
    }
    layer_parameters = [value for name, value in parameters.items() if name.startswith("encoder")]
    head_parameters = [parameters[HEAD_WEIGHT], parameters[HEAD_BIAS]]
    groups = [{"params": layer_parameters}, {"params": head_parameters, "lr": _HEAD_LEARNING_RATE}]
    optimizer = torch.optim.AdamW(groups, config.learning_rate, weight_decay=0, fused=True)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    pieces = encoder.tokenizer.encode_tokens(dataset.texts, dataset.tokens)
    use_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    for epoch in range(config.epoch_count):
        batches = _build_batches(dataset, pieces, config, rng)
        for index, batch in enumerate(batches):
            progress = (epoch + (index + 0.5) / len(batches)) / config.epoch_count
            for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
                group["lr"] = peak_rate * min(progress / _WARMUP_FRACTION, 1 - progress)
            ids, targets = _pad_batch(batch, rng)
            with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
                logits = _compute_logits(parameters, ids, ids > 0)
            _compute_loss(logits, targets, ids > SEP_ID).backward()
            optimizer.step()
            optimizer.zero_grad()
            report_progress(progress)
    trained = {name: x.detach().numpy() for name, x in parameters.items() if x.requires_grad}
    return build_adapter(encoder.read_weights(), trained)
