"""Times reading and placing: a SavedModel beside TensorFlow's load, and MLIR text at two sizes.

    cargo build --release && python benches/loading.py [SAVED_MODEL]

Without a model it exports Keras's ResNet-50 with seeded weights. devplace is timed as a whole
process, and TensorFlow after its import. Each figure is the best of three.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEVPLACE = os.environ.get("DEVPLACE", "target/release/devplace")
EXPORT = "import keras, sys; keras.applications.ResNet50(weights=None).export(sys.argv[1])"
LOAD = """import sys, time, tensorflow as tf
start = time.perf_counter()
tf.saved_model.load(sys.argv[1])
print(time.perf_counter() - start)"""


def python(code: str, argument: Path) -> str:
    command = [sys.executable, "-c", code, str(argument)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def place(model: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        command = [DEVPLACE, "place", str(model), "--devices", "CPU:0,GPU:0", "--format", "json"]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"devplace could not place {model}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1e3))
    return min(runs)


def write_chain(path: Path, ops: int) -> None:
    ty = "tensor<?x64xf32>"
    with path.open("w") as file:
        file.write(f"func.func @main(%v0: {ty}) -> {ty} {{\n")
        for i in range(ops):
            op = f'"tf.AddV2"(%v{i}, %v{i // 2}) {{device = "/device:GPU:0"}}'
            file.write(f'  %v{i + 1} = {op} : ({ty}, {ty}) -> {ty} loc("layer{i}/add")\n')
        file.write(f"  return %v{ops} : {ty}\n}}\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/resnet50")
        if not sys.argv[1:]:
            python(EXPORT, model)
        (ours, _), theirs = place(model), min(float(python(LOAD, model)) for _ in range(3))
        print(f"SavedModel: placed in {ours:.3f} s, {ours / theirs:.3f} of TF's {theirs:.2f} s")
        for ops in (30_000, 300_000):
            write_chain(Path(folder, "chain.mlir"), ops)
            seconds, megabytes = place(Path(folder, "chain.mlir"))
            print(f"MLIR, {ops} ops: placed in {seconds:.2f} s and {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
