"""Writes src/tensorflow/ops.txt from the op registry of an installed TensorFlow.

Usage: python formats/scripts/ops.py > formats/src/tensorflow/ops.txt
"""

import inspect
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session
from tensorflow.python.framework import test_ops


def argument(arg: Any) -> str:
    count = f"{arg.number_attr}*" if arg.number_attr else ""
    dtype = f"{arg.type_list_attr}..." if arg.type_list_attr else arg.type_attr or arg.type
    return f"{arg.name}:{'&' if arg.is_ref else ''}{count}{dtype}"


def attribute(attr: Any) -> str:
    allowed = " ".join(map(str, sorted(attr.allowed_values.list.type)))
    default = text_format.MessageToString(attr.default_value, as_one_line=True)
    return f"{attr.name}|{attr.type}|{allowed}|{default}"


def row(op: Any) -> str:
    sides = [" ".join(map(argument, side)) for side in (op.input_arg, op.output_arg)]
    state = "stateful" if op.is_stateful else ""
    return "\t".join([op.name, state, *sides, *map(attribute, op.attr)])


def is_for_tests(op: Any) -> bool:
    """TensorFlow registers ops such as `A` and `Unary` for its own unit tests."""
    name = op.name.replace(">", "_")
    return any(inspect.isfunction(getattr(test_ops, name + end, None)) for end in ("", "_"))


def main() -> None:
    ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList()))
    print(f"# From the op registry of TensorFlow {tf.__version__} (Apache-2.0, by its authors).")
    print("# Written by formats/scripts/ops.py.")
    for line in sorted(row(op) for op in ops.op if not is_for_tests(op)):
        print(line)


if __name__ == "__main__":
    main()
