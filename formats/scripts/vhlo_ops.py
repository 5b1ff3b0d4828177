"""Writes src/bytecode/vhlo_ops.txt from the VHLO op definitions in an installed TensorFlow wheel.

Usage: python formats/scripts/vhlo_ops.py > formats/src/bytecode/vhlo_ops.txt
"""

import importlib.metadata
import re
from pathlib import Path

SOURCES = "tensorflow/include/external/stablehlo/stablehlo/dialect"
CLASS = re.compile(
    r'^class (\w+) : public ::mlir::Op<.*?"vhlo\.([\w-]+)"', re.MULTILINE | re.DOTALL
)
WRITER = re.compile(r"(\w+)::writeProperties\((.*?)^\}", re.MULTILINE | re.DOTALL)

# The ops of StableHLO 1.17 that are newer than TensorFlow's copy.
NEWER = {
    "async_done_v1": [],
    "async_start_v1": [],
    "composite_v2": ["composite_attributes", "decomposition", "name", "version"],
}


def main() -> None:
    wheel = importlib.metadata.distribution("tensorflow")
    sources = Path(str(wheel.locate_file(SOURCES)))
    writers = dict(WRITER.findall((sources / "VhloOps.cpp.inc").read_text()))
    ops = {
        name: re.findall(r"prop\.(\w+)", writers.get(cls, ""))
        for cls, name in CLASS.findall((sources / "VhloOps.h.inc").read_text())
    }
    print("# Each VHLO op, then its properties in the order in which bytecode holds them.")
    print(
        f"# Made by scripts/vhlo_ops.py from StableHLO (Apache-2.0) in TensorFlow {wheel.version}."
    )
    for name, properties in sorted((NEWER | ops).items()):
        print(name, *properties)


if __name__ == "__main__":
    main()
