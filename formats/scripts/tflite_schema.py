"""Writes src/tflite/schema.txt from the schema in an installed ai-edge-litert package.

Usage: python formats/scripts/tflite_schema.py > formats/src/tflite/schema.txt
"""

import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

PACKAGE = importlib.metadata.distribution("ai-edge-litert")
SOURCE = Path(str(PACKAGE.locate_file("ai_edge_litert/schema_py_generated.py"))).read_text()
CLASSES = dict(re.findall(r"^class (\w+)\(object\):\n(.*?)(?=^\S|\Z)", SOURCE, re.M | re.S))

STORAGE = {
    "Bool": "bool",
    "Float32": "f32",
    "Int8": "i8",
    "Int32": "i32",
    "Int64": "i64",
    "Uint8": "u8",
    "Uint32": "u32",
}

# Generated Python does not say which enum a field has. Each has its attribute in MLIR, or `string`.
ENUMS = {
    "algorithm": ("RngAlgorithm", "stablehlo.rng_algorithm"),
    "combiner": ("CombinerType", "string"),
    "compare_type": ("StablehloComparisonType", "stablehlo.comparison_type"),
    "comparison_direction": ("StablehloComparisonDirection", "stablehlo.comparison_direction"),
    "fused_activation_function": ("ActivationFunctionType", "string"),
    "kernel_type": ("LSTMKernelType", "tfl.lstm_kernel_type_attr"),
    "mode": ("MirrorPadMode", "tfl.mirror_pad_attr"),
    "padding": ("Padding", "string"),
    "precision_config": ("StablehloPrecisionConfig", "stablehlo.precision"),
    "reduce_function": ("ReduceWindowFunction", "string"),
    "type": ("LSHProjectionType", "string"),
    "weights_format": ("FullyConnectedOptionsWeightsFormat", "string"),
}
TYPES = {"key_dtype", "value_dtype"}

# What MLIR spells in another way.
RENAMED = {"algorithm": "rng_algorithm", "FLOAT_TOTAL_ORDER": "TOTALORDER", "THREEFRY": "THREE_FRY"}

# The dialect has no attribute for these; it leaves them to the types of the op.
OMITTED = {
    "composite_attributes_format",
    "idx_out_type",
    "in_data_type",
    "out_data_type",
    "out_type",
    "output_type",
    "pot_scale_int16",
    "quantized_bias_type",
}


def cases(enum: str) -> dict[int, str]:
    return {int(value): name for name, value in re.findall(r"(\w+) = (\d+)", CLASSES[enum])}


def op_name(case: str) -> str:
    name = case.lower()
    return name.replace("_", ".", 1) if name.startswith("stablehlo_") else f"tfl.{name}"


def storage(table: str, getter: str, kind: str) -> str:
    if kind != "UOffsetTRelative":
        return STORAGE[kind]
    vector = re.search(rf"def {getter}AsNumpy.*?AsNumpy\(\S+\.(\w+)Flags", CLASSES[table], re.S)
    return f"[{STORAGE[vector[1]]}]" if vector else "string"


def fields(table: str) -> Iterator[str]:
    adder = rf"^def {table}Add(\w+)\(.*\s+builder.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
    for getter, kind, position, default in re.findall(adder, SOURCE, re.M):
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", getter).lower()
        if name in OMITTED:
            continue
        stored = storage(table, getter, kind)
        is_enum = name in ENUMS and stored != "[i64]"
        meaning = ENUMS[name][0] if is_enum else "TensorType" if name in TYPES else ""
        if stored == "i8" and not meaning:
            raise ValueError(f"{table}.{name} must be an enum; add it to ENUMS")
        yield f"{RENAMED.get(name, name)}:{position}:{stored}:{int(float(default))}:{meaning}"


def main() -> None:
    print(f"# Made by scripts/tflite_schema.py from LiteRT {PACKAGE.version} (Apache-2.0).")
    for enum, attribute in ENUMS.values():
        names = (
            re.sub(r"^STABLEHLO_COMPARISON_[A-Z]+_", "", name) for name in cases(enum).values()
        )
        print("enum", enum, attribute, *(RENAMED.get(name, name) for name in names))
    for code, case in cases("BuiltinOperator").items():
        print("op", code, op_name(case))
    for row, union in [("options", "BuiltinOptions"), ("options2", "BuiltinOptions2")]:
        for code, table in cases(union).items():
            print(row, code, *fields(table))


if __name__ == "__main__":
    main()
