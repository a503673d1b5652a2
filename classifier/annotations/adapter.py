"""What fine-tuning adds to the base encoder: quantized weight differences, and the heads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array

#: Arrays by parameter name. A matrix's difference is int8, with row scales under NAME.scales.
Adapter = dict[str, NDArray[Any]]

HEAD_WEIGHT, HEAD_BIAS = "heads.weight", "heads.bias"
# A difference is small beside its weight, so a coarse step loses nothing and compresses well.
_STEP_IN_STANDARD_DEVIATIONS = 0.6


def build_adapter(base: dict[str, Float32Array], trained: dict[str, Float32Array]) -> Adapter:
    """Encode the parameters in `trained` as differences from `base`; the heads have no base."""
    adapter: Adapter = {}
    for name, weight in trained.items():
        difference = weight - base.get(name, 0)
        if name in base and difference.ndim == 2:
            deviations = np.sqrt(np.mean(difference**2, axis=1, keepdims=True))
            scales = (_STEP_IN_STANDARD_DEVIATIONS * deviations).clip(1e-9)
            adapter[name] = np.rint(difference / scales).astype(np.int8)
            adapter[f"{name}.scales"] = scales
        else:
            adapter[name] = difference
    return adapter


def merge_adapter(base: dict[str, Float32Array], adapter: Adapter) -> dict[str, Float32Array]:
    """Return every parameter of the fine-tuned encoder, the heads included."""
    merged: dict[str, Any] = {
        name: base.get(name, 0) + difference * adapter.get(f"{name}.scales", 1)
        for name, difference in adapter.items()
        if not name.endswith(".scales")
    }
    return base | merged
