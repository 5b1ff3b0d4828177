"""Writes src/registry/tensorflow.txt from the op headers in an installed TensorFlow wheel.

Usage: python ir/scripts/registry.py > ir/src/registry/tensorflow.txt
"""

import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

HEADERS = [
    "tensorflow/compiler/mlir/tensorflow/ir/tf_all_ops.h.inc",
    "tensorflow/compiler/mlir/tensorflow/ir/host_runtime/tfrt_ops.h.inc",
    "tensorflow/compiler/mlir/tensorflow/ir/tf_device.h.inc",
    "tensorflow/compiler/mlir/tensorflow/ir/tf_executor.h.inc",
    "tensorflow/compiler/mlir/tensorflow/ir/tf_saved_model.h.inc",
    "xla/mlir_hlo/mhlo/IR/hlo_ops.h.inc",
    "external/stablehlo/stablehlo/dialect/StablehloOps.h.inc",
    "external/stablehlo/stablehlo/dialect/ChloOps.h.inc",
]
CLASS = re.compile(r"^class (\w+)([^;{]*)\{\n(.*?)^\};", re.MULTILINE | re.DOTALL)
RESULT = re.compile(r"(\S+) get(\w+)\(\) \{\n[^}]*?getODSResults\(\d+\)")


def count(traits: str, noun: str) -> str:
    """How many operands, results or regions the op's traits allow: `2`, or `1+` for 1 or more."""
    if match := re.search(rf"::(AtLeast)?N{noun}s<(\d+)>", traits):
        return match[2] + ("+" if match[1] else "")
    if f"::One{noun}," in traits:
        return "1"
    return "0" if f"::Zero{noun}s," in traits else "0+"


def result_names(body: str) -> Iterator[str]:
    """The names of an op's several results, with `*` after a variadic one."""
    results = RESULT.findall(body)
    if "getAsmResultNames" in body and len(results) > 1:
        for kind, getter in results:
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", getter).lower()
            yield name + ("*" if kind.endswith("result_range") else "")


def rows(header: str) -> Iterator[str]:
    classes = {name: (traits, body) for name, traits, body in CLASS.findall(header)}
    for name, (traits, body) in classes.items():
        if op := re.search(r'getOperationName\(\) \{\s*return [^"]*"([^"]+)"', body):
            adaptor = classes[f"{name}GenericAdaptorBase"][1]
            counts = " ".join(count(traits, noun) for noun in ("Operand", "Result", "Region"))
            properties = " ".join(sorted(re.findall(r"using (\w+)Ty = ", adaptor)))
            names = " ".join(result_names(body))
            yield f"{op[1]}|{counts}|{properties}|{names}"


def main() -> None:
    wheel = importlib.metadata.distribution("tensorflow")
    include = Path(str(wheel.locate_file("tensorflow/include")))
    print(f"# From the op definitions in TensorFlow {wheel.version} (Apache-2.0, by the authors of")
    print("# TensorFlow, OpenXLA and StableHLO). Written by ir/scripts/registry.py.")
    for row in sorted({row for path in HEADERS for row in rows((include / path).read_text())}):
        print(row)


if __name__ == "__main__":
    main()
