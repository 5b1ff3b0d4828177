"""Writes the models in tests/tensorflow with TensorFlow and JAX.

Usage: python formats/scripts/tensorflow_fixtures.py
"""

import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf
from tensorflow.python.framework import function

OUT = Path(__file__).resolve().parent.parent / "tests/tensorflow"
VOCABULARY = "colours.txt"
v1 = tf.compat.v1


def counting(*shape: int) -> Any:
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def colour_table() -> Any:
    index = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(
        VOCABULARY, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    return tf.lookup.StaticHashTable(lines, -1)


def module() -> None:
    """Two signatures, variables of numbers and strings, an asset, and a table that is saved."""
    model = tf.Module()
    model.weights = tf.Variable(counting(2, 3), name="weights")
    model.labels = tf.Variable(["cold", "", "warm"], name="labels")
    model.unused = tf.Variable(7.0, name="unused")
    model.colours = colour_table()
    model.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    model.prices.insert(["red"], [2.5])

    def classify(x: Any) -> dict[str, Any]:
        with tf.device("/gpu:1"):
            scores = tf.matmul(x, model.weights, name="scores")
        scores = tf.cond(tf.reduce_sum(x) > 0, lambda: scores, lambda: -scores)
        return {"scores": scores, "label": tf.gather(model.labels, tf.argmax(scores, 1))}

    def look_up(words: Any) -> dict[str, Any]:
        return {"id": model.colours.lookup(words), "price": model.prices.lookup(words)}

    def traced(body: Any, shape: list[int | None], dtype: Any) -> Any:
        return tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec(shape, dtype))

    signatures = {
        "classify": traced(classify, [None, 2], tf.float32),
        "serving_default": traced(look_up, [None], tf.string),
    }
    tf.saved_model.save(model, str(OUT / "module"), signatures)


def sharded() -> None:
    """One variable, cut into slices that lie in several files."""
    model = tf.Module()
    model.grid = tf.Variable(counting(3, 200), name="grid")
    serve = tf.function(lambda: {"grid": model.grid + 0}, autograph=False).get_concrete_function()
    policy = tf.train.experimental.MaxShardSizePolicy(1000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(model, str(OUT / "sharded"), serve, options)


def partitioned() -> None:
    """TensorFlow 1, as text: a reference variable in two parts, an optimiser, and an asset."""
    with tf.Graph().as_default(), v1.Session() as session:
        rows = v1.get_variable(
            "rows",
            [140, 2],
            initializer=v1.zeros_initializer(),
            partitioner=v1.fixed_size_partitioner(2),
            use_resource=False,
        )
        words = v1.placeholder(tf.string, [None], name="words")
        found = v1.nn.embedding_lookup(rows, colour_table().lookup(words), partition_strategy="div")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(rows), name="train")
        for part, values in zip(rows, np.split(counting(140, 2), 2), strict=True):
            part.load(values, session)
        signature = v1.saved_model.predict_signature_def({"words": words}, {"found": found})
        builder = v1.saved_model.Builder(str(OUT / "partitioned"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.save(as_text=True)


def xla() -> None:
    # Keeps the folder of this script out of the locations in the bytecode.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    """An XlaCallModule for two platforms, which takes the index of one as its first argument."""
    convert = jax2tf.convert(
        lambda x: x.clip(0, 1) * 2,
        native_serialization_platforms=("cuda", "cpu"),
        with_gradient=False,
    )
    serve = tf.function(lambda x: {"y": convert(x)}, autograph=False)
    signature = serve.get_concrete_function(tf.TensorSpec([3]))
    tf.saved_model.save(tf.Module(), str(OUT / "xla"), signature)


def write_graph(graph: Any, name: str) -> None:
    tf.io.write_graph(graph, str(OUT), f"{name}.pb", as_text=False)
    tf.io.write_graph(graph, str(OUT), f"{name}.pbtxt")


def loop() -> None:
    """Switch and Merge, a reference variable, a control edge, and a function used as an op."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        halve = function.Defun(tf.float32, func_name="Halve")(lambda x: tf.split(x / 2, 1)[0])
        x = v1.placeholder(tf.float32, [None], name="x")
        total = v1.Variable([1.0, 2.0], name="total", use_resource=False)
        with tf.control_dependencies([total.initializer]), tf.device("/cpu:0"):
            start = tf.identity(x, name="start")

        def step(count: Any, value: Any) -> tuple[Any, Any]:
            return count + 1, tf.cond(count < 1, lambda: value + 3, lambda: value * value)

        _, end = tf.while_loop(lambda count, _: count < 3, step, (0, start))
        tf.identity(v1.assign_add(total, halve(end)), name="y")
    write_graph(graph, "loop")


def constants() -> None:
    """For each type: all values listed, one value for all, and the last value repeated."""
    numbers = "float16 bfloat16 float32 float64 int8 int16 int32 int64 complex64 complex128"
    values: dict[str, list[Any]] = {name: [-3, 2] for name in numbers.split()}
    values |= {f"uint{bits}": [2**bits - 1, 2] for bits in (8, 16, 32, 64)}
    values |= {"bool": [True, False], "string": [b'\xff"\n', b"b"]}
    with tf.Graph().as_default() as graph:
        for name, (first, second) in values.items():
            dtype = tf.as_dtype(name)
            tf.constant([first, second], dtype, name=f"{name}/all")
            v1.constant(first, dtype, [3], name=f"{name}/one")
            v1.constant([first, second], dtype, [4], name=f"{name}/last")
        tf.constant(np.array([-3, 2], np.int8), tf.qint8, name="quantised")
    write_graph(graph, "constants")


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path(VOCABULARY).write_text("red\ngreen\nblue\n")
        for write in (module, sharded, xla, partitioned, constants, loop):
            write()
    for fingerprint in OUT.glob("*/fingerprint.pb"):
        fingerprint.unlink()


if __name__ == "__main__":
    main()
