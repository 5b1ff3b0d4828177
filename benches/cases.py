"""Builds the models that speed.py times, with seeded weights: python benches/cases.py FOLDER NAME

A case is a folder with a model, its inputs and a case.json that names them.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
random = np.random.default_rng(0)


def save(folder: Path, model: str, entry: str, inputs: Inputs, tolerance: float = 1e-4) -> None:
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
    files = {name: f"{name}.npy" for name in inputs}
    case = {"model": model, "entry": entry, "inputs": files, "rtol": tolerance, "atol": tolerance}
    (folder / "case.json").write_text(json.dumps(case))


def images(batch: int) -> NDArray[np.float32]:
    return random.uniform(-1, 1, (batch, 224, 224, 3)).astype(np.float32)


def application(name: str) -> Any:
    """Gives logits. One step of training sets the batch norms, so that values keep their size."""
    import keras

    keras.utils.set_random_seed(0)
    image = keras.Input((224, 224, 3), name="image")
    build = getattr(keras.applications, name)
    model = build(weights=None, input_tensor=image, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images(2), training=True)
    return model


def saved_application(name: str, batch: int, folder: Path) -> None:
    application(name).export(folder / "saved_model", verbose=False)
    save(folder, "saved_model", "serving_default", {"image": images(batch)}, 1e-3)


def convert(model: Any, folder: Path, is_quantised: bool, samples: Any = None) -> None:
    """To TFLite. With no samples to calibrate on, only the weights are quantised."""
    import tensorflow as tf

    model.export(folder / "source", verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(folder / "source"), signature_keys=["serving_default"]
    )
    if is_quantised:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = samples
    (folder / "model.tflite").write_bytes(converter.convert())


def tflite_application(name: str, is_quantised: bool, folder: Path) -> None:
    convert(application(name), folder, is_quantised, lambda: ([images(1)] for _ in range(4)))
    # LiteRT's own kernels differ from each other by a step here and there, which layers amplify.
    tolerance = 0.5 if is_quantised else 1e-3
    save(folder, "model.tflite", "serving_default", {"image": images(1)}, tolerance)


def encoder(folder: Path) -> None:
    """Four layers of BERT-base's width, on two sequences of 256 tokens."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = layers.Embedding(8000, 768)(tokens)
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 64)(x, x))
        wide = layers.Dense(3072, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(768)(wide))
    model = keras.Model(tokens, layers.GlobalAveragePooling1D()(x))
    model.export(folder / "saved_model", verbose=False)
    inputs = {"tokens": random.integers(0, 8000, (2, 256), dtype=np.int32)}
    save(folder, "saved_model", "serving_default", inputs, 1e-3)


def feed_forward(folder: Path) -> None:
    """Six of a transformer's feed-forward layers, with weights of 8 bits, on 64 tokens."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    x = tokens = keras.Input((64, 768), batch_size=1, name="tokens")
    for _ in range(6):
        x += layers.Dense(768)(
            layers.Dense(3072, activation="relu")(layers.LayerNormalization()(x))
        )
    convert(keras.Model(tokens, x), folder, is_quantised=True)
    inputs = {"tokens": random.normal(0, 1, (1, 64, 768)).astype(np.float32)}
    save(folder, "model.tflite", "serving_default", inputs, 0.1)


def recurrence(folder: Path) -> None:
    """A recurrent layer over 2,000 steps. Each step writes one row of the result."""
    import jax
    import jax.numpy as jnp

    def model(steps: Any, weights: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            state = jnp.tanh(state @ weights + x)
            return state, state

        return jax.lax.scan(step, jnp.zeros_like(steps[0]), steps)[1]

    shapes = [(2000, 8, 256), (256, 256)]
    inputs = [random.normal(0, 0.04, shape).astype(np.float32) for shape in shapes]
    (folder / "model.mlir").write_text(jax.jit(model).lower(*inputs).as_text())
    save(folder, "model.mlir", "main", {str(at): value for at, value in enumerate(inputs)}, 1e-3)


def decoder(folder: Path) -> None:
    """Four layers like Llama's, on 128 tokens. The weights are arguments, as is usual in JAX."""
    import jax
    import jax.numpy as jnp

    width, heads, hidden = 512, 8, 1536
    shapes = [(width, 3 * width), (width, width), (width, 2 * hidden), (hidden, width)] * 4

    def normalised(x: Any) -> Any:
        return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)

    def model(tokens: Any, table: Any, *weights: Any) -> Any:
        x = table[tokens]
        for first in range(0, len(weights), 4):
            heads_in, heads_out, up, down = weights[first : first + 4]
            q, k, v = (
                (normalised(x) @ heads_in).reshape(1, -1, 3, heads, 64).transpose(2, 0, 1, 3, 4)
            )
            x += (
                jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(-1, width) @ heads_out
            )
            gate, value = jnp.split(normalised(x) @ up, 2, axis=-1)
            x += (jax.nn.silu(gate) * value) @ down
        return normalised(x[-1]) @ table.T

    weights = [
        random.normal(0, 0.04, shape).astype(np.float32) for shape in [(16000, width), *shapes]
    ]
    inputs = [random.integers(0, 16000, 128, dtype=np.int32), *weights]
    (folder / "model.mlir").write_text(jax.jit(model).lower(*inputs).as_text())
    save(folder, "model.mlir", "main", {str(at): value for at, value in enumerate(inputs)}, 1e-3)


BUILDERS: dict[str, Callable[[Path], None]] = {
    "resnet50-v2": partial(saved_application, "ResNet50V2", 1),
    "vgg16": partial(saved_application, "VGG16", 1),
    "densenet121": partial(saved_application, "DenseNet121", 1),
    "efficientnet-b0": partial(saved_application, "EfficientNetB0", 4),
    "convnext-tiny": partial(saved_application, "ConvNeXtTiny", 1),
    "encoder": encoder,
    "decoder": decoder,
    "recurrence": recurrence,
    "mobilenet-v3": partial(tflite_application, "MobileNetV3Large", False),
    "mobilenet-int8": partial(tflite_application, "MobileNet", True),
    "resnet50-int8": partial(tflite_application, "ResNet50", True),
    "feed-forward-int8": feed_forward,
}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    BUILDERS[sys.argv[2]](Path(sys.argv[1]))
