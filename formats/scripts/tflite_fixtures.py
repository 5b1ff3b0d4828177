"""Writes the models in tests/tflite: by TensorFlow's converter where it can make the feature, and
else by LiteRT's own schema classes.

Usage: python formats/scripts/tflite_fixtures.py
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import jax
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from jax.experimental import jax2tf

FIXTURES = Path(__file__).parent.parent / "tests" / "tflite"
Ops = tf.lite.OpsSet
Type = schema.TensorType


def traced(function: Callable[..., Any], **inputs: tuple[list[int | None], Any]) -> Any:
    specs = [tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()]
    return tf.function(function).get_concrete_function(*specs)


def convert(root: Any, signatures: dict[str, Any], ops: list[Any], **settings: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, folder, signatures, options)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.target_spec.supported_ops = ops
        for name, value in settings.items():
            setattr(converter, name, value)
        return bytes(converter.convert())


def quantized() -> bytes:
    weights = np.linspace(-1, 2, 8, dtype=np.float32).reshape(2, 2, 1, 2)

    def layer(image: Any) -> Any:
        return {"features": tf.nn.relu6(tf.nn.conv2d(image, weights, [1, 2, 1, 1], "SAME"))}

    samples = [[np.linspace(0, 1, 16, dtype=np.float32).reshape(1, 4, 4, 1)]]
    return convert(
        tf.Module(),
        {"serving_default": traced(layer, image=([None, 4, 4, 1], tf.float32))},
        [Ops.TFLITE_BUILTINS_INT8],
        optimizations=[tf.lite.Optimize.DEFAULT],
        representative_dataset=lambda: samples,
    )


def stateful() -> bytes:
    root = tf.Module()
    root.total = tf.Variable(1.0)
    entries = tf.lookup.KeyValueTensorInitializer(["one", "three"], np.array([1, 3], np.int64))
    root.table = tf.lookup.StaticHashTable(entries, -1)

    def grow(x: Any, again: Any) -> Any:
        (x,) = tf.while_loop(lambda x: tf.reduce_sum(x) < 9.0, lambda x: (x * 2.0,), (x,))
        return {"grown": tf.cond(again, lambda: tf.math.erf(x), lambda: -x)}

    def count(words: Any) -> Any:
        return {"ids": root.table.lookup(words), "total": root.total.assign_add(1.0)}

    signatures = {
        "grow": traced(grow, x=([None], tf.float32), again=([], tf.bool)),
        "count": traced(count, words=([2], tf.string)),
    }
    return convert(root, signatures, [Ops.TFLITE_BUILTINS, Ops.SELECT_TF_OPS])


def stablehlo() -> bytes:
    def pool(x: Any, ids: Any) -> Any:
        x = x.at[ids].max(1.5, mode="promise_in_bounds")
        return jax.lax.reduce_window(x, 1.0, jax.lax.mul, (2,), (2,), [(1, 0)])

    signature = traced(jax2tf.convert(pool), x=([5], tf.float32), ids=([2], tf.int32))
    return convert(tf.Module(), {"serving_default": signature}, [Ops.TFLITE_BUILTINS])


def table(kind: str, /, **fields: Any) -> Any:
    return getattr(schema, kind + "T")(**fields)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def rare() -> bytes:
    """What the converter does not write for a small model. One buffer follows the flatbuffer."""
    outside, start = np.array([1, 2, 3, 4], np.float32).tobytes(), 3072
    buffers = [table("Buffer"), table("Buffer", offset=start, size=len(outside))]
    tensors: list[Any] = []
    codes: list[Any] = []
    operators: list[Any] = []

    def tensor(name: str, shape: list[int], data: bytes = b"", **fields: Any) -> int:
        if data:
            fields["buffer"] = len(buffers)
            buffers.append(table("Buffer", data=list(data)))
        tensors.append(table("Tensor", name=name, shape=shape, **fields))
        return len(tensors) - 1

    def op(code: int, inputs: list[int], output: str, **fields: Any) -> int:
        codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        outputs = [tensor(output, [2, 2])]
        operators.append(
            table("Operator", opcodeIndex=len(codes) - 1, inputs=inputs, outputs=outputs, **fields)
        )
        return outputs[0]

    builtin = schema.BuiltinOperator
    x = tensor("x", [4])
    square = op(
        builtin.RESHAPE,
        [x],
        "square",
        builtinOptionsType=schema.BuiltinOptions.ReshapeOptions,
        builtinOptions=table("ReshapeOptions", newShape=[2, 2]),
    )
    scales = tensor("scales", [2, 1], np.array([0.5, 2], np.float16).tobytes(), type=Type.FLOAT16)
    blocks = table(
        "QuantizationParameters",
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=table("BlockwiseQuantization", scales=scales, zeroPoints=-1, blockSize=2),
    )
    nibbles = tensor("nibbles", [2, 2], b"\xf1\x78", type=Type.INT4, quantization=blocks)
    op(builtin.FULLY_CONNECTED, [square, nibbles], "dense")
    compressed = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Uint8Vector,
        arraySegments=table("Uint8Vector", values=[0, 1, 1]),
        arrayIndicesType=schema.SparseIndexVector.Uint16Vector,
        arrayIndices=table("Uint16Vector", values=[1]),
    )
    dimensions = [table("DimensionMetadata", denseSize=2), compressed]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=dimensions)
    op(builtin.DENSIFY, [tensor("sparse", [2, 2], outside[4:8], sparsity=sparsity)], "filled")
    op(
        builtin.ADD,
        [tensor("outside", [2, 2], buffer=1), tensor("state", [2], isVariable=True)],
        "sum",
    )
    op(999, [tensor("elsewhere", [2], externalBuffer=7)], "future")
    attributes = {"axis": -300, "eps": 0.5, "mode": {"on": True}, "names": ["a", 2]}
    y = op(
        builtin.STABLEHLO_COMPOSITE,
        [square],
        "y",
        builtinOptions2Type=schema.BuiltinOptions2.StableHLOCompositeOptions,
        builtinOptions2=table(
            "StableHLOCompositeOptions",
            name="note.same",
            decompositionSubgraphIndex=1,
            compositeAttributes=list(flexbuffers.Dumps(attributes)),
        ),
    )
    same = table("SubGraph", name="same", tensors=[tensors[square]], inputs=[0], outputs=[0])
    model = table(
        "Model",
        version=3,
        operatorCodes=codes,
        subgraphs=[
            table("SubGraph", tensors=tensors, inputs=[x], outputs=[y], operators=operators),
            same,
        ],
        buffers=buffers,
        externalBufferGroups=[table("ExternalBufferGroup", name="weights.bin")],
        externalBuffers=[table("ExternalBuffer", id=7, offset=16, length=8, packing="plain")],
    )
    return pack(model).ljust(start, b"\0") + bytes(outside)


def endless() -> bytes:
    """A reduction whose body is the subgraph that it is in."""
    reduce = table(
        "Operator",
        inputs=[0, 0],
        outputs=[0],
        builtinOptions2Type=schema.BuiltinOptions2.StablehloReduceOptions,
        builtinOptions2=table("StablehloReduceOptions", bodySubgraphIndex=0),
    )
    graph = table("SubGraph", tensors=[table("Tensor")], inputs=[0], operators=[reduce])
    code = table("OperatorCode", builtinCode=schema.BuiltinOperator.STABLEHLO_REDUCE)
    return pack(table("Model", version=3, operatorCodes=[code], subgraphs=[graph]))


def main() -> None:
    for model in [quantized, stateful, stablehlo, rare, endless]:
        (FIXTURES / f"{model.__name__}.tflite").write_bytes(model())


if __name__ == "__main__":
    main()
