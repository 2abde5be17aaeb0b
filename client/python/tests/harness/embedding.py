"""A small sentence embedding model that runs on one thread, without torch."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384


def embed(texts: Iterable[str]) -> list[list[float]]:
    """Return a unit vector for each text. A text's vector does not depend on the others."""
    if isinstance(texts, str):
        raise TypeError("embed takes a list of texts")
    return [list(_vector(text)) for text in texts]


@functools.lru_cache(maxsize=4096)
def _vector(text: str) -> tuple[float, ...]:
    import numpy as np

    tokenizer, session = _model()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return tuple((mean / np.linalg.norm(mean)).tolist())


@functools.cache
def _model() -> tuple[Any, Any]:
    import onnxruntime
    import tokenizers

    tokenizers.set_max_threads(1)
    tokenizer = tokenizers.Tokenizer.from_file(_file("tokenizer.json"))
    tokenizer.padding = None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(_file("onnx/model.onnx"), options, ["CPUExecutionProvider"])
    return tokenizer.compile(), session


def _file(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(MODEL, name)
    return cached if isinstance(cached, str) else hf_hub_download(MODEL, name)
