"""Writes cases.jsonl: small programs, with the results that TensorFlow and JAX give for them.

Run it with the packages in scripts/requirements.txt. In a TensorFlow case, `$0` stands for the type
of input 0, so that the test can run it with static sizes and with unknown ones.
"""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax import lax

random = np.random.default_rng(0)
cases = []
TYPES = {"float32": "f32", "float16": "f16", "int32": "i32", "int64": "i64", "int8": "i8"}
TYPES |= {"uint8": "ui8", "bool": "i1", "object": "!tf_type.string"}


class Const:
    """An operand that is a constant, not an input."""

    def __init__(self, value, dtype=np.int32):
        self.value = np.asarray(value, dtype)


def floats(*shape):
    return random.normal(0, 2, shape).astype(np.float32)


def ints(*shape, low=-9, high=10, dtype=np.int32):
    return random.integers(low, high, shape).astype(dtype)


def flags(*shape):
    return random.random(shape) < 0.6


def words(*texts):
    return np.array([text.encode() for text in texts], object)


def encoded(array):
    array = np.asarray(array, object if isinstance(array, bytes) else None)
    is_text = array.dtype == object
    data = [item.decode() for item in array.flat] if is_text else array.tobytes().hex()
    return {"type": TYPES[array.dtype.name], "shape": array.shape, "data": data}


def record(name, program, inputs, outputs):
    inputs, outputs = list(map(encoded, inputs)), outputs and list(map(encoded, outputs))
    cases.append({"name": name, "program": program, "inputs": inputs, "outputs": outputs})


def attribute(value):
    return f"{value:e} : f32" if isinstance(value, float) else json.dumps(value)


def op(name, /, **arguments):
    """One TensorFlow op. Arrays are its operands, in order; `outputs` is null where it fails."""
    inputs, operands, lines, attributes, call = [], [], [], [], {}

    def operand(value):
        if isinstance(value, np.ndarray):
            operands.append((f"%in{len(inputs)}", f"${len(inputs)}"))
            inputs.append(value)
            return value
        value = value.value
        ty = f"tensor<{''.join(f'{n}x' for n in value.shape)}{TYPES[value.dtype.name]}>"
        dense = f"dense<{value.tolist() if value.size else ''}> : {ty}"
        lines.append(f'%c{len(lines)} = "tf.Const"() {{value = {dense}}} : () -> {ty}')
        operands.append((f"%c{len(lines) - 1}", ty))
        return value

    for key, value in arguments.items():
        if isinstance(value, np.ndarray | Const):
            value = operand(value)
        elif isinstance(value, tuple):
            value = [operand(item) for item in value]
        elif not isinstance(value, tf.DType):
            attributes.append(f"{key} = {attribute(value)}")
        call[key] = value
    try:
        outputs = [x.numpy() for x in tf.nest.flatten(getattr(tf.raw_ops, name)(**call))]
        types = [f"tensor<*x{encoded(output)['type']}>" for output in outputs]
        outputs = outputs[:1] if name.startswith("FusedBatchNorm") else outputs
    except tf.errors.InvalidArgumentError:
        outputs, types = None, [f"tensor<*x{TYPES[inputs[0].dtype.name]}>"]
    returned = types[: len(outputs or types)]
    names, operand_types = (", ".join(column) for column in zip(*operands, strict=True))
    signature = ", ".join(f"%in{i}: ${i}" for i in range(len(inputs)))
    lines += [
        f'%r:{len(types)} = "tf.{name}"({names}) {{{", ".join(attributes)}}}'
        f" : ({operand_types}) -> ({', '.join(types)})",
        f"return {', '.join(f'%r#{i}' for i in range(len(returned)))} : {', '.join(returned)}",
    ]
    body = "\n".join(lines)
    program = f"func.func @main({signature}) -> ({', '.join(returned)}) {{\n{body}\n}}"
    record(f"tf.{name}", program, inputs, outputs)


def jitted(name, function, *inputs):
    compiled = jax.jit(function)
    outputs = jax.tree.leaves(compiled(*inputs))
    record(name, compiled.lower(*inputs).as_text(), inputs, outputs)


EDGES = np.array([0, 0.5, -0.5, 1.5, 2.5, -3, 7, 30, -30, np.inf, -np.inf, np.nan], np.float32)


def tf_arithmetic():
    unary = "Abs Ceil Cos Erf Erfc Exp Expm1 Floor Log Log1p Neg Rsqrt Sigmoid Sign Sin Sqrt Tanh"
    for name in f"{unary} Round Square Reciprocal ZerosLike OnesLike".split():
        op(name, x=EDGES)
    for name in "Relu Relu6 LeakyRelu Elu Selu Softplus Softsign".split():
        op(name, features=EDGES[:9])
    for name in "Softmax LogSoftmax".split():
        op(name, logits=floats(2, 3, 5) * 30)
    comparisons = "Equal Greater GreaterEqual Less LessEqual NotEqual"
    for name in f"Add AddV2 Div Maximum Minimum Mul Sub FloorDiv FloorMod {comparisons}".split():
        op(name, x=floats(3, 1), y=floats(4))
        op(name, x=ints(3, 4), y=np.array([-3, 2, 1, 5], np.int32))
    for name in "RealDiv DivNoNan Pow SquaredDifference".split():
        op(name, x=floats(3, 1), y=np.array([0, 2, -1, 0.5], np.float32))
    for name in "BitwiseAnd BitwiseOr BitwiseXor".split():
        op(name, x=ints(5), y=ints(5))
    for name in "LogicalAnd LogicalOr".split():
        op(name, x=flags(3, 1), y=flags(4))
    op("NotEqual", x=Const([1, 2]), y=Const([1, 2, 3]), incompatible_shape_error=False)
    op("LogicalNot", x=flags(4))
    op("Invert", x=ints(4, low=0, dtype=np.uint8))
    op("FloorDiv", x=ints(3), y=np.array([1, 0, 2], np.int32))
    op("AddV2", x=floats(2, 3), y=floats(2))
    op("AddN", inputs=(floats(2, 2), floats(2, 2), floats(2, 2)))
    op("ClipByValue", t=floats(6), clip_value_min=Const(-1, "f"), clip_value_max=Const(1, "f"))
    op("Select", condition=flags(3), x=floats(3, 3), y=floats(3, 3))
    op("SelectV2", condition=flags(3), t=floats(3, 3), e=floats(3, 1))
    wide = np.array([-1.9, 2.9, 3e9, -3e9, np.nan], np.float32)
    for dtype in (tf.int32, tf.int64, tf.bool, tf.float16):
        op("Cast", x=wide, DstT=dtype)
    op("Cast", x=np.array([300, -129, 5], np.int32), DstT=tf.int8)


def tf_reductions():
    for name in "Max Min Prod Sum Mean".split():
        op(name, input=floats(2, 3, 4), axis=Const([0, -1]))
        op(name, input=ints(2, 3), axis=Const(1), keep_dims=True)
    op("Sum", input=floats(2, 0), axis=Const(1))
    op("Mean", input=np.array([1, 2.5, 7], np.float16), axis=Const(0))
    for name in ("All", "Any"):
        op(name, input=flags(4, 2), axis=Const(1))
    for name in ("ArgMax", "ArgMin"):
        op(name, input=ints(4, 9, low=0, high=3).astype(np.float32), dimension=Const(-1))
        op(name, input=ints(3, 2), dimension=Const(0), output_type=tf.int32)


def tf_layers():
    op("MatMul", a=floats(3, 4), b=floats(4, 5))
    op("MatMul", a=floats(4, 3), b=floats(5, 4), transpose_a=True, transpose_b=True)
    op("MatMul", a=floats(3, 4), b=floats(5, 2))
    op("BatchMatMulV2", x=floats(2, 1, 3, 4), y=floats(3, 2, 4), adj_y=True)
    op("BatchMatMulV2", x=floats(2, 4, 3), y=floats(4, 2), adj_x=True)
    for equation, *shapes in [
        ("abc,cde->abde", (2, 3, 4), (4, 2, 3)),
        ("aecd,abcd->acbe", (2, 3, 2, 4), (2, 5, 2, 4)),
        ("...ij,...jk->k...", (2, 1, 2, 3), (4, 3, 2)),
        ("ijk->ki", (2, 3, 4)),
    ]:
        op("Einsum", inputs=tuple(floats(*shape) for shape in shapes), equation=equation)
    op("BiasAdd", value=floats(2, 3), bias=floats(3))
    op("BiasAdd", value=floats(2, 3, 2, 2), bias=floats(3), data_format="NCHW")
    op("BiasAdd", value=floats(2, 3), bias=floats(1))
    image, one, two = floats(1, 6, 5, 4), [1, 1, 1, 1], [1, 2, 2, 1]
    for window in [
        {"strides": two, "padding": "SAME"},
        {"strides": one, "padding": "VALID", "dilations": [1, 2, 1, 1]},
        {"strides": two, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]},
    ]:
        op("Conv2D", input=image, filter=floats(3, 2, 4, 2), **window)
    op("Conv2D", input=image, filter=floats(1, 2, 2, 4), strides=one, padding="SAME")
    op("DepthwiseConv2dNative", input=image, filter=floats(3, 3, 4, 2), strides=two, padding="SAME")
    for padding in ("SAME", "VALID"):
        op("MaxPool", input=image, ksize=[1, 3, 2, 1], strides=two, padding=padding)
        op("AvgPool", value=image, ksize=[1, 3, 2, 1], strides=two, padding=padding)
    statistics = {"scale": floats(4), "offset": floats(4), "mean": floats(4)}
    variance = np.abs(floats(4))
    op("FusedBatchNormV3", x=image, **statistics, variance=variance, epsilon=0.1, is_training=False)


def tf_shapes():
    x = floats(2, 3, 4)
    for name in "Identity PreventGradient StopGradient Shape Size Rank".split():
        op(name, input=x)
    op("IdentityN", input=(floats(2), ints(3)))
    op("PlaceholderWithDefault", input=floats(2), shape=[2])
    op("Reshape", tensor=x, shape=Const([-1, 6]))
    op("Reshape", tensor=x, shape=Const([-1, 5]))
    op("ExpandDims", input=x, axis=Const(-2))
    op("Squeeze", input=floats(1, 3, 1))
    op("Transpose", x=x, perm=Const([2, 0, 1]))
    op("BroadcastTo", input=floats(3, 1), shape=Const([2, 3, 2]))
    op("Tile", input=floats(2, 2), multiples=Const([2, 3]))
    op("ConcatV2", values=(floats(2, 1), floats(2, 0), floats(2, 3)), axis=Const(-1))
    op("Pack", values=(floats(2, 3), floats(2, 3)), axis=1)
    op("Unpack", value=x, num=3, axis=-2)
    op("Split", axis=Const(2), value=x, num_split=2)
    op("Pad", input=floats(2, 2), paddings=Const([[1, 0], [0, 2]]))
    op("PadV2", input=ints(2), paddings=Const([[2, 1]]), constant_values=Const(7))
    op("Fill", dims=Const([2, 3]), value=floats())
    op("Range", start=Const(9), limit=Const(-2), delta=Const(-3))
    on, off = Const(5, "f"), Const(-1, "f")
    op("OneHot", indices=ints(2, 3, low=-1, high=4), depth=Const(3), on_value=on, off_value=off)
    op("Slice", input=x, begin=Const([1, 0, 1]), size=Const([1, -1, 2]))
    for begin, end, strides, masks in [
        ([0, -1, 9], [2, 0, -9], [1, -1, -2], {}),
        ([1, 0, 0], [0, 0, 3], [1, -1, 2], {"begin_mask": 2, "end_mask": 3}),
        ([0, -1], [0, 0], [1, 1], {"ellipsis_mask": 1, "shrink_axis_mask": 2}),
        ([0, 1, 2], [0, 2, 1], [1, 1, 1], {"new_axis_mask": 1, "shrink_axis_mask": 2}),
        ([2], [3], [1], {"shrink_axis_mask": 1}),
    ]:
        bounds = {"begin": Const(begin), "end": Const(end), "strides": Const(strides)}
        op("StridedSlice", input=x, **bounds, **masks)
    for indices in ([[2, 0], [1, 1]], [0, 3], [-1]):
        op("GatherV2", params=x, indices=np.array(indices, np.int64), axis=Const(1))


def tf_strings():
    text = words(" Café\x0b", "", "aB", " \t")
    for name in "StringLower StringUpper StringStrip StringLength".split():
        op(name, input=text)
    op("StringToHashBucketFast", input=text, num_buckets=1000)
    op("StringJoin", inputs=(text, words("x").reshape(())), separator="-")
    op("Add", x=text, y=text)
    op("Equal", x=text, y=words("aB"))
    op("GatherV2", params=text, indices=np.array([2, 0], np.int32), axis=Const(0))


def stablehlo():
    unary = [lax.abs, lax.ceil, lax.cos, lax.exp, lax.expm1, lax.floor, lax.log, lax.log1p, lax.neg]
    unary += [lax.rsqrt, lax.sign, lax.sin, lax.sqrt, lax.tanh, lax.erf, lax.erfc, lax.square]
    jitted("unary", lambda x: [f(x) for f in [*unary, jnp.round, lax.logistic]], EDGES)
    binary = [lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, lax.lt, lax.ne]
    jitted("floats", lambda x, y: [f(x, y) for f in [*binary, lax.pow]], EDGES, floats(12))
    bitwise = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lambda x, y: ~x]
    x, y = np.array([7, -7, -(2**31), 5], np.int32), np.array([0, 2, -1, -3], np.int32)
    jitted("integers", lambda x, y: [f(x, y) for f in binary + bitwise], x, y)
    jitted("convert", lambda x: [(x * 1e9).astype(t) for t in (np.int32, np.uint8, bool)], EDGES)
    jitted("select", lambda x: [jnp.where(x > 0, x, 2 * x), lax.clamp(-1.0, x, 1.0)], floats(5))

    def moves(x):
        counted = x + lax.broadcasted_iota(np.float32, x.shape, 1)
        padded = lax.pad(x, 9.0, [(1, -1, 0), (-1, 2, 1)])
        return [counted.T.reshape(-1), padded, jnp.concatenate([x[::2, 1:], x[::-1, :3]])]

    jitted("moves", moves, floats(3, 4))

    def reductions(x):
        plain = [x.sum((0, 2)), x.max(1), x.prod(0), (x > 0).any(2), (x > 0).all(0)]
        dilated = {"base_dilation": (1, 2, 1), "window_dilation": (1, 1, 2)}
        pooled = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2), (1, 1, 2), "SAME", **dilated)
        return [*plain, pooled, lax.reduce(x, np.float32(1), lax.min, (1,))]

    jitted("reductions", reductions, floats(2, 3, 4))
    dimensions = (((0, 3), (3, 1)), ((2,), (0,)))
    a, b = floats(2, 3, 2, 4), floats(2, 4, 3, 2)
    jitted("dot_general", lambda a, b: lax.dot_general(a, b, dimensions), a, b)
    a, b = ints(3, 4, high=99, dtype=np.int8), ints(4, 2, high=99, dtype=np.int8)
    jitted("wider dot", lambda a, b: lax.dot(a, b, preferred_element_type=np.int32), a, b)

    def convolutions(x, w):
        grouped = lax.conv_general_dilated(x, w, (2, 1), "SAME", feature_group_count=2)
        spaced = lax.conv_general_dilated(x[:, :2], w, (1, 1), [(1, -1), (2, 0)], (2, 1), (1, 2))
        return grouped, spaced, lax.conv(x[:, :2, 0], w[:, :, 0], (1,), "VALID")

    jitted("convolutions", convolutions, floats(2, 4, 5, 4), floats(4, 2, 3, 2))

    def gathers(x, at):
        numbers = lax.GatherDimensionNumbers((0, 2), (1,), (2, 1))
        windows = lax.gather(x, at, numbers, (2, 1, 3), mode="clip")
        batched = jax.vmap(lambda row, i: jnp.take(row, i, axis=1, mode="clip"))(x, at)
        sliced = lax.dynamic_slice(x, (at[0, 0], at[1, 0], at[2, 1]), (2, 4, 2))
        return windows, batched, sliced, jnp.take(x, at, axis=0, mode="clip")

    jitted("gathers", gathers, floats(3, 4, 5), np.array([[1, 9], [-4, 2], [7, 0]], np.int32))


for group in (tf_arithmetic, tf_reductions, tf_layers, tf_shapes, tf_strings, stablehlo):
    group()
lines = [json.dumps(case, separators=(",", ":"), ensure_ascii=False) + "\n" for case in cases]
Path(__file__).with_name("cases.jsonl").write_text("".join(lines))
